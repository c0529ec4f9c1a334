// Package sleep has the poller's sleep, which another goroutine can cut short at any time, and the
// pauses of other loops that try again.
//
// There are two ways to sleep. A futex is exact and cheap, but a goroutine that comes back from it
// to busy processors goes to the end of the run queue. A Go timer puts it at the front, but in an
// idle program fires up to a millisecond late, and wakes several threads.
package sleep

import (
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// TimerSlack is more than a Go timer is late by, while a processor is idle.
	TimerSlack = 2 * time.Millisecond

	// An exact sleep of releaseFrom or longer gives its processor back to the Go runtime first, at the cost
	// of waking another thread. A shorter one keeps it, as any system call does until the runtime notices.
	releaseFrom = time.Millisecond

	// longestUnyielded is how long shorter sleeps may keep a processor from other work.
	longestUnyielded = 400 * time.Microsecond

	// Once a sleep is late by more than a busy thread explains, the process counts as saturated, until
	// so many timers in a row are on time.
	queuedLate    = 4 * time.Millisecond
	timersToTrust = 4
)

// timersUntilTrusted counts down those timers. The process is saturated while it is above 0.
var timersUntilTrusted atomic.Int32

// Saturated reports whether goroutines have lately had to queue for a processor. One that blocks in a
// system call or in C is then later than one that sleeps on a Go timer.
func Saturated() bool { return timersUntilTrusted.Load() > 0 }

// Yield lets other goroutines run. If that takes long, the process counts as saturated.
func Yield() {
	start := time.Now()
	runtime.Gosched()
	if time.Since(start) > queuedLate {
		timersUntilTrusted.Store(timersToTrust)
	}
}

// A Sleeper is slept on by one goroutine and woken by any.
type Sleeper struct {
	woken     chan struct{}
	inBubble  bool
	alone     bool          // GOMAXPROCS is 1
	unyielded time.Duration // how long it has slept with its processor since it last yielded

	exact exact
	timer *time.Timer
}

// New returns a Sleeper. One made in a synctest bubble must stay there.
func New() *Sleeper {
	return &Sleeper{woken: make(chan struct{}, 1), inBubble: InBubble(time.Now()), alone: runtime.GOMAXPROCS(0) == 1}
}

// InBubble reports whether a result of time.Now came from the fake clock of a
// synctest bubble, which has no monotonic reading. Such a clock stands still
// while a goroutine spins or is in a system call.
func InBubble(now time.Time) bool {
	return now == now.Round(0) //nolint:staticcheck // Equal ignores the reading that is being looked for
}

// Sleep pauses for d, or until Wake. A Wake since the last Sleep ends it at once.
// If the caller has just woken other goroutines it must say so, since those are queued for its
// processor, and would wait for as long as it kept that.
func (s *Sleeper) Sleep(d time.Duration, wokeOthers bool) {
	if !hasExact || s.inBubble || Saturated() {
		s.SleepRoughly(d)
		return
	}
	start, release := time.Now(), d >= releaseFrom
	if !release {
		s.unyielded += d
	}
	// Yielding wakes a thread and doubles the cost, so with more processors it is not done every time.
	if wokeOthers || !release && (s.alone || s.unyielded >= longestUnyielded) {
		s.unyielded = 0
		Yield()
	}
	if left := d - time.Since(start); left > 0 {
		s.exact.sleep(left, release, s.woken)
	}
	if time.Since(start) > d+queuedLate {
		timersUntilTrusted.Store(timersToTrust)
	}
	select {
	case <-s.woken:
	default:
	}
}

// SleepRoughly is Sleep on a Go timer, which holds no thread and is the cheaper to cut short. It can
// end up to TimerSlack late.
func (s *Sleeper) SleepRoughly(d time.Duration) {
	start := time.Now()
	if s.timer == nil {
		s.timer = time.NewTimer(d)
	} else {
		s.timer.Reset(d)
	}
	select {
	case <-s.woken:
		s.timer.Stop()
	case <-s.timer.C:
		switch late, n := time.Since(start)-d, timersUntilTrusted.Load(); {
		case s.inBubble:
		case late > queuedLate, late > TimerSlack && n > 0:
			timersUntilTrusted.Store(timersToTrust)
		case n > 0:
			timersUntilTrusted.CompareAndSwap(n, n-1)
		}
	}
}

// Wake ends the current or the next sleep. It never blocks.
func (s *Sleeper) Wake() {
	select {
	case s.woken <- struct{}{}:
		s.exact.wake()
	default:
	}
}
