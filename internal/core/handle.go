package core

import (
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/cuevent/cuevent/internal/errs"
	"github.com/cuevent/cuevent/internal/life"
)

// A handle is not itself CUDA's handle, but the part of every wrapper that decides when that is released: after the wrapper
// is closed or dropped, and after the last call on it has exited. Each wrapper embeds one.
//
// An open handle has an OpenRef to its context. That becomes a ClosingRef when the handle is closed,
// and is dropped when it is released. The zero value refuses every call.
type handle struct {
	life life.Life
	res  *resource // nil in a zero value
	// guard finds out if the program drops the wrapper, and all its clones, without closing them. Only
	// those wrappers refer to it, and each only until it is released.
	guard *life.DropGuard[resource]
	// first is nil, unless this is a clone that has yet to be released. It then points to the life of the
	// resource's first wrapper, where all the wrappers keep the counts that they share.
	first atomic.Pointer[life.Life]
}

// noHandle stands in for the handle of a nil wrapper.
var noHandle handle

// opened reports whether h was ever open, which a nil or zero wrapper was not.
func (h *handle) opened() bool { return h.res != nil }

// open makes h the first wrapper of res, which has an OpenRef for it.
func (h *handle) open(res *resource) {
	h.res, h.guard, res.spareGuard = res, res.spareGuard, nil
	if h.guard == nil {
		h.guard = life.NewDropGuard((*resource).collect)
		h.guard.Guard(res)
	}
}

// openClone makes h one more wrapper of the same resource as original, which has been entered. It
// reports false if that has been closed since.
func (h *handle) openClone(original *handle) bool {
	res := original.res
	res.mu.Lock()
	defer res.mu.Unlock()
	if original.life.Closed() {
		return false
	}
	res.c.AddRef(OpenRef)
	res.clones.Add(1)
	h.res, h.guard = res, original.guard
	h.first.Store(original.sharedCounts())
	return true
}

// sharedCounts returns the Life whose spare bits h shares with its clones. Once h is released it may be any.
func (h *handle) sharedCounts() *life.Life {
	if first := h.first.Load(); first != nil {
		return first
	}
	return &h.life
}

// enter begins a call and reports true, unless h is closed or zero. The raw handle stays valid until exit.
func (h *handle) enter() bool { return h.res != nil && h.life.Enter() }

// exit ends a call. If h was closed during that call, and no other is in flight, it releases h.
func (h *handle) exit() {
	if h.life.Exit() {
		h.releaseLater()
	}
}

// releaseLater is for the last call to exit from a closed handle, which must not stall and has nobody to give an error to.
func (h *handle) releaseLater() { _ = h.release(ClosingRef, Later, closed) }

// unusable returns the error for a call that enter has refused.
func (h *handle) unusable(op string, kind *handleKind) error {
	return errs.Unusable(op, kind.name, h.opened())
}

// close is a wrapper's Close. It releases h, unless calls are in flight, which leaves that to the last
// of them. For a borrowed handle it waits for those calls instead, since the owner may destroy it next.
func (h *handle) close(op string, kind *handleKind) (err error) {
	if !h.opened() {
		return h.unusable(op, kind)
	}
	c, role := h.res.c, h.res.role
	var release bool
	switch {
	case role == Pooled && h.life.CloseIfIdle(): // the usual end of a pooled event, which takes no shared lock
		err = h.release(OpenRef, Now, closed)
		c.awaitEnd()
		return err
	case role == Borrowed:
		release = c.CloseRef(h.life.CloseToDrain)
		h.life.Drain()
	default:
		c.CloseRef(func() (first bool) {
			first, release = h.life.CloseOnce()
			return first
		})
	}
	if release {
		err = h.release(ClosingRef, Now, closed)
	}
	if release || c.borrowed() { // in a borrowed context, even a repeated Close tells the owner that it is free
		c.awaitEnd()
	}
	return err
}

// detach is a wrapper's Detach: it closes h, waits for its calls, and gives the raw handle away.
func (h *handle) detach(op string, kind *handleKind) (uintptr, error) {
	if !h.opened() || h.life.Closed() {
		return 0, h.unusable(op, kind)
	}
	c := h.res.c
	if err := c.Conn.CheckReset(); err != nil {
		return 0, err
	}
	if h.res.clones.Load() != 0 {
		c.Poller.Drain() // a clone that was closed during a poll counts until that ends
	}
	if err := h.closeToDetach(op, kind); err != nil {
		return 0, err
	}
	h.life.Drain()
	c.logFailure(h.release(ClosingRef, Now, detached)) // the caller must get its handle regardless
	c.awaitEnd()
	return h.res.raw, nil
}

func (h *handle) closeToDetach(op string, kind *handleKind) error {
	res := h.res
	res.mu.Lock()
	defer res.mu.Unlock()
	switch {
	case h.life.Closed():
		return h.unusable(op, kind)
	case res.role == Borrowed:
		return errs.New(op, "the "+kind.name+" is borrowed, so there is no ownership to give away")
	case res.role == Pooled:
		return errs.New(op, "the "+kind.name+" belongs to a pool")
	case res.clones.Load() != 0:
		return errs.New(op, "the "+kind.name+" is cloned, and another holder is still open")
	}
	if first := res.c.CloseRef(h.life.CloseToDrain); !first {
		return h.unusable(op, kind)
	}
	return nil
}

// release is called once, when h is closed and has no call in flight. It drops h's reference, which is
// of the given kind. If h was the last wrapper of its resource, it releases that too.
func (h *handle) release(ref Ref, mode ReleaseMode, how ending) error {
	res, guard := h.res, h.guard
	// A closed wrapper that the program keeps must not lead to the guard, or it would hide a dropped one.
	h.guard = nil
	if h.first.Load() != nil {
		h.first.Store(nil)
	}
	if last := res.removeWrapper(); !last {
		runtime.KeepAlive(guard) // or it might be found dropped while this wrapper still counted
		return res.c.DropRef(ref, mode)
	}
	res.spareGuard = guard
	return res.release(ref, mode, how)
}

// expose is a wrapper's Raw. It gives 0 unless h is open.
func (h *handle) expose() uintptr {
	if !h.enter() {
		if h.opened() {
			h.res.noteRawAfterClose()
		}
		return 0
	}
	defer h.exit()
	return h.res.expose()
}

// owned reports whether h was made as an owner.
func (h *handle) owned() bool { return h.opened() && h.res.role != Borrowed }

// describe is a wrapper's String. Unless label is empty, it goes before the raw handle.
func (h *handle) describe(typeName, label string) string {
	if !h.opened() {
		return typeName + "(nil)"
	}
	what, state := "pooled", "owned" // a pooled event's raw handle may change, or be another holder's by now
	if h.res.role != Pooled {
		what = fmt.Sprintf("%s%#x", label, h.res.raw)
	}
	if h.life.Closed() {
		state = "closed"
	} else if !h.owned() {
		state = "borrowed"
	}
	return fmt.Sprintf("%s(%s, device %d, %s)", typeName, what, h.res.c.Device.Ordinal, state)
}
