package core

import (
	"fmt"
	"runtime"

	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/life"
)

// A Pool hands a stock's events to users.
type Pool struct {
	life    life.Life // counts only the calls that create an event
	c       *ContextState
	events  *Recycler[*EventState]
	cleanup runtime.Cleanup
}

// PoolStats has the fields of pool.Stats.
type PoolStats struct {
	Idle, InUse                 int
	Created, Destroyed, Dropped int64
}

// NewPool returns a pool with prefill idle events.
func (ctx *Context) NewPool(flags uint32, maxIdle, prefill int) (*Pool, error) {
	const op = "pool.New"
	c, err := ctx.Enter(op)
	if err != nil {
		return nil, err
	}
	defer ctx.Exit()
	switch {
	case flags&cuda.EventInterprocess != 0:
		return nil, Fail(op, "interprocess events cannot be pooled, since another process may still use one")
	case flags&^(cuda.EventBlockingSync|cuda.EventDisableTiming) != 0:
		return nil, Fail(op, fmt.Sprintf("unknown event flags %#x", flags))
	case maxIdle < 0:
		return nil, Fail(op, fmt.Sprintf("MaxIdle is %d, and must not be negative", maxIdle))
	}
	c.AddUser()
	events := NewRecycler(c, maxIdle, func() (*EventState, error) {
		raw, err := c.CreateEvent(flags)
		if err != nil {
			return nil, err
		}
		return NewEventState(ctx, Pooled, raw, flags), nil
	}, (*EventState).Destroy)
	p := &Pool{c: c, events: events}
	p.cleanup = runtime.AddCleanup(p, func(c *ContextState) {
		c.Collect(func(mode ReleaseMode) error { return Join(events.Close(mode), c.RemoveUser(mode)) })
	}, c)
	if err := p.events.Fill(op, prefill); err != nil {
		return nil, Join(err, p.Close())
	}
	return p, nil
}

func (p *Pool) opened() bool { return p != nil && p.events != nil }

// Acquire returns an idle or a new event.
func (p *Pool) Acquire() (*Event, error) {
	if p.opened() && !p.life.Closed() {
		if loan := p.events.Idle(); loan != nil {
			return NewPooledHolder(loan), nil
		}
	}
	if !p.opened() || !p.life.Enter() {
		return nil, Unusable("Pool.Acquire", "pool", p.opened())
	}
	defer p.exit()
	loan, err := p.events.Create()
	if err != nil {
		return nil, err
	}
	return NewPooledHolder(loan), nil
}

func (p *Pool) exit() {
	if p.life.Exit() {
		_ = p.c.RemoveUser(Later) // the reaper logs any failure
	}
}

// Stats returns the counts.
func (p *Pool) Stats() PoolStats {
	if !p.opened() {
		return PoolStats{}
	}
	var s PoolStats
	s.Idle, s.Created, s.Destroyed, s.Dropped = p.events.Counts()
	s.InUse = max(int(s.Created-s.Destroyed)-s.Idle, 0)
	return s
}

// Close destroys the idle events. The others are destroyed as they come back.
func (p *Pool) Close() error {
	if !p.opened() {
		return Unusable("Pool.Close", "pool", false)
	}
	p.cleanup.Stop()
	last := p.life.Close()
	err := p.events.Close(NowAndWait)
	if last {
		err = Join(err, p.c.RemoveUser(NowAndWait))
	}
	return err
}
