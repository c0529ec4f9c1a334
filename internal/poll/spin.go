package poll

import (
	"context"
	"time"

	"github.com/cuevent/cuevent/internal/sleep"
)

const (
	spinTime     = 50 * time.Microsecond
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
	for shortest < 2*spinTime && ctx.Err() == nil && time.Since(start) < spinTime {
		if finished() {
			if known { // or there is nothing to correct
				p.mu.Lock()
				defer p.mu.Unlock()
				p.learn(stream, 0)
			}
			return true
		}
	}
	return false
}
