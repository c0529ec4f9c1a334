package driver

import (
	"math"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/stack"
)

// calls is how the library calls an API. Results go through check or checkQuery, and so
// every failure through fail. Each context has its own, which is also the cuda.Calls of the
// other packages. A Driver has one more, for the calls that need no context.
type calls struct {
	api     *API // with no nil entry
	context RawContext
	driver  *Driver
	device  Device
	fault   atomic.Pointer[Error]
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
	if cuda.IsFault(int32(r)) {
		c.fault.CompareAndSwap(nil, err)
	}
	return err
}

func missing(op *cuda.Symbol) error {
	why := "the driver does not have this function"
	if op.Since != 0 {
		why += ", which needs CUDA " + cuda.FormatVersion(op.Since) + " or newer"
	}
	return core.Fail(op.Name, why, ErrUnsupported)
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

func (c *calls) Fault() error {
	if err := c.fault.Load(); err != nil {
		return err
	}
	return nil
}

func (c *calls) DeviceGetAttribute(ordinal, attribute int) (int, error) {
	value, r := c.api.DeviceGetAttribute(ordinal, attribute)
	return value, c.check(cuda.DeviceGetAttribute, r)
}

func (c *calls) CtxDo(f func()) error {
	return c.check(cuda.CtxPushCurrent, c.api.CtxDo(c.context, f))
}

func (c *calls) CtxGetID() (uint64, error) {
	id, r := c.api.CtxGetID(c.context)
	return id, c.check(cuda.CtxGetID, r)
}

func (c *calls) StreamCreate(flags uint32, priority int) (uintptr, error) {
	s, r := c.api.StreamCreate(c.context, flags, priority)
	return uintptr(s), c.check(cuda.StreamCreate, r)
}

func (c *calls) StreamDestroy(s uintptr) error {
	return c.check(cuda.StreamDestroy, c.api.StreamDestroy(c.context, RawStream(s)))
}

func (c *calls) StreamQuery(s uintptr) (bool, error) {
	r := c.api.StreamQuery(c.context, RawStream(s))
	return r == cuda.Success, c.checkQuery(cuda.StreamQuery, r)
}

func (c *calls) StreamIsCapturing(s uintptr) (bool, error) {
	capturing, r := c.api.StreamIsCapturing(c.context, RawStream(s))
	if r == cuda.ErrorStreamCaptureImplicit { // the default stream, while a blocking one captures
		return true, nil
	}
	return capturing && r == cuda.Success, c.check(cuda.StreamIsCapturing, r)
}

func (c *calls) StreamWaitEvent(s, e uintptr, flags uint32) error {
	return c.check(cuda.StreamWaitEvent, c.api.StreamWaitEvent(c.context, RawStream(s), RawEvent(e), flags))
}

func (c *calls) StreamWaitValue64(s uintptr, address, value uint64) error {
	return c.check(cuda.StreamWaitValue64, c.api.StreamWaitValue64(c.context, RawStream(s), address, value))
}

func (c *calls) EventCreate(flags uint32) (uintptr, error) {
	e, r := c.api.EventCreate(c.context, flags)
	return uintptr(e), c.check(cuda.EventCreate, r)
}

func (c *calls) EventDestroy(e uintptr) error {
	return c.check(cuda.EventDestroy, c.api.EventDestroy(c.context, RawEvent(e)))
}

func (c *calls) EventRecord(e, s uintptr) error {
	return c.check(cuda.EventRecord, c.api.EventRecord(c.context, RawEvent(e), RawStream(s)))
}

func (c *calls) EventRecordWithFlags(e, s uintptr, flags uint32) error {
	return c.check(cuda.EventRecordWithFlags, c.api.EventRecordWithFlags(c.context, RawEvent(e), RawStream(s), flags))
}

func (c *calls) EventQuery(e uintptr) (bool, error) {
	r := c.api.EventQuery(c.context, RawEvent(e))
	return r == cuda.Success, c.checkQuery(cuda.EventQuery, r)
}

func (c *calls) EventSynchronize(e uintptr) error {
	return c.check(cuda.EventSynchronize, c.api.EventSynchronize(c.context, RawEvent(e)))
}

// EventElapsedTime rounds to the nearest nanosecond.
func (c *calls) EventElapsedTime(start, end uintptr) (time.Duration, bool, error) {
	ms, r := c.api.EventElapsedTime(c.context, RawEvent(start), RawEvent(end))
	ns := float64(ms) * float64(time.Millisecond)
	return time.Duration(ns + math.Copysign(0.5, ns)), r == cuda.Success, c.checkQuery(cuda.EventElapsedTime, r)
}

func (c *calls) IpcGetEventHandle(e uintptr) ([cuda.IPCHandleSize]byte, error) {
	handle, r := c.api.IpcGetEventHandle(c.context, RawEvent(e))
	return handle, c.check(cuda.IpcGetEventHandle, r)
}

func (c *calls) IpcOpenEventHandle(handle [cuda.IPCHandleSize]byte) (uintptr, error) {
	e, r := c.api.IpcOpenEventHandle(c.context, handle)
	return uintptr(e), c.check(cuda.IpcOpenEventHandle, r)
}

func (c *calls) MemHostAlloc(n int) (cuda.HostWords, error) {
	words, r := c.api.MemHostAlloc(c.context, n)
	return cuda.HostWords(words), c.check(cuda.MemHostAlloc, r)
}

func (c *calls) MemFreeHost(host uintptr) error {
	return c.check(cuda.MemFreeHost, c.api.MemFreeHost(c.context, host))
}

func (c *calls) MemAlloc(size int) (uint64, error) {
	address, r := c.api.MemAlloc(c.context, size)
	return address, c.check(cuda.MemAlloc, r)
}

func (c *calls) MemFree(address uint64) error {
	return c.check(cuda.MemFree, c.api.MemFree(c.context, address))
}

func (c *calls) MemsetD8Async(s uintptr, address uint64, value byte, size int) error {
	return c.check(cuda.MemsetD8Async, c.api.MemsetD8Async(c.context, RawStream(s), address, value, size))
}
