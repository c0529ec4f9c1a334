package ccall

import "sync/atomic"

// A Standby lets a goroutine that is blocked in a C call stay in C when that call ends, and make
// the same call again on request, without returning to Go in between.
//
// Returning is costly. It wakes the Go runtime's monitor thread, and if the goroutine then blocks in C again, the
// monitor looks at it some 55 times before it takes its processor away. That adds a third to the CPU time of a
// steady run of 20 ms waits.
//
// Only the builds that have the assembly routines can stay in C. In the others Call returns after
// each call, and the caller makes the next one when TakeRequest says so.
type Standby struct {
	state atomic.Uint32
	standbyCall
}

// The state says what follows the call in progress, if that succeeds.
const (
	comeBack  = iota // return to Go
	stay             // sleep in C until the state changes, for at most longestStay
	callAgain        // make the call again
)

// Stay has the goroutine sleep in C when the call in progress ends, ready for CallAgain. Use it when nothing is
// waiting for that call's result.
func (s *Standby) Stay() { s.state.CompareAndSwap(comeBack, stay) }

// CallAgain asks for one more call, after which the goroutine returns to Go.
func (s *Standby) CallAgain() {
	if s.state.Swap(callAgain) == stay {
		s.wake()
	}
}

// Leave undoes Stay, and wakes the goroutine if it is already asleep.
func (s *Standby) Leave() {
	if s.state.CompareAndSwap(stay, comeBack) {
		s.wake()
	}
}

// TakeRequest resets s after Call has returned. It reports whether CallAgain came too late for that
// Call, in which case the caller must make another.
func (s *Standby) TakeRequest() bool { return s.state.Swap(comeBack) == callAgain }
