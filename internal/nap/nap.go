// Package nap is a sleep that is exact well below a millisecond, and that another
// goroutine can cut short.
package nap

import (
	"runtime"
	"time"
)

// A Napper is slept on by one goroutine and woken by any.
type Napper struct {
	woken   chan struct{}
	timer   *time.Timer
	virtual bool
	precise precise
}

// New returns a Napper. One made in a synctest bubble must stay there.
func New() *Napper {
	return &Napper{woken: make(chan struct{}, 1), virtual: Virtual(time.Now())}
}

// Virtual reports whether a result of time.Now came from the fake clock of a
// synctest bubble, which has no monotonic reading. Such a clock stands still
// while a goroutine spins or is in a system call.
func Virtual(now time.Time) bool {
	return now == now.Round(0) //nolint:staticcheck // Equal ignores the reading that is being looked for
}

// Sleep pauses for d, or until Wake. A Wake since the last Sleep ends it at once.
func (n *Napper) Sleep(d time.Duration) {
	// An idle Go program's timers fire up to a millisecond late.
	if d < time.Millisecond && hasPrecise && !n.virtual {
		// A system call keeps its processor until the runtime notices, which can
		// take 10 ms. So first run whoever has been woken.
		runtime.Gosched()
		n.precise.sleep(d, n.woken)
		return
	}
	if n.timer == nil {
		n.timer = time.NewTimer(d)
	} else {
		n.timer.Reset(d)
	}
	select {
	case <-n.timer.C:
	case <-n.woken:
		n.timer.Stop()
	}
}

// Wake ends the current or the next Sleep. It never blocks.
func (n *Napper) Wake() {
	select {
	case n.woken <- struct{}{}:
		n.precise.wake()
	default:
	}
}
