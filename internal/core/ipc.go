package core

import (
	"sync"

	"github.com/cuevent/cuevent/internal/cuda"
)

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
	if !ev.Foreign() && ev.Flags&cuda.EventInterprocess == 0 {
		return IPCHandle{}, Fail(op, "the event was made without the Interprocess flag")
	}
	h, err := c.Calls.IpcGetEventHandle(ev.raw)
	if err != nil {
		return IPCHandle{}, err
	}
	ev.Export(func() func() {
		countExport(c.registry, h, +1)
		return func() { countExport(c.registry, h, -1) }
	})
	return h, nil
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
	if countExport(c.registry, h, 0) > 0 {
		return nil, Fail(op, "the handle was exported by this process, and CUDA opens it only in another; use Clone")
	}
	raw, err := c.Calls.IpcOpenEventHandle(h)
	if err != nil {
		return nil, Fail(op, "the handle must be of a live event in another process: "+err.Error(), err)
	}
	_ = c.AdoptEvent(op, raw) // a new handle has no other owner
	return NewEventState(ctx, Adopted, raw, cuda.EventInterprocess|cuda.EventDisableTiming).NewHolder(), nil
}

// exports counts the live wrappers of each event that this process has exported.
var exports = struct {
	sync.Mutex
	count map[export]int
}{count: map[export]int{}}

// An export is an IPC handle in one driver. Each simulated GPU stands for a process.
type export struct {
	driver *Registry
	handle IPCHandle
}

// countExport changes and returns one of the counts.
func countExport(d *Registry, h IPCHandle, change int) int {
	exports.Lock()
	defer exports.Unlock()
	key := export{d, h}
	n := exports.count[key] + change
	if exports.count[key] = n; n == 0 {
		delete(exports.count, key)
	}
	return n
}
