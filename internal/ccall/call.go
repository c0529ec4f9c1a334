package ccall

import (
	"sync/atomic"

	"github.com/cuevent/cuevent/internal/cuda"
)

// A Caller calls the functions of one driver library.
type Caller struct {
	Push, Pop, Exchange uintptr // the functions that set a thread up

	// Drivers are seen to need no current context for a call on an existing handle,
	// which saves two calls, but do not promise it. This is set for good by the first
	// call that proves otherwise.
	needsContext atomic.Bool
}

// How says what a call needs.
type How uint8

// If the thread cannot be given what a call needs, the call is not made.
const (
	Current   How = 1 << iota // its context, without first trying to do without
	Relaxed                   // a capture mode in which it cannot ruin a capture elsewhere
	OutFirst                  // an out-parameter in place of the first argument
	OutSecond                 // or of the second
)

// A Guard is the checks around a call, which cost far less within its crossing than in their own.
type Guard struct {
	// Unless GetID is 0, the call is made only if that function gives this ID for this context.
	GetID, Context uintptr
	ID             uint64
	// Unless Then is 0, it follows a successful call. It takes that call's second argument and
	// an out-parameter, and its result is the call's.
	Then uintptr
}

// contextReplaced is the result of a call whose Guard found another ID.
const contextReplaced = cuda.ErrorContextIsDestroyed

var unguarded Guard

// Call calls fn in a context, which is 0 if the function needs none. It returns the
// out-parameter, if there is one, and the result.
func (c *Caller) Call(fn, context uintptr, how How, a0, a1, a2, a3 uintptr) (out uint64, result int32) {
	return c.CallGuarded(&unguarded, fn, context, how, a0, a1, a2, a3)
}

// CallGuarded is Call with checks. It is on the hot path, so it is one function with no defer.
func (c *Caller) CallGuarded(g *Guard, fn, context uintptr, how How, a0, a1, a2, a3 uintptr) (out uint64, result int32) {
	f := Acquire()
	first := f.Out(0)
	if how&OutFirst != 0 {
		a0 = first
	} else if how&OutSecond != 0 {
		a1 = first
	}
	f.args[0], f.args[1], f.args[2], f.args[3] = a0, a1, a2, a3
	if f.prepare(c, g, fn, context, how); how&Current == 0 && !c.needsContext.Load() {
		f.context = 0
	}
	f.run()
	if f.result == cuda.ErrorInvalidContext && f.context != context {
		f.prepare(c, g, fn, context, how)
		if f.run(); f.result != cuda.ErrorInvalidContext {
			c.needsContext.Store(true)
		}
	}
	out, result = f.out[0], f.outcome()
	f.Release()
	return out, result
}

// CallIn is Call for any number of arguments, which may point into f, at several
// times the cost. It always makes its context current.
func (c *Caller) CallIn(f *Frame, fn, context uintptr, how How, args ...uintptr) int32 {
	f.prepare(c, &unguarded, fn, context, how)
	f.runInSteps(args)
	return f.outcome()
}
