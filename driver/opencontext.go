package driver

import (
	"fmt"

	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/cuda"
)

// Primary returns an owned reference to a device's primary context, which is the
// one that libraries built on the CUDA runtime use. Most programs want this.
func (d *Driver) Primary(ordinal int) (*Context, error) {
	device, err := d.device("Driver.Primary", ordinal)
	if err != nil {
		return nil, err
	}
	raw, r := d.calls.api.DevicePrimaryCtxRetain(ordinal)
	if err := d.calls.check(cuda.DevicePrimaryCtxRetain, r); err != nil {
		return nil, err
	}
	release := func() error {
		return d.calls.check(cuda.DevicePrimaryCtxRelease, d.calls.api.DevicePrimaryCtxRelease(ordinal))
	}
	return d.wrapContext(raw, device, release)
}

// NewContext creates a separate context on a device.
func (d *Driver) NewContext(ordinal int) (*Context, error) {
	device, err := d.device("Driver.NewContext", ordinal)
	if err != nil {
		return nil, err
	}
	raw, r := d.calls.api.CtxCreate(ordinal)
	if err := d.calls.check(cuda.CtxCreate, r); err != nil {
		return nil, err
	}
	d.registry.ForgetContext(uintptr(raw))
	release := func() error { return d.calls.check(cuda.CtxDestroy, d.calls.api.CtxDestroy(raw)) }
	return d.wrapContext(raw, device, release)
}

// BorrowContext wraps a context that someone else owns. They must keep it alive
// until everything made from it has been closed or has finished, and the wrapper
// has then been closed.
func (d *Driver) BorrowContext(raw RawContext) (*Context, error) {
	const op = "Driver.BorrowContext"
	if err := d.usable(op); err != nil {
		return nil, err
	}
	if raw == 0 {
		return nil, core.Fail(op, "the handle is NULL")
	}
	ordinal, r := d.calls.api.CtxGetDevice(raw)
	if err := d.calls.check(cuda.CtxGetDevice, r); err != nil {
		return nil, err
	}
	device, err := d.device(op, ordinal)
	if err != nil {
		return nil, err
	}
	return d.wrapContext(raw, device, nil)
}

// ContextOf borrows the context that a stream belongs to. The default streams,
// whose handles are 0, 1 and 2, belong to no one context and give an error.
func (d *Driver) ContextOf(raw RawStream) (*Context, error) {
	const op = "Driver.ContextOf"
	if err := d.usable(op); err != nil {
		return nil, err
	}
	if raw <= cuda.StreamPerThread {
		return nil, core.Fail(op, fmt.Sprintf("stream handle %d means a default stream of whichever context "+
			"a thread has current; use Primary or BorrowContext", raw))
	}
	context, r := d.calls.api.StreamGetCtx(raw)
	if err := d.calls.check(cuda.StreamGetCtx, r); err != nil {
		return nil, err
	}
	return d.BorrowContext(context)
}

// wrapContext takes a function that gives up our reference, or nil to borrow.
func (d *Driver) wrapContext(raw RawContext, device Device, release func() error) (*Context, error) {
	newCalls := func() cuda.Calls { return &calls{api: d.calls.api, context: raw, driver: d, device: device} }
	c, spare := d.registry.WrapContext(uintptr(raw), device.Ordinal, newCalls, release)
	if spare {
		if err := release(); err != nil {
			return nil, core.Join(err, c.Close())
		}
	}
	return (*Context)(c), nil
}

func (d *Driver) device(op string, ordinal int) (Device, error) {
	if err := d.usable(op); err != nil {
		return Device{}, err
	}
	n, err := d.calls.DeviceGetCount()
	if err != nil {
		return Device{}, err
	}
	if ordinal < 0 || ordinal >= n {
		return Device{}, fmt.Errorf("%w: there is no device %d among the %d visible",
			d.calls.fail(cuda.DeviceGet, cuda.ErrorInvalidDevice), ordinal, n)
	}
	device, r := d.calls.api.DeviceGet(ordinal)
	return device, d.calls.check(cuda.DeviceGet, r)
}
