package core

import (
	"sync"
	"sync/atomic"
)

// A borrowed context becomes an orphan if fences are still pending, or graphs still hold it, when
// its last user goes. Its owner may now destroy it at any moment, so we call the driver only while
// someone asks about one of those fences. Destroying anything can stall beyond that, so it is
// postponed until the context is next wrapped, which proves that it still exists.
type orphan struct {
	is atomic.Bool

	mu        sync.Mutex                // guards postponed
	postponed []func(ReleaseMode) error // at most one for each of the fences and graphs
}

// postpone keeps a release for later and reports true, if the context is an orphan.
func (o *orphan) postpone(release func(ReleaseMode) error) bool {
	if !o.is.Load() {
		return false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.postponed = append(o.postponed, release)
	return true
}

func (c *ContextState) becomeOrphan() {
	c.orphan.is.Store(true)
	c.Poller.Drain() // it may be polling for a wait that has ended
	if c.id == 0 {
		return // it could not be told from a later context at the same address
	}
	c.registry.mu.Lock()
	defer c.registry.mu.Unlock()
	c.registry.orphans[c.raw] = append(c.registry.orphans[c.raw], c)
}

// succeed links a new state to the last one of its context, which has no users but has not ended.
// The last Close of c waits for whatever that is still destroying. Its late slots pass to c, since
// freeing memory waits for the device, and would stall every record behind a gate of c's.
func (c *ContextState) succeed(last *ContextState) {
	if c.id != 0 || !last.borrowed() { // otherwise it may be another context at the same address
		last.takeSlots(true, func(slot any, value slotValue) { c.slots.Store(slot, value) })
	}
	if last.users.Load() != 0 || last.chores.Load() != 0 {
		c.Background(&c.Reaper, last.awaitEnd)
	}
}

// adoptOrphans finishes what was postponed by earlier states of the same context. The caller
// must be a user.
func (c *ContextState) adoptOrphans(orphans []*ContextState) {
	for _, o := range orphans {
		if o.id == c.id {
			c.Background(&c.Reaper, o.resume)
		}
	}
}

func (c *ContextState) resume() {
	c.fences.settle()
	c.orphan.mu.Lock()
	releases := c.orphan.postponed
	c.orphan.postponed = nil
	c.orphan.mu.Unlock()
	for _, release := range releases {
		c.LogFailure(release(Now))
	}
	if c.refs.Load() > 0 {
		c.becomeOrphan()
	}
}

// outlastPoll ends a user's call on a fence. In an orphan, no poll made for it may come later.
func (c *ContextState) outlastPoll() {
	if c.orphan.is.Load() {
		c.Poller.Drain()
	}
}
