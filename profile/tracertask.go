package profile

import (
	"context"
	"runtime/trace"

	"github.com/cuevent/cuevent/internal/text"
)

// A tracerTask shows a span in Go's execution tracer. It is a task that lasts from Start to End, to which the
// result is logged when it comes. A nil one does nothing.
type tracerTask struct {
	task *trace.Task
	ctx  context.Context // has the task, and none of the caller's values
}

// newTracerTask returns nil unless the tracer is on. The task is a child of any in ctx.
func newTracerTask(ctx context.Context, name string) *tracerTask {
	if !trace.IsEnabled() {
		return nil
	}
	if ctx == nil {
		ctx = context.Background() //nolint:contextcheck // there is none to inherit from
	}
	t, parent := new(tracerTask), &struct{ context.Context }{ctx}
	t.ctx, t.task = trace.NewTask(parent, name)
	// NewTask has found the parent task, so ctx can be cut loose. It may point to the Span, and keeping
	// it would stop the garbage collector from noticing a span that was dropped without End.
	parent.Context = context.Background()
	return t
}

func (t *tracerTask) end() {
	if t != nil {
		t.task.End()
	}
}

// log gives the task the result of its span, or of one in the graph that its span launched.
func (t *tracerTask) log(rec Record) {
	const category = "gpu"
	switch {
	case t == nil:
	case rec.Err != nil:
		trace.Logf(t.ctx, category, "%s failed: %s", rec.Name, text.Value(rec.Err))
	case rec.Device >= 0:
		trace.Logf(t.ctx, category, "%s took %v on GPU %d, %s: in the queue %v, host delay at most %v",
			rec.Name, rec.Duration, rec.Device, rec.Stream, max(rec.Start.Sub(rec.Queued), 0), rec.HostDelay())
	}
}
