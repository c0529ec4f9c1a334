package driver

import (
	"fmt"

	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/stack"
)

// table is an API as package core calls it: a nil entry or a failed Result
// becomes an error that names the function.
type table struct {
	driver *Driver
	api    API
}

// check, like answer, is worded to stay just within the budget for inlining.
func check(op *cuda.Symbol, r Result) (err error) {
	if r != cuda.Success {
		return failed(op, r)
	}
	return
}

func failed(op *cuda.Symbol, r Result) error {
	return &Error{Op: op.Name, Code: r, stack: stack.Here(1)}
}

// answer is check for a query.
func answer(op *cuda.Symbol, r Result) (bool, error) {
	if r == cuda.Success {
		return true, nil
	}
	return answerNo(op, r)
}

func answerNo(op *cuda.Symbol, r Result) (bool, error) {
	if r == cuda.ErrorNotReady {
		return false, nil
	}
	return false, failed(op, r)
}

func missing(op *cuda.Symbol) error {
	why := "the driver does not have this function"
	if op.Since != 0 {
		why += ", which needs CUDA " + cuda.FormatVersion(op.Since) + " or newer"
	}
	return core.Fail(op.Name, why, ErrUnsupported)
}

func (t *table) DeviceGetCount() (int, error) {
	if t.api.DeviceGetCount == nil {
		return 0, missing(cuda.DeviceGetCount)
	}
	n, r := t.api.DeviceGetCount()
	return n, check(cuda.DeviceGetCount, r)
}

func (t *table) DeviceGet(ordinal int) (core.Device, error) {
	if t.api.DeviceGet == nil {
		return core.Device{}, missing(cuda.DeviceGet)
	}
	n, err := t.DeviceGetCount()
	if err != nil {
		return core.Device{}, err
	}
	if ordinal < 0 || ordinal >= n {
		return core.Device{}, fmt.Errorf("%w: there is no device %d among the %d visible",
			failed(cuda.DeviceGet, cuda.ErrorInvalidDevice), ordinal, n)
	}
	device, r := t.api.DeviceGet(ordinal)
	return core.Device(device), check(cuda.DeviceGet, r)
}

func (t *table) DeviceGetAttribute(ordinal, attribute int) (int, error) {
	if t.api.DeviceGetAttribute == nil {
		return 0, missing(cuda.DeviceGetAttribute)
	}
	v, r := t.api.DeviceGetAttribute(ordinal, attribute)
	return v, check(cuda.DeviceGetAttribute, r)
}

func (t *table) DevicePrimaryCtxRetain(ordinal int) (uintptr, error) {
	if t.api.DevicePrimaryCtxRetain == nil {
		return 0, missing(cuda.DevicePrimaryCtxRetain)
	}
	v, r := t.api.DevicePrimaryCtxRetain(ordinal)
	return uintptr(v), check(cuda.DevicePrimaryCtxRetain, r)
}

func (t *table) DevicePrimaryCtxRelease(ordinal int) error {
	if t.api.DevicePrimaryCtxRelease == nil {
		return missing(cuda.DevicePrimaryCtxRelease)
	}
	return check(cuda.DevicePrimaryCtxRelease, t.api.DevicePrimaryCtxRelease(ordinal))
}

func (t *table) CtxCreate(ordinal int) (uintptr, error) {
	if t.api.CtxCreate == nil {
		return 0, missing(cuda.CtxCreate)
	}
	v, r := t.api.CtxCreate(ordinal)
	return uintptr(v), check(cuda.CtxCreate, r)
}

func (t *table) CtxDestroy(c uintptr) error {
	if t.api.CtxDestroy == nil {
		return missing(cuda.CtxDestroy)
	}
	return check(cuda.CtxDestroy, t.api.CtxDestroy(RawContext(c)))
}

func (t *table) CtxGetDevice(c uintptr) (int, error) {
	if t.api.CtxGetDevice == nil {
		return 0, missing(cuda.CtxGetDevice)
	}
	v, r := t.api.CtxGetDevice(RawContext(c))
	return v, check(cuda.CtxGetDevice, r)
}

func (t *table) CtxGetID(c uintptr) (uint64, error) {
	if t.api.CtxGetID == nil {
		return 0, missing(cuda.CtxGetID)
	}
	v, r := t.api.CtxGetID(RawContext(c))
	return v, check(cuda.CtxGetID, r)
}

func (t *table) CtxDo(c uintptr, f func()) error {
	if t.api.CtxDo == nil {
		return missing(cuda.CtxPushCurrent)
	}
	return check(cuda.CtxPushCurrent, t.api.CtxDo(RawContext(c), f))
}

func (t *table) CtxGetStreamPriorityRange(c uintptr) (least, greatest int, err error) {
	if t.api.CtxGetStreamPriorityRange == nil {
		return 0, 0, missing(cuda.CtxGetStreamPriorityRange)
	}
	least, greatest, r := t.api.CtxGetStreamPriorityRange(RawContext(c))
	return least, greatest, check(cuda.CtxGetStreamPriorityRange, r)
}

func (t *table) StreamCreate(c uintptr, flags uint32, priority int) (uintptr, error) {
	if t.api.StreamCreate == nil {
		return 0, missing(cuda.StreamCreate)
	}
	v, r := t.api.StreamCreate(RawContext(c), flags, priority)
	return uintptr(v), check(cuda.StreamCreate, r)
}

func (t *table) StreamDestroy(c, s uintptr) error {
	if t.api.StreamDestroy == nil {
		return missing(cuda.StreamDestroy)
	}
	return check(cuda.StreamDestroy, t.api.StreamDestroy(RawContext(c), RawStream(s)))
}

func (t *table) StreamGetCtx(s uintptr) (uintptr, error) {
	if t.api.StreamGetCtx == nil {
		return 0, missing(cuda.StreamGetCtx)
	}
	v, r := t.api.StreamGetCtx(RawStream(s))
	return uintptr(v), check(cuda.StreamGetCtx, r)
}

func (t *table) StreamQuery(c, s uintptr) (bool, error) {
	if t.api.StreamQuery == nil {
		return false, missing(cuda.StreamQuery)
	}
	return answer(cuda.StreamQuery, t.api.StreamQuery(RawContext(c), RawStream(s)))
}

func (t *table) StreamSynchronize(c, s uintptr) error {
	if t.api.StreamSynchronize == nil {
		return missing(cuda.StreamSynchronize)
	}
	return check(cuda.StreamSynchronize, t.api.StreamSynchronize(RawContext(c), RawStream(s)))
}

func (t *table) StreamIsCapturing(c, s uintptr) (bool, error) {
	if t.api.StreamIsCapturing == nil {
		return false, missing(cuda.StreamIsCapturing)
	}
	capturing, r := t.api.StreamIsCapturing(RawContext(c), RawStream(s))
	if r == cuda.ErrorStreamCaptureImplicit { // the default stream, while a blocking one captures
		return true, nil
	}
	return capturing && r == cuda.Success, check(cuda.StreamIsCapturing, r)
}

func (t *table) StreamWaitEvent(c, s, e uintptr, flags uint32) error {
	if t.api.StreamWaitEvent == nil {
		return missing(cuda.StreamWaitEvent)
	}
	return check(cuda.StreamWaitEvent, t.api.StreamWaitEvent(RawContext(c), RawStream(s), RawEvent(e), flags))
}

func (t *table) StreamWaitValue64(c, s uintptr, address, value uint64) error {
	if t.api.StreamWaitValue64 == nil {
		return missing(cuda.StreamWaitValue64)
	}
	return check(cuda.StreamWaitValue64, t.api.StreamWaitValue64(RawContext(c), RawStream(s), address, value))
}

func (t *table) EventCreate(c uintptr, flags uint32) (uintptr, error) {
	if t.api.EventCreate == nil {
		return 0, missing(cuda.EventCreate)
	}
	v, r := t.api.EventCreate(RawContext(c), flags)
	return uintptr(v), check(cuda.EventCreate, r)
}

func (t *table) EventDestroy(c, e uintptr) error {
	if t.api.EventDestroy == nil {
		return missing(cuda.EventDestroy)
	}
	return check(cuda.EventDestroy, t.api.EventDestroy(RawContext(c), RawEvent(e)))
}

func (t *table) EventRecord(c, e, s uintptr, flags uint32) error {
	switch {
	case flags == 0 && t.api.EventRecord != nil:
		return check(cuda.EventRecord, t.api.EventRecord(RawContext(c), RawEvent(e), RawStream(s)))
	case flags == 0:
		return missing(cuda.EventRecord)
	case t.api.EventRecordWithFlags == nil:
		return missing(cuda.EventRecordWithFlags)
	}
	return check(cuda.EventRecordWithFlags, t.api.EventRecordWithFlags(RawContext(c), RawEvent(e), RawStream(s), flags))
}

func (t *table) EventQuery(c, e uintptr) (bool, error) {
	if t.api.EventQuery == nil {
		return false, missing(cuda.EventQuery)
	}
	return answer(cuda.EventQuery, t.api.EventQuery(RawContext(c), RawEvent(e)))
}

func (t *table) EventSynchronize(c, e uintptr) error {
	if t.api.EventSynchronize == nil {
		return missing(cuda.EventSynchronize)
	}
	return check(cuda.EventSynchronize, t.api.EventSynchronize(RawContext(c), RawEvent(e)))
}

func (t *table) EventElapsedTime(c, start, end uintptr) (ms float32, ended bool, err error) {
	if t.api.EventElapsedTime == nil {
		return 0, false, missing(cuda.EventElapsedTime)
	}
	ms, r := t.api.EventElapsedTime(RawContext(c), RawEvent(start), RawEvent(end))
	ended, err = answer(cuda.EventElapsedTime, r)
	return ms, ended, err
}

func (t *table) IpcGetEventHandle(c, e uintptr) (core.IPCHandle, error) {
	if t.api.IpcGetEventHandle == nil {
		return core.IPCHandle{}, missing(cuda.IpcGetEventHandle)
	}
	v, r := t.api.IpcGetEventHandle(RawContext(c), RawEvent(e))
	return v, check(cuda.IpcGetEventHandle, r)
}

func (t *table) IpcOpenEventHandle(c uintptr, h core.IPCHandle) (uintptr, error) {
	if t.api.IpcOpenEventHandle == nil {
		return 0, missing(cuda.IpcOpenEventHandle)
	}
	v, r := t.api.IpcOpenEventHandle(RawContext(c), h)
	return uintptr(v), check(cuda.IpcOpenEventHandle, r)
}

func (t *table) MemHostAlloc(c uintptr, n int) (core.HostWords, error) {
	if t.api.MemHostAlloc == nil {
		return core.HostWords{}, missing(cuda.MemHostAlloc)
	}
	v, r := t.api.MemHostAlloc(RawContext(c), n)
	return core.HostWords(v), check(cuda.MemHostAlloc, r)
}

func (t *table) MemFreeHost(c, host uintptr) error {
	if t.api.MemFreeHost == nil {
		return missing(cuda.MemFreeHost)
	}
	return check(cuda.MemFreeHost, t.api.MemFreeHost(RawContext(c), host))
}

func (t *table) MemAlloc(c uintptr, size int) (uint64, error) {
	if t.api.MemAlloc == nil {
		return 0, missing(cuda.MemAlloc)
	}
	v, r := t.api.MemAlloc(RawContext(c), size)
	return v, check(cuda.MemAlloc, r)
}

func (t *table) MemFree(c uintptr, address uint64) error {
	if t.api.MemFree == nil {
		return missing(cuda.MemFree)
	}
	return check(cuda.MemFree, t.api.MemFree(RawContext(c), address))
}

func (t *table) MemsetD8Async(c, s uintptr, address uint64, size int) error {
	if t.api.MemsetD8Async == nil {
		return missing(cuda.MemsetD8Async)
	}
	return check(cuda.MemsetD8Async, t.api.MemsetD8Async(RawContext(c), RawStream(s), address, 0, size))
}
