// Package nap is the poller's sleep: exact when short, cheap when long, and cut
// short by another goroutine at any time.
//
// Go's own timers serve in between, on systems other than Linux, and in a synctest
// bubble. In an idle program they fire up to a millisecond late, and each firing
// wakes several threads.
package nap

import (
	"runtime"
	"time"
)

const (
	shortBelow = time.Millisecond
	longFrom   = 3 * time.Millisecond

	// longestUnyielded is how long short sleeps may keep a processor from other work.
	longestUnyielded = 400 * time.Microsecond
)

// A Napper is slept on by one goroutine and woken by any.
type Napper struct {
	woken      chan struct{}
	timersOnly bool
	alone      bool // GOMAXPROCS is 1
	unyielded  time.Duration

	short short
	timer *time.Timer
	long  long
}

// New returns a Napper. One made in a synctest bubble must stay there.
func New() *Napper {
	return &Napper{
		woken:      make(chan struct{}, 1),
		timersOnly: runtime.GOOS != "linux" || Virtual(time.Now()),
		alone:      runtime.GOMAXPROCS(0) == 1,
	}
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
	switch {
	case !n.timersOnly && d < shortBelow:
		// A system call keeps its processor until the runtime notices, which can
		// take 10 ms, so first let others run. With more processors that wakes a
		// thread and doubles the cost, so it is not done every time.
		if n.unyielded += d; wokeOthers || n.alone || n.unyielded >= longestUnyielded {
			n.unyielded = 0
			runtime.Gosched()
		}
		n.short.sleep(d, n.woken)
	case !n.timersOnly && d >= longFrom && n.long.sleep(d, n.woken):
	default:
		n.sleepOnTimer(d)
		return
	}
	select {
	case <-n.woken:
	default:
	}
}

func (n *Napper) sleepOnTimer(d time.Duration) {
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
		n.short.wake()
		n.long.wake()
	default:
	}
}

// Close releases what the sleeps have used. The sleeper calls it.
func (n *Napper) Close() { n.long.close() }
