package profile

import "context"

// queueKey is the key of the *sinkQueue in the context that a sink is given.
type queueKey struct{}

// CountUndelivered is for a sink that has a queue of its own, and has to leave a record out. It counts that in the
// [Losses] of the profiler that gave ctx to Handle, and reports false if none did.
func CountUndelivered(ctx context.Context) bool {
	q, found := ctx.Value(queueKey{}).(*sinkQueue)
	if found {
		q.p.lose(undelivered, 1)
	}
	return found
}

// MoreToCome is for a sink that holds a record until its parent or its links have come. It reports whether the profiler
// that gave ctx to Handle has spans that have ended, and that this sink has yet to handle. If not, then a span that an
// earlier [Profiler.InFlight] did not list is not on its way.
func MoreToCome(ctx context.Context) bool {
	q, found := ctx.Value(queueKey{}).(*sinkQueue)
	// A span joins the queue before it leaves the open ones, so this order misses none.
	return found && (q.p.hasEndedSpans() || q.records.Load() > 0)
}

func (p *Profiler) hasEndedSpans() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for sp := p.open.first; sp != nil; sp = sp.newer {
		if sp.endRecorded.Load() || sp.hasResult.Load() {
			return true
		}
	}
	return false
}
