package core

import (
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/cuevent/cuevent/internal/conn"
	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/life"
)

// A resource is a raw handle, and what is to become of it. It is kept apart from the wrapper, so that
// it is still there when the garbage collector has taken that.
type resource struct {
	c *ContextState
	handleID
	role    Role
	exposed atomic.Bool // the raw handle has been handed out, so a graph or code that we do not know may be using it

	inGraph       atomic.Bool // it is an event that a Graph has used: see graphevents.go
	rawAfterClose atomic.Bool // noteRawAfterClose has logged it

	// unwrapped, unless it is nil, is called when the last wrapper has gone. If it reports true, a pool
	// has kept the resource for its next holder, and nothing more is done.
	unwrapped func(ending) (kept bool)

	mu         sync.Mutex                // keeps a Clone and a Detach from both succeeding
	clones     atomic.Int32              // the wrappers beyond the first, each of which has a reference of its own
	spareGuard *life.DropGuard[resource] // the guard, while there is no wrapper; making one for each holder would be slow
	graphUse   graphUse
}

// A handleID is a raw handle with its kind, since handles of two kinds can have the same value.
type handleID struct {
	kind *handleKind
	raw  uintptr
}

// A handleKind is one of the things that have wrappers.
type handleKind struct {
	name    string
	destroy func(*conn.Conn, uintptr) error // nil if the wrapper has nothing of its own to destroy
}

var (
	contextKind = &handleKind{name: "context"} // the raw context is released when its ContextState ends
	poolKind    = &handleKind{name: "pool"}
	streamKind  = &handleKind{"stream", (*conn.Conn).StreamDestroy}
	eventKind   = &handleKind{"event", (*conn.Conn).EventDestroy}
	graphKind   = &handleKind{"graph", (*conn.Conn).GraphExecDestroy}
)

// A Role says where a wrapper's raw handle came from, and so what becomes of it in the end.
type Role uint8

// The roles. Only events have the last two.
const (
	Borrowed Role = iota // someone else's, and left to them
	Created              // by us; destroyed
	Adopted              // from someone else; destroyed
	Imported             // from another process; destroyed
	Pooled               // created by us; returned to its pool
)

// An ending is how the last wrapper of a resource has gone.
type ending uint8

const (
	closed   ending = iota
	dropped         // without being closed
	leaked          // dropped after its raw handle was exposed, so it must not be destroyed
	detached        // the raw handle has been given away
)

// init makes res stand for a raw handle, and adds the OpenRef for its first wrapper. Only adopting can
// fail. The caller must be using c.
func (res *resource) init(op string, c *ContextState, id handleID, role Role) error {
	switch role {
	case Borrowed:
	case Adopted:
		if err := c.adopt(op, id); err != nil {
			return err
		}
	default:
		c.own(id)
	}
	res.c, res.handleID, res.role = c, id, role
	c.AddRef(OpenRef)
	return nil
}

// expose hands the raw handle out.
func (res *resource) expose() uintptr {
	if !res.exposed.Load() { // the store costs far more than the load
		res.exposed.Store(true)
	}
	return res.raw
}

// noteRawAfterClose is for a Raw that gives 0 because its wrapper is closed. CUDA refuses any other
// handle that is 0, but takes a stream's as the default stream, so that would pass unnoticed.
func (res *resource) noteRawAfterClose() {
	if res.kind == streamKind && !cuda.IsDefaultStream(res.raw) && res.rawAfterClose.CompareAndSwap(false, true) {
		slog.Error("cuevent: Stream.Raw: the stream is closed, so work that is queued on this handle goes to the default stream",
			"handle", fmt.Sprintf("%#x", res.raw))
	}
}

// removeWrapper counts one wrapper less, and reports whether that was the last.
func (res *resource) removeWrapper() (last bool) {
	for {
		n := res.clones.Load()
		if n == 0 || res.clones.CompareAndSwap(n, n-1) {
			return n == 0
		}
	}
}

// collect is the runtime's cleanup for a resource whose open wrappers have all been dropped.
func (res *resource) collect() {
	res.c.Collect(func() error {
		for range res.clones.Swap(0) {
			_ = res.c.DropRef(OpenRef, Now) // not the last, since the first wrapper's is left
		}
		if res.role != Borrowed && res.exposed.Load() {
			return res.release(OpenRef, Now, leaked)
		}
		return res.release(OpenRef, Now, dropped)
	})
}

// release is called when the last wrapper has gone, with the kind of that wrapper's reference.
func (res *resource) release(ref Ref, mode ReleaseMode, how ending) error {
	c := res.c
	if res.inGraph.Load() && res.leaveToGraphs(how) {
		return c.DropRef(ref, mode)
	}
	if kept := res.unwrapped != nil && res.unwrapped(how); kept {
		if ref != OpenRef { // an idle event keeps its reference for its next holder
			c.ChangeRef(ref, OpenRef)
		}
		return nil
	}
	return res.end(ref, mode, how)
}

// end destroys the raw handle if that is ours to do, and drops the resource's last reference.
func (res *resource) end(ref Ref, mode ReleaseMode, how ending) error {
	c := res.c
	if res.spareGuard != nil {
		res.spareGuard.Stop()
	}
	switch {
	case how == leaked:
		c.disown(res.handleID) // whoever has the raw handle may adopt it again
		slog.Warn("cuevent: leaked a "+res.kind.name+" that was dropped without Close, because its handle may still be in use",
			"handle", fmt.Sprintf("%#x", res.raw))
		return nil // its reference stays, since the handle needs its context
	case how == detached:
		c.disown(res.handleID)
	case res.role != Borrowed && res.kind.destroy != nil:
		return c.DropRefAfter(ref, mode, func() error { return c.destroy(res.handleID) })
	}
	return c.DropRef(ref, mode)
}
