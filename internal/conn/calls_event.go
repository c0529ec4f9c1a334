package conn

import (
	"math"
	"time"

	"github.com/cuevent/cuevent/driver/api"
	"github.com/cuevent/cuevent/internal/ccall"
	"github.com/cuevent/cuevent/internal/cuda"
)

// EventCreate can stall.
func (c *Conn) EventCreate(flags uint32) (uintptr, error) {
	return get(c, cuda.EventCreate, func() (uintptr, api.Result) { return handle(c.table.EventCreate(c.context, flags)) })
}

// EventDestroy can stall.
func (c *Conn) EventDestroy(e uintptr) error {
	return c.destroy(cuda.EventDestroy, func() api.Result { return c.table.EventDestroy(c.context, api.RawEvent(e)) })
}

// EventRecord also reports whether s was capturing just afterwards. If so, e may belong to that
// capture, which a query of e would ruin. It can stall.
func (c *Conn) EventRecord(e, s uintptr) (captured bool, err error) {
	if c.fused != nil && !cuda.IsDefaultStream(s) {
		if o := c.fused.record.Call(e, s); o.Succeeded() {
			return o != cuda.StreamCaptureStatusNone, nil
		} else if err := c.failFused(cuda.EventRecord, o); err != nil {
			return false, err
		}
	}
	err = c.call(cuda.EventRecord, func() api.Result { return c.table.EventRecord(c.context, api.RawEvent(e), api.RawStream(s)) })
	if err != nil || cuda.IsDefaultStream(s) { // the default stream cannot capture
		return false, err
	}
	return c.askIfCapturing(s)
}

// EventRecordUncaptured is EventRecord, except that it makes no record if s is capturing beforehand.
// The driver crashes if another thread ends a capture during a record in it.
func (c *Conn) EventRecordUncaptured(e, s uintptr) (capturing bool, err error) {
	if c.fused != nil && !cuda.IsDefaultStream(s) {
		if o := c.fused.recordUncaptured.Call(e, s); o.Succeeded() {
			return o != cuda.StreamCaptureStatusNone, nil
		} else if err := c.failFused(cuda.EventRecord, o); err != nil {
			return false, err
		}
	}
	if capturing, err := c.StreamIsCapturing(s); capturing || err != nil {
		return capturing, err
	}
	return c.EventRecord(e, s)
}

// EventRecordWithFlags can stall.
func (c *Conn) EventRecordWithFlags(e, s uintptr, flags uint32) error {
	return c.call(cuda.EventRecordWithFlags, func() api.Result {
		return c.table.EventRecordWithFlags(c.context, api.RawEvent(e), api.RawStream(s), flags)
	})
}

// EventQuery never stalls.
func (c *Conn) EventQuery(e uintptr) (complete bool, err error) {
	if c.fused != nil {
		if o := c.fused.query.Call(e, 0); o.Answered() {
			return o.Succeeded(), nil
		} else if err := c.failFused(cuda.EventQuery, o); err != nil {
			return false, err
		}
	}
	return c.query(cuda.EventQuery, func() api.Result { return c.table.EventQuery(c.context, api.RawEvent(e)) })
}

// EventSynchronize blocks until e is complete.
func (c *Conn) EventSynchronize(e uintptr) error {
	return c.call(cuda.EventSynchronize, func() api.Result { return c.table.EventSynchronize(c.context, api.RawEvent(e)) })
}

// EventSynchronizeOnStandby is EventSynchronize, after which the thread may stay in C as standby says.
func (c *Conn) EventSynchronizeOnStandby(e uintptr, standby *ccall.Standby) error {
	if c.fused != nil {
		if o := standby.Call(&c.fused.synchronize, e); o.Succeeded() {
			return nil
		} else if err := c.failFused(cuda.EventSynchronize, o); err != nil {
			return err
		}
	}
	return c.EventSynchronize(e)
}

// EventElapsedTime gives a time only if both events are complete. It never stalls.
func (c *Conn) EventElapsedTime(start, end uintptr) (d time.Duration, complete bool, err error) {
	if c.fused != nil {
		if o := c.fused.elapsed.Call(start, end); o.Answered() {
			return fromMilliseconds(o.Float()), o.Succeeded(), nil
		} else if err := c.failFused(cuda.EventElapsedTime, o); err != nil {
			return 0, false, err
		}
	}
	var ms float32
	complete, err = c.query(cuda.EventElapsedTime, func() (r api.Result) {
		ms, r = c.table.EventElapsedTime(c.context, api.RawEvent(start), api.RawEvent(end))
		return r
	})
	return fromMilliseconds(ms), complete, err
}

// fromMilliseconds rounds to the nearest nanosecond.
func fromMilliseconds(ms float32) time.Duration {
	ns := float64(ms) * float64(time.Millisecond)
	return time.Duration(ns + math.Copysign(0.5, ns))
}

// IpcGetEventHandle gives the bytes by which another process can open e.
func (c *Conn) IpcGetEventHandle(e uintptr) ([cuda.IPCHandleSize]byte, error) {
	return get(c, cuda.IpcGetEventHandle, func() ([cuda.IPCHandleSize]byte, api.Result) {
		return c.table.IpcGetEventHandle(c.context, api.RawEvent(e))
	})
}

// IpcOpenEventHandle opens an event of another process.
func (c *Conn) IpcOpenEventHandle(exported [cuda.IPCHandleSize]byte) (uintptr, error) {
	return get(c, cuda.IpcOpenEventHandle, func() (uintptr, api.Result) { return handle(c.table.IpcOpenEventHandle(c.context, exported)) })
}
