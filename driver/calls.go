package driver

import (
	"math"
	"reflect"
	"sync/atomic"

	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/errs"
	"github.com/cuevent/cuevent/internal/stack"
)

// calls is how the library calls an API. Results go through check or checkQuery, and so
// every failure through fail. Each context has its own, which is also the cuda.Calls of the
// other packages. A Driver has one more, for the calls that need no context.
type calls struct {
	api     *API           // with no nil entry
	hot     *core.HotCalls // nil unless api is a library's own
	context RawContext
	driver  *Driver
	device  Device

	id           uint64 // one more than the context's, or 0 if the driver cannot say
	fault, reset atomic.Pointer[Error]
}

// entryMissing is the result of an entry that was nil. No driver gives it.
const entryMissing Result = math.MinInt32

// fillMissing returns api with each nil entry replaced by one that gives entryMissing.
func fillMissing(api API) *API {
	entries := reflect.ValueOf(&api).Elem()
	for i := range entries.NumField() {
		if entry := entries.Field(i); entry.IsNil() {
			results := make([]reflect.Value, entry.Type().NumOut())
			for j := range results {
				results[j] = reflect.Zero(entry.Type().Out(j))
			}
			results[len(results)-1] = reflect.ValueOf(entryMissing)
			entry.Set(reflect.MakeFunc(entry.Type(), func([]reflect.Value) []reflect.Value { return results }))
		}
	}
	return &api
}

// fail turns a failed result into an error, and remembers the first device fault.
func (c *calls) fail(op *cuda.Symbol, r Result) error {
	if r == entryMissing {
		return missing(op)
	}
	err := &Error{Op: op.Name, Code: r, stack: stack.Here(1)}
	switch {
	case isDead(r):
		_ = c.CheckReset() // to remember it, if that is the cause
	case cuda.MayBeFault(int32(r)) && c.context == 0:
		c.fault.CompareAndSwap(nil, err) // there is nothing to probe, so Fault has each context do that
	case cuda.IsFault(int32(r)), cuda.MayBeFault(int32(r)) && c.probe() == r:
		err.kind = ErrDeviceFault
		c.fault.CompareAndSwap(nil, err)
	case op == cuda.EventQuery && r == cuda.ErrorInvalidValue:
		err.kind = ErrCapturing // the event was last recorded in a capture that has ended
	}
	return err
}

// probe makes a call that neither stalls nor harms a capture, and that fails after a fault.
func (c *calls) probe() Result {
	_, _, r := c.api.CtxGetStreamPriorityRange(c.context)
	return r
}

func (c *calls) Fault() error {
	checked := c.CheckReset()
	if c.WasReset() {
		return checked
	}
	if c.fault.Load() == nil && c.driver.calls.fault.Load() != nil { // seen by a call that had no context
		_ = c.check(cuda.CtxGetStreamPriorityRange, c.probe())
	}
	if err := c.fault.Load(); err != nil {
		return err
	}
	return checked
}

// CheckReset comes before every call that passes a handle. A primary context keeps its address
// through a reset, but not its ID.
func (c *calls) CheckReset() error {
	if c.id == 0 {
		return nil
	}
	if err := c.reset.Load(); err != nil {
		return err
	}
	id, r := c.api.CtxGetID(c.context)
	if r == cuda.Success && id+1 == c.id {
		return nil
	}
	if r != cuda.Success && !isDead(r) {
		return c.fail(cuda.CtxGetID, r)
	}
	c.reset.CompareAndSwap(nil, &Error{Op: cuda.CtxGetID.Name, Code: cuda.ErrorContextIsDestroyed, stack: stack.Here(1)})
	return c.reset.Load()
}

func isDead(r Result) bool { return r == cuda.ErrorContextIsDestroyed || r == cuda.ErrorInvalidContext }

func (c *calls) WasReset() bool { return c.reset.Load() != nil }

// release makes a call that destroys a handle, unless a reset has done that already.
func (c *calls) release(op *cuda.Symbol, call func() Result) error {
	err := c.CheckReset()
	if c.WasReset() {
		return nil
	}
	return errs.Join(err, c.check(op, call()))
}

func missing(op *cuda.Symbol) error {
	why := "the driver does not have this function"
	if op.Since != 0 {
		why += ", which needs CUDA " + cuda.FormatVersion(op.Since) + " or newer"
	}
	return errs.New(op.Name, why, ErrUnsupported)
}

// check, like checkQuery, is worded to stay within the compiler's budget for inlining.
func (c *calls) check(op *cuda.Symbol, r Result) (err error) {
	if r != cuda.Success {
		err = c.fail(op, r)
	}
	return
}

// checkQuery is check for a call whose "not ready" is an answer.
func (c *calls) checkQuery(op *cuda.Symbol, r Result) (err error) {
	if r != cuda.Success && r != cuda.ErrorNotReady {
		err = c.fail(op, r)
	}
	return
}
