package core

import (
	"sync/atomic"

	"github.com/cuevent/cuevent/internal/conn"
	"github.com/cuevent/cuevent/internal/errs"
)

// An EventPool is a wrapper of a Supply of events for users. Each of its events keeps its OpenRef while it
// is idle, so that acquiring and closing one touches nothing that all goroutines share.
type EventPool struct {
	handle // only the calls that create an event enter it
	state  *poolState
}

// A poolState is the part of an EventPool that its events refer to. Keeping them apart lets the
// garbage collector find a pool that was dropped.
type poolState struct {
	events                      *Supply[EventState]
	created, destroyed, dropped atomic.Int64
}

// NewEventPool returns a pool that keeps at most maxIdle events. The caller must be using ctx's context.
func NewEventPool(ctx *Context, flags uint32, maxIdle int) *EventPool {
	c, state := ctx.res.c, new(poolState)
	create := func() (*EventState, error) {
		ev, err := newEventState("", ctx, Pooled, flags, func(driver *conn.Conn) (uintptr, error) { return driver.EventCreate(flags) })
		if err != nil {
			return nil, err
		}
		ev.unwrapped = func(how ending) bool { return state.takeBack(ev, how) }
		state.created.Add(1)
		return ev, nil
	}
	destroy := func(ev *EventState, mode ReleaseMode) error {
		state.destroyed.Add(1)
		return ev.end(OpenRef, mode, closed)
	}
	state.events = newSupply(maxIdle, create, destroy)

	c.AddRef(OpenRef)
	p := &EventPool{state: state}
	p.open(&resource{c: c, handleID: handleID{kind: poolKind}, role: Created, unwrapped: func(how ending) bool {
		if how == dropped { // otherwise Close has done it
			c.logFailure(state.events.Close())
		}
		return false
	}})
	return p
}

// takeBack is for an event whose last holder has gone. It reports whether the event is now idle, and otherwise that will be destroyed or leaked.
func (state *poolState) takeBack(ev *EventState, how ending) (kept bool) {
	switch how {
	case leaked:
		return false
	case dropped:
		state.dropped.Add(1)
	}
	ev.forgetHolder()
	kept = state.events.idle.Put(ev)
	if !kept {
		state.destroyed.Add(1)
	}
	return kept
}

func (p *EventPool) base() *handle {
	if p == nil {
		return &noHandle
	}
	return &p.handle
}

// Fill creates events until n are idle. It is for a pool that nobody else has yet.
func (p *EventPool) Fill(n int) error { return p.state.events.Fill(n) }

// Acquire returns an idle event, or creates one.
func (p *EventPool) Acquire() (*Event, error) {
	if p.base().opened() && !p.life.Closed() && !p.res.c.Conn.WasReset() {
		if ev := p.state.events.idle.Get(); ev != nil {
			return ev.newHolder(), nil
		}
	}
	if !p.base().enter() {
		return nil, p.base().unusable("Pool.Acquire", poolKind)
	}
	defer p.exit()
	ev, err := p.state.events.create()
	if err != nil {
		return nil, err
	}
	return ev.newHolder(), nil
}

// Counts returns how many events are idle, and the totals so far. They are zero for a nil or zero p.
func (p *EventPool) Counts() (idle int, created, destroyed, dropped int64) {
	if !p.base().opened() {
		return 0, 0, 0, 0
	}
	state := p.state
	destroyed, dropped = state.destroyed.Load(), state.dropped.Load()
	return state.events.idle.Len(), state.created.Load(), destroyed, dropped
}

// Close destroys the idle events, and closes p.
func (p *EventPool) Close() (err error) {
	if p.base().opened() {
		err = p.state.events.Close()
	}
	return errs.Join(err, p.base().close("Pool.Close", poolKind))
}
