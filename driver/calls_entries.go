package driver

import (
	"runtime/debug"
	"time"

	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/nvml"
)

// These methods implement cuda.Calls.

func (c *calls) DeviceGetAttribute(ordinal, attribute int) (int, error) {
	value, r := c.api.DeviceGetAttribute(ordinal, attribute)
	return value, c.check(cuda.DeviceGetAttribute, r)
}

func (c *calls) DeviceGetClock(ordinal int) (int, uint64, error) {
	mhz, reasons, r := c.api.DeviceGetClock(ordinal)
	return mhz, reasons, c.check(&cuda.Symbol{Name: nvml.GetClock}, r)
}

func (c *calls) CtxDo(f func()) error {
	if err := c.CheckReset(); err != nil {
		return err
	}
	return c.check(cuda.CtxPushCurrent, c.api.CtxDo(c.context, f))
}

func (c *calls) StreamCreate(flags uint32, priority int) (uintptr, error) {
	if err := c.CheckReset(); err != nil {
		return 0, err
	}
	s, r := c.api.StreamCreate(c.context, flags, priority)
	return uintptr(s), c.check(cuda.StreamCreate, r)
}

func (c *calls) StreamDestroy(s uintptr) error {
	return c.release(cuda.StreamDestroy, func() Result { return c.api.StreamDestroy(c.context, RawStream(s)) })
}

func (c *calls) StreamQuery(s uintptr) (bool, error) {
	if err := c.CheckReset(); err != nil {
		return false, err
	}
	r := c.api.StreamQuery(c.context, RawStream(s))
	return r == cuda.Success, c.checkQuery(cuda.StreamQuery, r)
}

func (c *calls) StreamSynchronize(s uintptr) error {
	if err := c.CheckReset(); err != nil {
		return err
	}
	return c.check(cuda.StreamSynchronize, c.api.StreamSynchronize(c.context, RawStream(s)))
}

func (c *calls) StreamIsCapturing(s uintptr) (bool, error) {
	if c.hot != nil && !cuda.IsDefaultStream(s) {
		if o := c.hot.IsCapturing.Call(s, 0); o.Succeeded() {
			return o != cuda.StreamCaptureStatusNone, nil
		} else if err := c.failHot(cuda.StreamIsCapturing, o); err != nil {
			return false, err
		}
	}
	if err := c.CheckReset(); err != nil {
		return false, err
	}
	return c.isCapturing(s)
}

func (c *calls) isCapturing(s uintptr) (bool, error) {
	capturing, r := c.api.StreamIsCapturing(c.context, RawStream(s))
	if r == cuda.ErrorStreamCaptureImplicit { // the default stream, while a blocking one captures
		return true, nil
	}
	return capturing && r == cuda.Success, c.check(cuda.StreamIsCapturing, r)
}

func (c *calls) StreamWaitEvent(s, e uintptr, flags uint32) error {
	if err := c.CheckReset(); err != nil {
		return err
	}
	return c.check(cuda.StreamWaitEvent, c.api.StreamWaitEvent(c.context, RawStream(s), RawEvent(e), flags))
}

func (c *calls) StreamWaitValue64(s uintptr, address, value uint64) error {
	if err := c.CheckReset(); err != nil {
		return err
	}
	return c.check(cuda.StreamWaitValue64, c.api.StreamWaitValue64(c.context, RawStream(s), address, value))
}

func (c *calls) StreamWriteValue64(s uintptr, address, value uint64) error {
	if err := c.CheckReset(); err != nil {
		return err
	}
	return c.check(cuda.StreamWriteValue64, c.api.StreamWriteValue64(c.context, RawStream(s), address, value))
}

func (c *calls) EventCreate(flags uint32) (uintptr, error) {
	if err := c.CheckReset(); err != nil {
		return 0, err
	}
	e, r := c.api.EventCreate(c.context, flags)
	return uintptr(e), c.check(cuda.EventCreate, r)
}

func (c *calls) EventDestroy(e uintptr) error {
	return c.release(cuda.EventDestroy, func() Result { return c.api.EventDestroy(c.context, RawEvent(e)) })
}

func (c *calls) EventRecord(e, s uintptr) (bool, error) {
	if c.hot != nil && !cuda.IsDefaultStream(s) {
		if o := c.hot.Record.Call(e, s); o.Succeeded() {
			return o != cuda.StreamCaptureStatusNone, nil
		} else if err := c.failHot(cuda.EventRecord, o); err != nil {
			return false, err
		}
	}
	if err := c.CheckReset(); err != nil {
		return false, err
	}
	err := c.check(cuda.EventRecord, c.api.EventRecord(c.context, RawEvent(e), RawStream(s)))
	if err != nil || cuda.IsDefaultStream(s) { // which cannot capture
		return false, err
	}
	return c.isCapturing(s)
}

func (c *calls) EventRecordWithFlags(e, s uintptr, flags uint32) error {
	if err := c.CheckReset(); err != nil {
		return err
	}
	return c.check(cuda.EventRecordWithFlags, c.api.EventRecordWithFlags(c.context, RawEvent(e), RawStream(s), flags))
}

func (c *calls) EventQuery(e uintptr) (bool, error) {
	if c.hot != nil {
		if o := c.hot.Query.Call(e, 0); o.Answered() {
			return o.Succeeded(), nil
		} else if err := c.failHot(cuda.EventQuery, o); err != nil {
			return false, err
		}
	}
	if err := c.CheckReset(); err != nil {
		return false, err
	}
	r := c.api.EventQuery(c.context, RawEvent(e))
	return r == cuda.Success, c.checkQuery(cuda.EventQuery, r)
}

func (c *calls) EventSynchronize(e uintptr) error {
	if err := c.CheckReset(); err != nil {
		return err
	}
	return c.check(cuda.EventSynchronize, c.api.EventSynchronize(c.context, RawEvent(e)))
}

func (c *calls) EventElapsedTime(start, end uintptr) (time.Duration, bool, error) {
	if c.hot != nil {
		if o := c.hot.Elapsed.Call(start, end); o.Answered() {
			return cuda.Milliseconds(o.Float()), o.Succeeded(), nil
		} else if err := c.failHot(cuda.EventElapsedTime, o); err != nil {
			return 0, false, err
		}
	}
	if err := c.CheckReset(); err != nil {
		return 0, false, err
	}
	ms, r := c.api.EventElapsedTime(c.context, RawEvent(start), RawEvent(end))
	return cuda.Milliseconds(ms), r == cuda.Success, c.checkQuery(cuda.EventElapsedTime, r)
}

func (c *calls) IpcGetEventHandle(e uintptr) ([cuda.IPCHandleSize]byte, error) {
	if err := c.CheckReset(); err != nil {
		return [cuda.IPCHandleSize]byte{}, err
	}
	handle, r := c.api.IpcGetEventHandle(c.context, RawEvent(e))
	return handle, c.check(cuda.IpcGetEventHandle, r)
}

func (c *calls) IpcOpenEventHandle(handle [cuda.IPCHandleSize]byte) (uintptr, error) {
	if err := c.CheckReset(); err != nil {
		return 0, err
	}
	e, r := c.api.IpcOpenEventHandle(c.context, handle)
	return uintptr(e), c.check(cuda.IpcOpenEventHandle, r)
}

func (c *calls) MemHostAlloc(n int) (cuda.HostWords, error) {
	if err := c.CheckReset(); err != nil {
		return cuda.HostWords{}, err
	}
	words, r := c.api.MemHostAlloc(c.context, n)
	safe := cuda.HostWords{Host: words.Host, Device: words.Device}
	safe.Store = func(index int, value uint64) { c.whileMapped(func() { words.Store(index, value) }) }
	if words.Load != nil {
		safe.Load = func(index int, into []uint64) bool { return c.whileMapped(func() { words.Load(index, into) }) }
	}
	return safe, c.check(cuda.MemHostAlloc, r)
}

// whileMapped runs an access to host words, unless a reset has unmapped them. One may come
// straight after the check, so it also survives the fault that would follow.
func (c *calls) whileMapped(access func()) (mapped bool) {
	if _ = c.CheckReset(); c.WasReset() {
		return false
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		cause := recover()
		if _, unmapped := cause.(interface{ Addr() uintptr }); cause != nil && !unmapped {
			panic(cause)
		}
	}()
	access()
	return true
}

func (c *calls) MemFreeHost(host uintptr) error {
	return c.release(cuda.MemFreeHost, func() Result { return c.api.MemFreeHost(c.context, host) })
}

func (c *calls) MemAlloc(size int) (uint64, error) {
	if err := c.CheckReset(); err != nil {
		return 0, err
	}
	address, r := c.api.MemAlloc(c.context, size)
	return address, c.check(cuda.MemAlloc, r)
}

func (c *calls) MemFree(address uint64) error {
	return c.release(cuda.MemFree, func() Result { return c.api.MemFree(c.context, address) })
}

func (c *calls) MemsetD8Async(s uintptr, address uint64, value byte, size int) error {
	if err := c.CheckReset(); err != nil {
		return err
	}
	return c.check(cuda.MemsetD8Async, c.api.MemsetD8Async(c.context, RawStream(s), address, value, size))
}
