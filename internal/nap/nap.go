// Package nap is a sleep that is exact well below a millisecond, and that another
// goroutine can cut short.
package nap

import (
	"runtime"
	"time"
)

// longestUnyielded is how long short sleeps may keep a processor from other work.
const longestUnyielded = 400 * time.Microsecond

// A Napper is slept on by one goroutine and woken by any.
type Napper struct {
	woken     chan struct{}
	timer     *time.Timer
	virtual   bool
	alone     bool // GOMAXPROCS is 1
	unyielded time.Duration
	precise   precise
}

// New returns a Napper. One made in a synctest bubble must stay there.
func New() *Napper {
	return &Napper{woken: make(chan struct{}, 1), virtual: Virtual(time.Now()), alone: runtime.GOMAXPROCS(0) == 1}
}

// Virtual reports whether a result of time.Now came from the fake clock of a
// synctest bubble, which has no monotonic reading. Such a clock stands still
// while a goroutine spins or is in a system call.
func Virtual(now time.Time) bool {
	return now == now.Round(0) //nolint:staticcheck // Equal ignores the reading that is being looked for
}

// Sleep pauses for d, or until Wake. A Wake since the last Sleep ends it at once.
// If the caller has just woken other goroutines, it must say so.
func (n *Napper) Sleep(d time.Duration, wokeOthers bool) {
	// An idle Go program's timers fire up to a millisecond late.
	if d < time.Millisecond && hasPrecise && !n.virtual {
		// A system call keeps its processor until the runtime notices, which can
		// take 10 ms, so first let others run. With more processors that wakes a
		// thread and doubles the cost, so it is not done every time.
		if n.unyielded += d; wokeOthers || n.alone || n.unyielded >= longestUnyielded {
			n.unyielded = 0
			runtime.Gosched()
		}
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
