package gpulog_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpukernels"
	"github.com/cuevent/cuevent/profile/gpulog"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const us, ms = time.Microsecond, time.Millisecond

// A rig is two simulated GPUs, a stream on the first, and a profiler that feeds a log and a recorder.
type rig struct {
	*fixture.Fixture
	dir string
	s   *driver.Stream
	log *gpulog.Sink
	p   *profile.Profiler
	rec *profile.Recorder
}

func inBubble(t *testing.T, f func(*testing.T, *rig), opts ...gpulog.Option) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{Fixture: fixture.On(t, sim.New(sim.Devices(2), sim.QueueLimit(1020))), dir: t.TempDir()}
		r.s, r.log = r.Stream(driver.Name("main")), create(t, r.dir, opts...)
		r.p, r.rec = r.Profiler(profile.To(r.log), profile.Stacks())
		f(t, r)
	})
}

func create(t testing.TB, dir string, opts ...gpulog.Option) *gpulog.Sink {
	log, err := gpulog.Create(dir, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = log.Close() }) // some tests fill the disk
	return log
}

func (r *rig) trace() {
	_, err := gpukernels.Trace(r.p, r.Driver)
	require.NoError(r.T, err)
}

func (r *rig) kernel(s *driver.Stream, name string, d time.Duration) {
	assert.NoError(r.T, r.Sim.Kernel(s, name, d))
}

// span queues a span on the rig's stream that has a kernel named "k" for each duration.
func (r *rig) span(name string, kernels ...time.Duration) {
	defer r.p.Start(context.Background(), r.s, name).End()
	for _, d := range kernels {
		r.kernel(r.s, "k", d)
	}
}

func (r *rig) flush() {
	require.NoError(r.T, r.s.Synchronize())
	require.NoError(r.T, r.p.Flush(context.Background()))
}

// pass lets time go by with no Flush. What is in the folder then is what a crash would leave.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func read(t testing.TB, paths ...string) *profile.Recorder {
	t.Helper()
	rec, err := gpulog.Read(paths...)
	require.NoError(t, err)
	return rec
}

func tableOf(t testing.TB, rec *profile.Recorder) string {
	var b strings.Builder
	require.NoError(t, rec.WriteTable(&b))
	return b.String()
}

// inFlightOf returns the part of a table that lists the spans in flight.
func inFlightOf(t testing.TB, rec *profile.Recorder) string {
	_, list, _ := strings.Cut(tableOf(t, rec), "in flight when the log ended: ")
	return list
}

func countsOf(rec *profile.Recorder) map[string]uint64 {
	counts := map[string]uint64{}
	for _, s := range rec.Stats() {
		counts[s.Name] += s.Count + s.Failed
	}
	return counts
}

func filesOf(t testing.TB, dir string) []string {
	files, err := filepath.Glob(filepath.Join(dir, "gpulog-*.jsonl"))
	require.NoError(t, err)
	return files
}

func sizeOf(t testing.TB, dir string) (size int64) {
	for _, path := range filesOf(t, dir) {
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
	}
	return size
}

// linesOf returns the lines in a folder that have a member, as encoding/json reads them.
func linesOf(t testing.TB, dir, member string) (lines []map[string]any) {
	for _, path := range filesOf(t, dir) {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		for text := range strings.Lines(string(data)) {
			var line map[string]any
			require.NoError(t, json.Unmarshal([]byte(text), &line), text)
			if line[member] != nil {
				lines = append(lines, line)
			}
		}
	}
	return lines
}

// hostSpan returns the record of one that ends now.
func hostSpan(name string, id uint64) profile.Record {
	now := time.Now()
	return profile.Record{Name: name, ID: id, Device: -1, Queued: now.Add(-us), Start: now.Add(-us), Ended: now, Duration: us}
}

type sinkFunc func(context.Context, profile.Record)

func (f sinkFunc) Handle(ctx context.Context, rec profile.Record) { f(ctx, rec) }
