package core

import (
	"fmt"
	"slices"
	"sync"
)

// A Driver is a table of calls, and the record of which handles we hold.
type Driver struct {
	calls Calls

	// Each table has at most one entry for each live handle.
	mu       sync.Mutex // guards the fields below; never held across a call
	contexts map[uintptr]*ContextState
	orphans  []*ContextState // see shared.abandon
	owned    map[handle]struct{}
	exported map[IPCHandle]int // how many of our events have this handle
}

// A handle is the key of a raw stream or event.
type handle struct {
	kind string
	raw  uintptr
}

// NewDriver returns a Driver that makes the given calls.
func NewDriver(calls Calls) *Driver {
	return &Driver{
		calls:    calls,
		contexts: map[uintptr]*ContextState{},
		owned:    map[handle]struct{}{},
		exported: map[IPCHandle]int{},
	}
}

// Calls returns what d was made with, or nil if d is nil or zero.
func (d *Driver) Calls() Calls {
	if d == nil {
		return nil
	}
	return d.calls
}

func (d *Driver) usable(op string) error {
	if d.Calls() == nil {
		return Unusable(op, "driver", false)
	}
	return nil
}

// Primary retains a device's primary context.
func (d *Driver) Primary(ordinal int) (*Context, error) {
	device, err := d.device("Driver.Primary", ordinal)
	if err != nil {
		return nil, err
	}
	raw, err := d.calls.DevicePrimaryCtxRetain(ordinal)
	if err != nil {
		return nil, err
	}
	release := func() error { return d.calls.DevicePrimaryCtxRelease(ordinal) }
	c, adopted := d.share(raw, device, release)
	ctx := newContext(c, true)
	if !adopted { // one retain serves all the wrappers
		if err := release(); err != nil {
			return nil, join(err, ctx.Close())
		}
	}
	return ctx, nil
}

// NewContext creates a context.
func (d *Driver) NewContext(ordinal int) (*Context, error) {
	device, err := d.device("Driver.NewContext", ordinal)
	if err != nil {
		return nil, err
	}
	raw, err := d.calls.CtxCreate(ordinal)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	delete(d.contexts, raw) // any entry is of a borrowed context that its owner has destroyed
	d.mu.Unlock()
	c, _ := d.share(raw, device, func() error { return d.calls.CtxDestroy(raw) })
	return newContext(c, true), nil
}

func (d *Driver) device(op string, ordinal int) (Device, error) {
	if err := d.usable(op); err != nil {
		return Device{}, err
	}
	return d.calls.DeviceGet(ordinal)
}

// BorrowContext wraps a context that someone else keeps alive.
func (d *Driver) BorrowContext(raw uintptr) (*Context, error) {
	const op = "Driver.BorrowContext"
	if err := d.usable(op); err != nil {
		return nil, err
	}
	if raw == 0 {
		return nil, Fail(op, "the handle is NULL")
	}
	ordinal, err := d.calls.CtxGetDevice(raw)
	if err != nil {
		return nil, err
	}
	device, err := d.calls.DeviceGet(ordinal)
	if err != nil {
		return nil, err
	}
	c, _ := d.share(raw, device, nil)
	return newContext(c, false), nil
}

// ContextOf borrows the context of a stream.
func (d *Driver) ContextOf(stream uintptr) (*Context, error) {
	const op = "Driver.ContextOf"
	if err := d.usable(op); err != nil {
		return nil, err
	}
	if isSpecialStream(stream) {
		return nil, Fail(op, fmt.Sprintf("stream handle %d means a default stream of whichever context "+
			"a thread has current; use Primary or BorrowContext", stream))
	}
	raw, err := d.calls.StreamGetCtx(stream)
	if err != nil {
		return nil, err
	}
	return d.BorrowContext(raw)
}

// share returns the state of a raw context, with one more user. Unless the state
// has a way to release the context already, it adopts the one given.
func (d *Driver) share(raw uintptr, device Device, release func() error) (c *ContextState, adopted bool) {
	d.mu.Lock()
	c = d.contexts[raw]
	var orphans []*ContextState
	if c == nil || !c.tryRetain() {
		c = newContextState(d, raw, device)
		d.contexts[raw] = c
		d.orphans = slices.DeleteFunc(d.orphans, func(o *ContextState) bool {
			if o.raw == raw {
				orphans = append(orphans, o)
			}
			return o.raw == raw
		})
	}
	if adopted = c.releaseRaw == nil; adopted {
		c.releaseRaw = release
	}
	d.mu.Unlock()
	for _, o := range orphans {
		o.revisit()
	}
	return c, adopted
}

// own notes that we must destroy a handle. It reports false if that was so already.
func (d *Driver) own(h handle) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, taken := d.owned[h]
	d.owned[h] = struct{}{}
	return !taken
}

// disown must come before the handle is destroyed, and its value reused.
func (d *Driver) disown(h handle) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.owned, h)
}

func alreadyOwned(op string, h handle) error {
	return Fail(op, fmt.Sprintf("%s %#x already has an owner, which will destroy it; borrow it instead", h.kind, h.raw))
}
