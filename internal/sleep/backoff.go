package sleep

import (
	"runtime"
	"time"
)

// A Backoff gives pauses that double each time, from First up to Longest.
type Backoff struct {
	First, Longest time.Duration

	last time.Duration
}

// Next returns the next pause.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(2*b.last, b.First), b.Longest)
	return b.last
}

// Reset makes the next pause the first again.
func (b *Backoff) Reset() { b.last = 0 }

// The functions below poll for a condition, where a channel will not do. One could not be closed from
// outside a synctest bubble, and closing it would slow down the calls that make the condition true.

// Briefly calls done until it reports true, letting other goroutines run in between. It gives up and
// reports false after about as long as a goroutine needs to finish a call that does not stall.
func Briefly(done func() bool) bool {
	for range 1000 {
		if done() {
			return true
		}
		runtime.Gosched()
	}
	return false
}

// Retry calls done until it reports true, with pauses that grow from 50 µs to 2 ms. It reports false
// if cancel, which may be nil, is closed first.
func Retry(cancel <-chan struct{}, done func() bool) bool {
	pauses := Backoff{First: 50 * time.Microsecond, Longest: 2 * time.Millisecond}
	for !done() {
		select {
		case <-cancel:
			return false
		case <-time.After(pauses.Next()):
		}
	}
	return true
}

// Until waits for a condition that is nearly always true at once, or about to be.
func Until(done func() bool) {
	if !Briefly(done) {
		Retry(nil, done)
	}
}
