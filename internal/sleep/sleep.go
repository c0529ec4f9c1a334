// Package sleep is the poller's sleep: exact when short, cheap when long, and cut
// short by another goroutine at any time.
//
// Go's own timers serve in between, on systems other than Linux, and in a synctest
// bubble. In an idle program they fire up to a millisecond late, and each firing
// wakes several threads.
package sleep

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

// A Sleeper is slept on by one goroutine and woken by any.
type Sleeper struct {
	woken      chan struct{}
	timersOnly bool
	alone      bool // GOMAXPROCS is 1
	unyielded  time.Duration

	short short
	timer *time.Timer
	long  long
}

// New returns a Sleeper. One made in a synctest bubble must stay there.
func New() *Sleeper {
	return &Sleeper{
		woken:      make(chan struct{}, 1),
		timersOnly: runtime.GOOS != "linux" || InBubble(time.Now()),
		alone:      runtime.GOMAXPROCS(0) == 1,
	}
}

// InBubble reports whether a result of time.Now came from the fake clock of a
// synctest bubble, which has no monotonic reading. Such a clock stands still
// while a goroutine spins or is in a system call.
func InBubble(now time.Time) bool {
	return now == now.Round(0) //nolint:staticcheck // Equal ignores the reading that is being looked for
}

// Sleep pauses for d, or until Wake. A Wake since the last Sleep ends it at once.
// If the caller has just woken other goroutines, it must say so.
func (s *Sleeper) Sleep(d time.Duration, wokeOthers bool) {
	switch {
	case !s.timersOnly && d < shortBelow:
		// A system call keeps its processor until the runtime notices, which can
		// take 10 ms, so first let others run. With more processors that wakes a
		// thread and doubles the cost, so it is not done every time.
		if s.unyielded += d; wokeOthers || s.alone || s.unyielded >= longestUnyielded {
			s.unyielded = 0
			runtime.Gosched()
		}
		s.short.sleep(d, s.woken)
	case !s.timersOnly && d >= longFrom && s.long.sleep(d, s.woken):
	default:
		s.sleepOnTimer(d)
		return
	}
	select {
	case <-s.woken:
	default:
	}
}

func (s *Sleeper) sleepOnTimer(d time.Duration) {
	if s.timer == nil {
		s.timer = time.NewTimer(d)
	} else {
		s.timer.Reset(d)
	}
	select {
	case <-s.timer.C:
	case <-s.woken:
		s.timer.Stop()
	}
}

// Wake ends the current or the next Sleep. It never blocks.
func (s *Sleeper) Wake() {
	select {
	case s.woken <- struct{}{}:
		s.short.wake()
		s.long.wake()
	default:
	}
}

// Close releases what the sleeps have used. The sleeper calls it.
func (s *Sleeper) Close() { s.long.close() }
