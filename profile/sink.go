package profile

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/internal/worker"
	"github.com/cuevent/cuevent/profile/internal/gputime"
)

// A sinkQueue feeds one sink from a goroutine of its own, so that the sink can delay
// nothing else.
type sinkQueue struct {
	p       *Profiler
	sink    Sink
	flushed func() // from an Observer, or nil
	queue   worker.Queue[delivery]
	bytes   atomic.Int64 // of the attributes and links in the queue
	logged  bool         // a panic; belongs to the queue's goroutine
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

// send gives r, which alone holds so many bytes of attributes and links, to the sinks. It does not block.
func (p *Profiler) send(r finished, bytes int) {
	for _, o := range p.queues {
		if d := (delivery{o, r, bytes}); !o.hold(bytes) || !o.queue.Push(d) {
			o.hold(-bytes)
			p.lose(undelivered, 1)
		}
	}
}

// hold changes the bytes in the queue, and reports whether they fit.
func (o *sinkQueue) hold(bytes int) bool {
	return bytes == 0 || o.bytes.Add(int64(bytes)) <= int64(roomFor(o.p.maxInFlight))
}

// flush waits for the records so far, and reports false if cancel is closed first.
func (o *sinkQueue) flush(cancel <-chan struct{}) bool {
	for o.flushed != nil && !o.queue.Push(delivery{to: o}) {
		if !o.queue.Flush(cancel) {
			return false
		}
	}
	return o.queue.Flush(cancel)
}

type delivery struct {
	to    *sinkQueue
	span  finished // nil for the call of flushed
	bytes int
}

func (d delivery) Run() {
	o, returned := d.to, false
	defer func() {
		if o.hold(-d.bytes); returned {
			return
		}
		if d.span != nil {
			o.p.lose(undelivered, 1)
		}
		if cause := recover(); !o.logged {
			o.logged = true
			slog.Error("cuevent: a profile sink panicked; later panics are only counted", "panic", text.Value(cause))
		}
	}()
	if d.span == nil {
		o.flushed()
	} else {
		ctx, rec := d.span.outcome()
		if _, onlyKeeps := o.sink.(*Recorder); !onlyKeeps && rec.Device >= 0 {
			o.p.revealSpans()
		}
		o.sink.Handle(valuesOf(ctx), rec)
	}
	returned = true
}

// valuesOf returns a context that has the values of ctx, which may be nil, and never ends.
func valuesOf(ctx context.Context) context.Context {
	if ctx == nil || ctx == context.Background() {
		return context.Background()
	}
	return context.WithoutCancel(ctx)
}
