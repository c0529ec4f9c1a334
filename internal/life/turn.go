package life

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"
)

// A Turn is a lock that numbers its holders. It may be held across a driver call that stalls, so that the other
// goroutines park instead of each taking a thread in the driver. Unlike a sync.Mutex, it
// lets a synctest bubble's clock run while they wait. The zero value is free.
//
// Each turn has a higher number than those before it. A stream's records are made in its Turn, so
// those numbers give the order in which they will complete.
type Turn struct {
	last            atomic.Uint64 // odd while the turn is taken
	parked, overdue atomic.Int32  // goroutines; the overdue ones go first
	waking          atomic.Bool   // a parked one has been woken, and has yet to run
	mu              sync.Mutex    // for free
	free            sync.Cond
}

const (
	spins    = 64                   // between parks; more only slows the holder down
	patience = 4 * time.Millisecond // after which a goroutine is overdue
)

// Take waits for the turn, and returns its number. Whoever is running may take it ahead of a
// goroutine that has yet to wake up, which is much faster, unless that one is overdue.
func (t *Turn) Take() uint64 { return t.take(false) }

// TryTake takes the turn if it is free, and reports whether it did.
func (t *Turn) TryTake() bool {
	n := t.last.Load()
	return n%2 == 0 && t.overdue.Load() == 0 && t.last.CompareAndSwap(n, n+1)
}

// TakeSoon is Take for a goroutine that is overdue from the start.
func (t *Turn) TakeSoon() uint64 {
	t.overdue.Add(1)
	return t.take(true)
}

func (t *Turn) take(overdue bool) uint64 {
	var since time.Time
	for tries := 1; ; tries++ {
		if n := t.last.Load(); n%2 == 0 && (overdue || t.overdue.Load() == 0) && t.last.CompareAndSwap(n, n+1) {
			if overdue {
				t.overdue.Add(-1)
			}
			return n + 1
		}
		if tries%spins == 0 {
			since = cmp.Or(since, time.Now())
			if !overdue && time.Since(since) > patience {
				overdue = true
				t.overdue.Add(1)
			}
			t.park(overdue)
		}
	}
}

func (t *Turn) park(overdue bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.free.L == nil {
		t.free.L = &t.mu
	}
	t.waking.Store(false) // End may have set it, and found nobody left to wake
	t.parked.Add(1)
	if t.Taken() {
		t.free.Wait()
	} else if !overdue && t.overdue.Load() > 0 {
		t.free.Signal() // in case this one was woken in place of an overdue one
		t.free.Wait()
	}
	t.parked.Add(-1)
	t.waking.Store(false)
}

// End frees the turn. It wakes one goroutine at a time, or they would all spin and park again.
func (t *Turn) End() {
	t.last.Add(1)
	if t.parked.Load() > 0 && !t.waking.Swap(true) {
		t.mu.Lock()
		t.free.Signal()
		t.mu.Unlock()
	}
}

// Taken reports whether anyone has the turn.
func (t *Turn) Taken() bool { return t.last.Load()%2 == 1 }

// Skip returns a number for something that is about to be done without taking the turn, because it
// is too cheap to be worth waiting for that.
func (t *Turn) Skip() uint64 { return t.last.Add(2) }

// InOrder is asked once the thing that skipped has been done. It reports whether its number can be
// relied on: nobody had the turn when it began, and nobody has taken the turn or skipped since.
func (t *Turn) InOrder(skipped uint64) bool { return skipped%2 == 0 && t.last.Load() == skipped }
