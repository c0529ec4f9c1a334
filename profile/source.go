package profile

import (
	"context"
	"slices"
	"time"
)

// A Source is the profiler that has sent a record, as one of its sinks sees it. It is for a sink that may be
// behind another, where Observe does not reach it, and for one that holds records back. The zero Source stands for none.
type Source struct{ q *sinkQueue }

// SourceOf returns the source of the record that came with ctx, or with a context that ctx was derived from.
func SourceOf(ctx context.Context) Source {
	if ctx == nil {
		return Source{}
	}
	q, _ := ctx.Value(sourceKey{}).(*sinkQueue)
	return Source{q}
}

// Profiler returns the profiler, or nil.
func (s Source) Profiler() *Profiler {
	if s.q == nil {
		return nil
	}
	return s.q.p
}

// OnFlush has f called at each later Flush and Close of the profiler, as the result of an [Observer]'s Observe is.
// Call it once for each profiler, which keeps f for good.
func (s Source) OnFlush(f func()) {
	if s.q == nil || f == nil {
		return
	}
	s.q.mu.Lock()
	defer s.q.mu.Unlock()
	s.q.flushed = append(slices.Clip(s.q.flushed), f)
}

// CountUndelivered counts a record that the sink has had to leave out, in the profiler's [Losses].
func (s Source) CountUndelivered() {
	if s.q != nil {
		s.q.p.lose(undelivered, 1)
	}
}

// MoreToCome reports whether the profiler has spans that have ended, and that the sink has yet to handle or is handling. If not,
// then a parent or a linked span that an earlier [Profiler.InFlight] did not list is not on its way.
func (s Source) MoreToCome() bool {
	// A span joins the queue before it leaves the open ones, so this order misses none.
	return s.q != nil && (len(s.q.p.openSpansThat((*spanState).awaitsDelivery)) > 0 || s.q.records.Load() > 0)
}

// A sinkContext is what a sink is given with a record. It has the values of the span's context and the record's source, and never ends.
type sinkContext struct {
	values context.Context
	source *sinkQueue
}

type sourceKey struct{}

func (*sinkContext) Deadline() (time.Time, bool) { return time.Time{}, false }
func (*sinkContext) Done() <-chan struct{}       { return nil }
func (*sinkContext) Err() error                  { return nil }

func (c *sinkContext) Value(key any) any {
	if key == (sourceKey{}) {
		return c.source
	}
	return context.WithoutCancel(c.values).Value(key) // which hides the cause of their end too
}
