package outputs

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/trace"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/internal/testutil/testtool"
	"github.com/cuevent/cuevent/profile"
)

type tracedTask struct {
	parent string
	ends   int
	logs   []string
}

// tracedTasks runs f under the execution tracer, and returns the tasks by name as Go's own tool reads them.
func tracedTasks(t *testing.T, f func()) map[string]*tracedTask {
	goTool := testtool.Need(t, "go")
	var traced bytes.Buffer
	require.NoError(t, trace.Start(&traced))
	func() {
		defer trace.Stop()
		f()
	}()
	file := filepath.Join(t.TempDir(), "trace.out")
	require.NoError(t, os.WriteFile(file, traced.Bytes(), 0o600))
	out, err := exec.Command(goTool, "tool", "trace", "-d=parsed", file).CombinedOutput()
	require.NoError(t, err, "%s", out)

	names, tasks := map[string]string{}, map[string]*tracedTask{}
	for _, m := range regexp.MustCompile(`TaskBegin .* ID=(\d+) Parent=(\d+) Type="(.*)"`).FindAllStringSubmatch(string(out), -1) {
		names[m[1]], tasks[m[3]] = m[3], &tracedTask{parent: names[m[2]]}
	}
	for _, m := range regexp.MustCompile(`TaskEnd .* ID=(\d+) `).FindAllStringSubmatch(string(out), -1) {
		tasks[names[m[1]]].ends++
	}
	for _, m := range regexp.MustCompile(`Log .* Task=(\d+) Category="gpu" Message="(.*)"`).FindAllStringSubmatch(string(out), -1) {
		task := tasks[names[m[1]]]
		task.logs = append(task.logs, m[2])
	}
	return tasks
}

func TestSpansAreTasksOfTheExecutionTracer(t *testing.T) {
	r := fixture.Sim(t)
	p, _ := r.Profiler(profile.InGraphs())
	full, _ := r.Profiler(profile.MaxInFlight(1))
	s := r.Stream(driver.Name("main"))
	graph := r.Graph(s, func() {
		layer := p.Start(t.Context(), s, "layer")
		r.Work(s, time.Millisecond)
		layer.End()
	})
	tasks := tracedTasks(t, func() {
		ctx, request := trace.NewTask(t.Context(), "request")
		defer request.End()
		host := p.StartHost(ctx, "host")
		first := p.Start(ctx, s, "first")
		second := first.Next("second")
		second.End()
		second.End()
		_, err := p.Launch(ctx, s, graph, "launch")
		require.NoError(t, err)
		host.End()
		require.NoError(t, p.Flush(r.Soon()))

		failed := full.Start(ctx, s, "failed")
		full.Start(ctx, s, "refused").End()
		full.Fail(errors.New("gave up"))
		failed.End()

		dropSpanThatItsContextHolds(ctx, p, s)
		fixture.CollectUntil(t, func() bool { return len(p.InFlight()) == 0 })
		require.NoError(t, p.Flush(r.Soon()))
	})

	const times = ` took \S+ on GPU 0, main: in the queue \S+, host delay at most \S+$`
	for name, logs := range map[string][]string{
		"host": nil, "refused": nil, "first": {"^first" + times}, "second": {"^second" + times},
		"launch": {"^launch" + times, "^layer" + times}, "failed": {"^failed failed: gave up$"}, "dropped": {"without End"},
	} {
		task := tasks[name]
		require.NotNil(t, task, name)
		assert.Equal(t, []any{"request", 1}, []any{task.parent, task.ends}, name)
		require.Len(t, task.logs, len(logs), name)
		slices.Sort(task.logs)
		for i, want := range logs {
			assert.Regexp(t, want, task.logs[i])
		}
	}
}

func dropSpanThatItsContextHolds(ctx context.Context, p *profile.Profiler, s *driver.Stream) {
	type key struct{}
	held := new(*profile.Span)
	*held = p.Start(context.WithValue(ctx, key{}, held), s, "dropped")
}
