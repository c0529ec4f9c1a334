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
	How     How     // an out-parameter must be 32 bits wide, and cannot be used with Then or First

	// The remaining fields add checks, which cost far less in the call's own crossing than in another.
	//
	// If GetID is not 0, it is the address of cuCtxGetId, and the call is made only if the context still has this
	// ID. A context that has been reset gets a new one, and its old handles could crash the driver.
	GetID uintptr
	ID    uint64
	// If Then is not 0, it is called after a successful call, with that call's second argument and an
	// out-parameter, and its outcome replaces the call's. A record uses it to ask whether its stream is capturing.
	Then uintptr
	// If First is not 0, it is called beforehand, with the same arguments as Then. If it fails, or its
	// out-parameter is not 0, that is the outcome and the call is not made.
	First uintptr

	more [2]uintptr // the third and fourth arguments, for Caller.Call
}

// contextReplaced is the result of a call that was not made because GetID gave another ID.
const contextReplaced = cuda.ErrorContextIsDestroyed

// An Outcome is the out-parameter of a call that succeeded, or the result of one that did not. The two share 32
// bits so that they can come back in a register. C may call back into Go and so move the goroutine's stack, and a
// failure that was then written to the old stack would be lost, and read as success.
type Outcome uint32

// failed is the bits that are set in the Outcome of a call that failed, with the result in the bits below. As a
// float32 they are a NaN, so no elapsed time or capture status can be mistaken for a failure.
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
	case o == failed: // the code had no bits but those of failed, which no real code does
		return cuda.ErrorUnknown
	}
	return int32(o &^ failed)
}
