package profile

import (
	"context"
	"log/slog"

	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/internal/worker"
)

// A sinkQueue feeds one sink from a goroutine of its own, so that the sink can delay
// nothing else.
type sinkQueue struct {
	p      *Profiler
	sink   Sink
	queue  worker.Queue[delivery]
	logged bool // a panic; belongs to the queue's goroutine
}

func newSinkQueue(p *Profiler, sink Sink) *sinkQueue {
	o := &sinkQueue{p: p, sink: sink}
	o.queue.Limit = max(leastBacklog, p.maxInFlight)
	return o
}

func (o *sinkQueue) send(sp *spanState) {
	if !o.queue.Push(delivery{o, sp}) {
		o.p.lose(undelivered)
	}
}

type delivery struct {
	to   *sinkQueue
	span *spanState
}

func (d delivery) Run() {
	o, delivered := d.to, false
	defer func() {
		if delivered {
			return
		}
		o.p.lose(undelivered)
		if cause := recover(); !o.logged {
			o.logged = true
			slog.Error("cuevent: a profile sink panicked; later panics are only counted", "panic", text.Value(cause))
		}
	}()
	ctx := d.span.ctx
	switch ctx {
	case nil:
		ctx = context.Background()
	case context.Background():
	default:
		ctx = context.WithoutCancel(ctx)
	}
	o.sink.Handle(ctx, d.span.record)
	delivered = true
}
