package ccall

import "sync/atomic"

// A Vigil lets one goroutine make a blocking call again and again without coming back from C.
//
// Coming back is dear. It wakes the Go runtime's monitor, and if the goroutine then blocks in C again,
// the monitor looks at it some 55 times before it takes its processor away. That is more CPU time than
// the rest of a wait. Only the builds that have the assembly routines stay in C; in the others Call
// returns after each call, and Wanted says the same.
type Vigil struct {
	state atomic.Uint32
	vigilCall
}

// What follows the present call, if it succeeds.
const (
	comeBack = iota
	rest     // for up to longestRest, until the state changes
	again
)

// Rest says that nobody needs to hear of the present call's end.
func (v *Vigil) Rest() { v.state.CompareAndSwap(comeBack, rest) }

// Again asks for one more call, whose end is wanted.
func (v *Vigil) Again() {
	if v.state.Swap(again) == rest {
		v.wake()
	}
}

// Dismiss undoes Rest.
func (v *Vigil) Dismiss() {
	if v.state.CompareAndSwap(rest, comeBack) {
		v.wake()
	}
}

// Wanted is asked after Call. It reports whether an Again has yet to be answered.
func (v *Vigil) Wanted() bool { return v.state.Swap(comeBack) == again }
