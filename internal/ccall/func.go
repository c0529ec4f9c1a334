package ccall

import (
	"math"

	"github.com/cuevent/cuevent/internal/cuda"
)

// A Func is a driver function with all that its calls share. It must be on the heap, and must not
// change during a call.
type Func struct {
	Caller  *Caller
	Address uintptr
	Context uintptr // 0 if the function needs none
	How     How     // an out-parameter must be 32 bits wide

	// The checks around a call cost far less within its crossing than in their own. Unless GetID is
	// 0, the call is made only if that function gives this ID for the context.
	GetID uintptr
	ID    uint64
	// Unless Then is 0, it follows a successful call. It takes that call's second argument and
	// an out-parameter, and its outcome is the call's.
	Then uintptr
	// Unless First is 0, it is called in the same way beforehand. If it fails, or its out-parameter is
	// not 0, that is the outcome and the call is not made.
	First uintptr

	more [2]uintptr // the third and fourth arguments, for Caller.Call
}

// contextReplaced is the result of a call that found another ID.
const contextReplaced = cuda.ErrorContextIsDestroyed

// An Outcome is the out-parameter of a call that succeeded, or the result of one that did not. It
// comes back in one register. Through the goroutine's stack it could be lost, and read as success,
// since C may call back into Go and so move that stack.
type Outcome uint32

// failed marks a result, in the bits of a float32 NaN, which no out-parameter is.
const failed = 0xffc00000

// Succeeded reports whether o is an out-parameter, which is 0 if the function has none.
func (o Outcome) Succeeded() bool { return o < failed }

// Answered reports whether o is a success, or the "not ready" of a query.
func (o Outcome) Answered() bool { return o < failed || o == failed|cuda.ErrorNotReady }

// Float returns an out-parameter that is a float.
func (o Outcome) Float() float32 { return math.Float32frombits(uint32(o)) }

// Result returns the CUresult.
func (o Outcome) Result() int32 {
	switch {
	case o.Succeeded():
		return cuda.Success
	case o == failed: // no driver has a code that needs the mark's bits
		return cuda.ErrorUnknown
	}
	return int32(o &^ failed)
}
