package gpulog_test

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpukernels"
)

const folderVariable = "CUEVENT_TEST_LOG"

// serve runs a step of two kernels every millisecond or so, and prints the count of those that have ended. After a while it
// hangs or faults if the ending is that, and prints 0. It never flushes and never returns.
func serve(t *testing.T, r *fixture.Fixture, ending string) {
	log := create(t, os.Getenv(folderVariable))
	p, s := profile.New(profile.To(log), profile.Breadcrumbs()), r.Stream(driver.Name("compute"))
	gemm, err := r.NamedSpin("gemm")
	require.NoError(t, err)
	culprit, err := r.NamedSpin("culprit")
	require.NoError(t, err)
	_, err = gpukernels.Trace(p, r.Driver)
	require.NoError(t, err)
	for i := 1; i <= steps || ending == "busy"; i++ {
		span := p.Start(context.Background(), s, "step", slog.Int("i", i))
		require.NoError(t, gemm(s, 100*us))
		require.NoError(t, gemm(s, 100*us))
		span.End()
		require.NoError(t, s.Synchronize())
		fmt.Println(i)
		time.Sleep(ms)
	}
	span := p.Start(context.Background(), s, "last")
	if ending == "hang" {
		require.NoError(t, culprit(s, 5*time.Second))
	} else {
		require.NoError(t, r.Crash(s))
	}
	span.End()
	fmt.Println(0)
	time.Sleep(time.Minute)
}

const steps = 50

// How soon things reach the log is tested on a bubble's clock. Here the kill waits for a loaded machine, and the test prints how long that took.
func TestAKilledProcessLeavesItsLog(t *testing.T) {
	for backend, open := range map[string]func(testing.TB, ...fixture.Change) *fixture.Fixture{"sim": fixture.Sim, "gpu": fixture.GPU} {
		for ending, signal := range map[string]syscall.Signal{"busy": syscall.SIGKILL, "hang": syscall.SIGKILL, "fault": syscall.SIGABRT} {
			t.Run(backend+"/"+ending, func(t *testing.T) {
				if r := open(t); os.Getenv(folderVariable) != "" {
					serve(t, r, ending)
				}
				dir := t.TempDir()
				evidence := regexp.MustCompile(map[string]string{"busy": "gemm", "hang": `(?s)  last on GPU.*culprit in last|culprit in last.*  last on GPU`, "fault": "  last"}[ending])
				ended := killWhen(t, dir, signal, func(back *profile.Recorder) bool {
					return countsOf(back)["step"] >= steps && evidence.MatchString(tableOf(t, back))
				})

				back := read(t, dir)
				t.Logf("%d steps had ended, and the log has this:\n%s", ended, tableOf(t, back))
				written := countsOf(back)["step"]
				assert.LessOrEqual(t, written, ended+1)
				var summed, traced uint64
				for _, k := range back.Kernels() {
					summed += k.Count
				}
				for _, s := range back.Stats() {
					traced += s.Traced
				}
				assert.True(t, 2*traced <= summed && summed <= 2*(ended+1), "%d kernels", summed)
				assert.Contains(t, tableOf(t, back), "was not closed")
				switch ending {
				case "hang":
					assert.Regexp(t, `running.* last on GPU 0.*crash_linux_test.go`, inFlightOf(t, back))
				case "fault":
					for _, rec := range back.Records() {
						if rec.Name == "last" && rec.Err != nil {
							assert.ErrorIs(t, rec.Err, driver.ErrDeviceFault)
							return
						}
					}
					assert.Contains(t, inFlightOf(t, back), "device fault")
				}
			})
		}
	}
}

// killWhen runs this test in a child, and sends that a signal once it has done its steps and its log is as wanted. It returns the count of steps by then.
func killWhen(t *testing.T, dir string, signal syscall.Signal, wanted func(*profile.Recorder) bool) (ended uint64) {
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	child.Env = append(os.Environ(), folderVariable+"="+dir)
	out, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	lines := bufio.NewScanner(out)
	next := func() (more bool) {
		var n uint64
		if more = lines.Scan(); more {
			_, err := fmt.Sscan(lines.Text(), &n)
			require.NoError(t, err, lines.Text())
		}
		ended = max(ended, n)
		return more
	}
	for ended < steps {
		require.True(t, next(), "the child has ended")
	}
	began := time.Now()
	for !wanted(read(t, dir)) {
		require.Less(t, time.Since(began), fixture.Patience)
		time.Sleep(2 * ms)
	}
	t.Log("the log had it all after", time.Since(began))
	require.NoError(t, child.Process.Signal(signal))
	for more := true; more; {
		more = next()
	}
	require.Error(t, child.Wait())
	return ended
}
