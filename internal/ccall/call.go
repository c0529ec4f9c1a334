package ccall

import (
	"sync/atomic"

	"github.com/cuevent/cuevent/internal/cuda"
)

// A Caller calls the functions of one driver library.
type Caller struct {
	Push, Pop, Exchange uintptr // the functions that set a thread up

	// Drivers are seen to need no current context for a call on an existing handle,
	// which saves two calls, but do not promise it. This becomes Current for good at the
	// first Call that proves otherwise.
	needs atomic.Uint32
}

// How says what a call needs.
type How uint32

// If the thread cannot be given what a call needs, the call is not made.
const (
	Current   How = 1 << iota // its context, without first trying to do without
	Relaxed                   // a capture mode in which it cannot ruin a capture elsewhere
	OutFirst                  // an out-parameter as the first argument
	OutSecond                 // or as the second
)

// Call calls fn in a context, which is 0 if the function needs none. It returns the
// out-parameter, if there is one, and the result.
func (c *Caller) Call(fn, context uintptr, how How, a0, a1, a2, a3 uintptr) (out uint64, result int32) {
	f := Acquire()
	defer f.Release()
	if first := f.Out(0); how&OutFirst != 0 { // in the frame, since it may be 64 bits wide
		a0 = first
	} else if how&OutSecond != 0 {
		a1 = first
	}
	f.fn = Func{Caller: c, Address: fn, Context: context, How: (how | How(c.needs.Load())) &^ (OutFirst | OutSecond), more: [2]uintptr{a2, a3}}
	result = f.fn.Call(a0, a1).Result()
	if result == cuda.ErrorInvalidContext && context != 0 && f.fn.How&Current == 0 {
		f.fn.How |= Current
		if result = f.fn.Call(a0, a1).Result(); result != cuda.ErrorInvalidContext {
			c.needs.Store(uint32(Current))
		}
	}
	return f.out[0], result
}

// CallIn is Call for any number of arguments, which may point into f, at several
// times the cost. It always makes its context current.
func (c *Caller) CallIn(f *Frame, fn, context uintptr, how How, args ...uintptr) int32 {
	return f.inSteps(&Func{Caller: c, Address: fn, Context: context, How: how | Current}, args)
}
