package profile

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/internal/worker"
	"github.com/cuevent/cuevent/profile/internal/replay"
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
	q := &sinkQueue{p: p, sink: sink}
	q.queue.Limit = max(leastBacklog, p.maxInFlight)
	if p.inGraphs {
		q.queue.Limit = max(q.queue.Limit, replay.RingSize) // one read can give that many
	}
	return q
}

// A finished is a span, or one replay of a span, that has its result.
type finished interface {
	// result returns its record, and the context whose values go to the sinks with that.
	result() (context.Context, Record)
}

// send gives r, which alone holds so many bytes of attributes and links, to the sinks' queues. It does not block.
// A call of wakeSinks must follow.
func (p *Profiler) send(r finished, bytes int) {
	for _, q := range p.queues {
		queued := q.addBytes(bytes) && q.queue.Hold(delivery{q, r, bytes})
		if !queued {
			q.addBytes(-bytes)
			p.lose(undelivered, 1)
		}
	}
}

// wakeSinks has the sinks take what is in their queues.
func (p *Profiler) wakeSinks() {
	for _, q := range p.queues {
		q.queue.Start()
	}
}

// addBytes changes the count of bytes in the queue, and reports whether they fit.
func (q *sinkQueue) addBytes(bytes int) (fit bool) {
	return bytes == 0 || q.bytes.Add(int64(bytes)) <= int64(roomFor(q.p.maxInFlight))
}

// flush waits for the records so far, and reports false if cancel is closed first.
func (q *sinkQueue) flush(cancel <-chan struct{}) bool {
	for {
		// An Observer is told after those records. If the queue has no room for that, it is emptied first.
		queued := q.flushed == nil || q.queue.Push(delivery{to: q})
		if done := q.queue.Flush(cancel); queued || !done {
			return done
		}
	}
}

// A delivery is one call of a sink.
type delivery struct {
	to    *sinkQueue
	span  finished // nil for the call of flushed
	bytes int
}

func (d delivery) Run() {
	q, returned := d.to, false
	defer func() {
		q.addBytes(-d.bytes)
		if returned {
			return
		}
		if d.span != nil {
			q.p.lose(undelivered, 1)
		}
		if cause := recover(); !q.logged {
			q.logged = true
			slog.Error("cuevent: a profile sink panicked; later panics are only counted", "panic", text.Value(cause))
		}
	}()
	if d.span == nil {
		q.flushed()
	} else {
		ctx, rec := d.span.result()
		if _, onlyKeeps := q.sink.(*Recorder); !onlyKeeps && rec.Device >= 0 {
			q.p.noteSpansSeen()
		}
		q.sink.Handle(valuesOf(ctx), rec)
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
