package worker

import (
	"sync/atomic"
	"time"
)

// A Repeater runs a step again and again, until that has nothing left to do. Between steps it is
// only a timer, which it never stops, so it can be used from inside and outside a synctest bubble.
type Repeater struct {
	// Step returns the pause before the next one, or 0 for no more. It must be set before Start.
	Step func() time.Duration

	state atomic.Int32
}

const (
	resting  = iota // no timer is pending
	stepping        // the latest step began after the latest Start
	wanted          // Start has been called since then, so one more step must follow
)

// Start sees to it that a step begins after this call: after pause, unless one is due already.
func (r *Repeater) Start(pause time.Duration) {
	if r.state.Load() != wanted && r.state.Swap(wanted) == resting {
		time.AfterFunc(pause, func() { r.run(pause) })
	}
}

func (r *Repeater) run(pause time.Duration) {
	r.state.Store(stepping)
	next := pause
	defer func() { // even if the step called runtime.Goexit
		if next == 0 && !r.state.CompareAndSwap(stepping, resting) {
			next = pause
		}
		if next != 0 {
			time.AfterFunc(next, func() { r.run(next) })
		}
	}()
	next = r.Step()
}
