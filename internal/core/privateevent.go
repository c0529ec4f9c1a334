package core

import "sync/atomic"

// A PrivateEvent is a raw event that cuevent uses for a fence, a span, a WaitStream, a bell or an
// anchor. It has an EventRef, so the raw context is not released until it has been destroyed.
type PrivateEvent struct {
	Raw uintptr

	c      *ContextState
	supply *EventSupply // where GiveBack puts it, or nil
	shared atomic.Bool  // two users have it, so the first GiveBack leaves it to the other
}

// An EventSupply is a Supply of private events that all have the same flags.
type EventSupply = Supply[PrivateEvent]

// NewEventSupply returns a supply that keeps at most limit idle events. It must be closed as the context ends.
func (c *ContextState) NewEventSupply(flags uint32, limit int) (supply *EventSupply) {
	create := func() (*PrivateEvent, error) {
		e, err := c.NewPrivateEvent(flags)
		if err == nil {
			e.supply = supply
		}
		return e, err
	}
	supply = newSupply(limit, create, (*PrivateEvent).Destroy)
	return supply
}

// NewPrivateEvent creates an event that belongs to no supply. It can stall, and the caller must be using the context.
func (c *ContextState) NewPrivateEvent(flags uint32) (*PrivateEvent, error) {
	c.creating.Take()
	defer c.creating.End()
	raw, err := c.Conn.EventCreate(flags)
	if err != nil {
		return nil, err
	}
	c.own(handleID{eventKind, raw})
	c.AddRef(EventRef)
	if c.Races != nil {
		c.Races.IgnoreQueries(raw)
	}
	return &PrivateEvent{Raw: raw, c: c}, nil
}

// Share gives e a second user, after which it goes back to its supply at the second GiveBack.
func (e *PrivateEvent) Share() { e.shared.Store(true) }

// GiveBack returns e to the supply that it came from. It never stalls, and does nothing if e is nil.
func (e *PrivateEvent) GiveBack() {
	if e == nil {
		return
	}
	if leftToOther := e.shared.Load() && e.shared.CompareAndSwap(true, false); !leftToOther {
		_ = e.supply.put(e, Later)
	}
}

// Destroy destroys e.
func (e *PrivateEvent) Destroy(mode ReleaseMode) error {
	return e.c.DropRefAfter(EventRef, mode, e.destroyRaw)
}

func (e *PrivateEvent) destroyRaw() error { return e.c.destroy(handleID{eventKind, e.Raw}) }
