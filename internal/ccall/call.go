package ccall

import (
	"sync/atomic"

	"github.com/cuevent/cuevent/internal/cuda"
)

// A Caller calls the functions of one driver library.
type Caller struct {
	Push, Pop, Exchange uintptr // cuCtxPushCurrent, cuCtxPopCurrent and cuThreadExchangeStreamCaptureMode

	// needs is added to the How of every call. It starts as 0, because in practice drivers need no current context
	// for a call on an existing handle, and doing without saves a push and a pop. They do not promise that, so it
	// becomes Current for good once a Call has failed for want of a context.
	needs atomic.Uint32
}

// How says what a call needs.
type How uint32

// If the thread cannot be set up as a call asks, the call is not made, and that failure is its result.
const (
	Current   How = 1 << iota // make its context current from the start, and not only after a failure
	Relaxed                   // use relaxed capture mode, so that it cannot invalidate another thread's capture
	OutFirst                  // pass an out-parameter as the first argument
	OutSecond                 // pass an out-parameter as the second argument
)

// Call calls fn in a context, which is 0 if the function needs none. It returns the out-parameter, if there is
// one, and the result. If the driver gives INVALID_CONTEXT, it tries again with the context current.
func (c *Caller) Call(fn, context uintptr, how How, a0, a1, a2, a3 uintptr) (out uint64, result int32) {
	f := Acquire()
	defer f.Release()
	if first := f.Out(0); how&OutFirst != 0 { // it may be 64 bits wide, and an Outcome has room for only 32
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
