package profile

import (
	"context"
	"log/slog"

	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/internal/worker"
	"github.com/cuevent/cuevent/profile/internal/gputime"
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
	if p.inGraphs {
		o.queue.Limit = max(o.queue.Limit, gputime.RingSize) // one read can give that many
	}
	return o
}

// A finished is a span, or one replay of a span, that has its result.
type finished interface {
	// outcome returns its record, and the context whose values go to the sinks with that.
	outcome() (context.Context, Record)
}

// send gives r to the sinks, without blocking.
func (p *Profiler) send(r finished) {
	for _, o := range p.queues {
		if !o.queue.Push(delivery{o, r}) {
			p.lose(undelivered, 1)
		}
	}
}

type delivery struct {
	to   *sinkQueue
	span finished
}

func (d delivery) Run() {
	o, delivered := d.to, false
	defer func() {
		if delivered {
			return
		}
		o.p.lose(undelivered, 1)
		if cause := recover(); !o.logged {
			o.logged = true
			slog.Error("cuevent: a profile sink panicked; later panics are only counted", "panic", text.Value(cause))
		}
	}()
	ctx, rec := d.span.outcome()
	switch ctx {
	case nil:
		ctx = context.Background()
	case context.Background():
	default:
		ctx = context.WithoutCancel(ctx)
	}
	o.sink.Handle(ctx, rec)
	delivered = true
}
