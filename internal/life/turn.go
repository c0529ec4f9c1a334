package life

import (
	"sync"
	"sync/atomic"
)

// A Turn is a lock that may be held across a driver call that stalls, so that the other
// goroutines park instead of each taking a thread in the driver. Unlike a sync.Mutex, it
// lets a synctest bubble's clock run while they wait. The zero value is free.
//
// It also numbers the turns, and what is done out of turn, in the order of their start.
type Turn struct {
	last            atomic.Uint64 // odd while the turn is taken
	parked, overdue atomic.Int32  // goroutines; the overdue ones go first
	mu              sync.Mutex    // for free
	free            sync.Cond
}

// spins takes a few microseconds: longer than most turns, and about as long as parking.
const spins = 4096

// Take waits for the turn, and returns its number. Whoever is running may take it ahead of a
// goroutine that is waking up, which is much faster, until one has had to park twice.
func (t *Turn) Take() uint64 {
	for tries := 1; ; tries++ {
		if n := t.last.Load(); n%2 == 0 && (tries > 2*spins || t.overdue.Load() == 0) && t.last.CompareAndSwap(n, n+1) {
			if tries > 2*spins {
				t.overdue.Add(-1)
			}
			return n + 1
		}
		if tries == 2*spins {
			t.overdue.Add(1)
		}
		if tries%spins == 0 {
			t.park(tries == spins)
		}
	}
}

func (t *Turn) park(first bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.free.L == nil {
		t.free.L = &t.mu
	}
	if t.parked.Add(1); t.last.Load()%2 == 1 || first && t.overdue.Load() > 0 {
		t.free.Wait()
	}
	t.parked.Add(-1)
}

// End frees the turn.
func (t *Turn) End() {
	if t.last.Add(1); t.parked.Load() > 0 {
		t.mu.Lock()
		t.free.Signal()
		t.mu.Unlock()
	}
}

// Skip returns a number for something that is about to be done without waiting for the turn.
func (t *Turn) Skip() uint64 { return t.last.Add(2) }

// InOrder is asked once that has been done. It reports whether it came after every turn
// with a lower number, and before everything with a higher one.
func (t *Turn) InOrder(skipped uint64) bool { return skipped%2 == 0 && t.last.Load() == skipped }
