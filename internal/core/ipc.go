package core

import "github.com/cuevent/cuevent/internal/cuda"

// An IPCHandle names an event in another process.
type IPCHandle = [cuda.IPCHandleSize]byte

// Export returns a handle for another process.
func (e *Event) Export() (IPCHandle, error) {
	const op = "Event.Export"
	if !e.Enter() {
		return IPCHandle{}, e.Unusable(op)
	}
	defer e.Exit()
	ev, c := e.ev, e.ev.c
	if !ev.foreign && ev.flags&cuda.EventInterprocess == 0 {
		return IPCHandle{}, Fail(op, "the event was made without the Interprocess flag")
	}
	h, err := c.Calls.IpcGetEventHandle(ev.raw)
	if err != nil {
		return IPCHandle{}, err
	}
	ev.expose()
	ev.mu.Lock()
	defer ev.mu.Unlock()
	if ev.exportedAs == nil {
		ev.exportedAs = &h
		c.registry.countExport(h, +1)
	}
	return h, nil
}

// forgetExport is called when ev has no holder.
func (ev *EventState) forgetExport() {
	if ev.exportedAs != nil {
		ev.c.registry.countExport(*ev.exportedAs, -1)
	}
}

// countExport changes and returns the number of our events that have a handle.
func (d *Registry) countExport(h IPCHandle, change int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	n := d.exported[h] + change
	if d.exported[h] = n; n == 0 {
		delete(d.exported, h)
	}
	return n
}

// Import opens an event that another process exported.
func (ctx *Context) Import(h IPCHandle) (*Event, error) {
	const op = "event.Import"
	c, err := ctx.Enter(op)
	if err != nil {
		return nil, err
	}
	defer ctx.Exit()
	if h == (IPCHandle{}) {
		return nil, Fail(op, "the handle is all zeros, so it did not come from Export")
	}
	if c.registry.countExport(h, 0) > 0 {
		return nil, Fail(op, "the handle was exported by this process, and CUDA opens it only in another; use Clone")
	}
	raw, err := c.Calls.IpcOpenEventHandle(h)
	if err != nil {
		return nil, Fail(op, "the handle must be of a live event in another process: "+err.Error(), err)
	}
	ev := newEventState(c, ctx, raw, true)
	c.registry.own(ev.handle)
	ev.flags, ev.foreign = cuda.EventInterprocess|cuda.EventDisableTiming, true
	return ev.newHolder(), nil
}
