package poll

import (
	"context"
	"time"

	"github.com/cuevent/cuevent/internal/sleep"
)

const (
	spinTime     = 50 * time.Microsecond
	longestSpin  = 100 * time.Microsecond // for a stream whose waits end by then
	mostSpinning = 2

	// crowd is the number of parked waits from which a new one does not spin. Its
	// work is probably behind theirs, and its processor probably wanted.
	crowd = 16

	// The driver serialises its callers, and the Go runtime starts a thread for
	// each one that is held up. So a crowd of new waiters is left to the poller.
	mostChecking = 4
)

// Check calls finished on the caller's goroutine, unless too many others are
// doing so, and reports whether it returned true.
func (p *Poller) Check(finished func() bool) bool {
	defer p.checking.Add(-1)
	return p.checking.Add(1) <= mostChecking && finished()
}

// Spin is Check, repeated for a moment or until ctx ends, unless the stream's waits have all been longer.
func (p *Poller) Spin(ctx context.Context, stream uint64, finished func() bool) bool {
	if p.Check(finished) {
		return true
	}
	defer p.spinning.Add(-1)
	start := time.Now()
	if p.spinning.Add(1) > mostSpinning || p.parked.Load() >= crowd || sleep.InBubble(start) {
		return false
	}
	p.mu.Lock()
	shortest, known := p.histories[stream].soonest(0)
	p.mu.Unlock()
	limit := spinTime
	switch {
	case shortest >= longestSpin:
		return false
	case shortest >= spinTime/2: // parking for the last few microseconds would cost as much
		limit = longestSpin
	}
	done := false
	for !done && ctx.Err() == nil && time.Since(start) < limit {
		done = finished()
	}
	if known { // otherwise there is nothing to correct
		p.mu.Lock()
		defer p.mu.Unlock()
		if h := p.histories[stream]; done {
			p.learn(stream, time.Since(start))
		} else if h != nil {
			h.spun = limit
		}
	}
	return done
}
