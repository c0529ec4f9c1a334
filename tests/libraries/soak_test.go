//go:build linux && (amd64 || arm64) && !android && !nocuda

package libraries

import (
	"errors"
	"flag"
	"os"
	"runtime/pprof"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpulog"
)

var (
	soakLength  = flag.Duration("soak", 10*time.Second, "the `length` of the soak")
	soakProfile = flag.String("soakprofile", "", "write a CPU profile of the soak's traced part to this `file`")
)

// The soak's load is a step every millisecond, of a graph and a few launches: 160,000 kernels a second.
const (
	soakPace              = time.Millisecond
	soakGraph, soakDirect = 150, 10
	soakLeastRate         = 150_000
)

// soakLogBytes is the default limit of a log, which five minutes can pass.
const soakLogBytes = 256 << 20

// BenchmarkSoak traces a steady load into a Recorder and a log, and checks that neither loses a kernel, that both keep their slowest step, and that memory and the log stay within bounds.
// The same load runs for a short while untraced, and under the C client. So added-cores is what tracing takes, and
// that of C is CUPTI's own part of it.
func BenchmarkSoak(b *testing.B) {
	r := fixture.GPU(b)
	newWatchdog(b, *soakLength+2*time.Minute)
	s := r.Stream()
	graph, direct := shortKernels(r, s, soakGraph), repeat(soakDirect, func() error { return r.Spin(s, time.Microsecond) })
	w := work{name: "step", queue: func() error { return errors.Join(graph.Launch(s), direct()) }, wait: s.Synchronize}
	w.warm(r)
	brief := min(*soakLength/2, 10*time.Second)
	never := runPaced(r, w, untraced{}, brief)
	report(b, "by=never", never.metrics(never))

	needCUPTI(r)
	folder := b.TempDir()
	log, err := gpulog.Create(folder, gpulog.MaxBytes(soakLogBytes))
	require.NoError(b, err)
	o, c := newOurs(r, profile.To(log)), newClient(r)
	var traced pacedRun
	withCPUProfile(b, *soakProfile, func() { traced = runPaced(r, w, o, *soakLength) })
	report(b, "by=gpukernels", traced.metrics(never))
	b.Logf("result: %d kernels launched and %d counted; losses %+v; by tenth, %v MiB resident",
		traced.launched, o.count(), o.profiler.Losses(), traced.residentMiB)

	require.NoError(b, log.Close())
	checkLog(b, folder, soakLogBytes, o.recorder)

	inC := runPaced(r, w, c, brief)
	report(b, "by=c", inC.metrics(never))

	assert.Equal(b, traced.launched, o.count(), "the kernels that the recorder counted")
	assert.Equal(b, inC.launched, c.count(), "the kernels that the C client counted")
	assert.Zero(b, o.profiler.Losses())
	for _, k := range o.recorder.Kernels() {
		assert.Equal(b, w.name, k.Span, "the span of %d runs of %s", k.Count, k.Name)
	}
	assert.GreaterOrEqual(b, traced.rate(), float64(soakLeastRate), "the load fell behind")
	early, late := slices.Max(traced.residentMiB[2:5]), slices.Max(traced.residentMiB[7:])
	assert.LessOrEqual(b, late, early*11/10, "memory grew")
}

// A pacedRun is what runPaced measured.
type pacedRun struct {
	launched    int
	took, cpu   time.Duration
	residentMiB [10]int // the most in each tenth
}

// runPaced queues a step every soakPace, and catches up after a late one. It sleeps and does not wait for the GPU,
// since the driver's wait spins, which would count as CPU time.
func runPaced(r *fixture.Fixture, w work, by tracer, length time.Duration) (run pacedRun) {
	steps := max(int(length/soakPace), 1)
	by.start()
	began, cpu := time.Now(), fixture.CPUTime(r.T)
	for i := range steps {
		time.Sleep(time.Until(began.Add(time.Duration(i) * soakPace)))
		if err := by.call(w.name, w.queue); err != nil {
			r.T.Fatalf("step %d: %v", i, err)
		}
		if i%100 == 0 {
			most := &run.residentMiB[i*len(run.residentMiB)/steps]
			*most = max(*most, fixture.ProcessStatus("VmRSS")>>10)
		}
	}
	require.NoError(r.T, w.wait())
	run.launched, run.took = steps*(soakGraph+soakDirect), time.Since(began)
	by.stop()
	run.cpu = fixture.CPUTime(r.T) - cpu
	return run
}

func (run pacedRun) rate() float64  { return float64(run.launched) / run.took.Seconds() }
func (run pacedRun) cores() float64 { return run.cpu.Seconds() / run.took.Seconds() }

// metrics has the CPU time for each kernel as its ns/op.
func (run pacedRun) metrics(never pacedRun) metrics {
	return metrics{
		"ns/op": float64(run.cpu) / float64(run.launched), "kernels/s": run.rate(),
		"cores": run.cores(), "added-cores": run.cores() - never.cores(), "peak-MiB": float64(slices.Max(run.residentMiB[:])),
	}
}

// withCPUProfile calls f, and profiles it unless path is empty.
func withCPUProfile(t testing.TB, path string, f func()) {
	if path != "" {
		file, err := os.Create(path)
		require.NoError(t, err)
		defer func() { assert.NoError(t, file.Close()) }()
		require.NoError(t, pprof.StartCPUProfile(file))
		defer pprof.StopCPUProfile()
	}
	f()
}
