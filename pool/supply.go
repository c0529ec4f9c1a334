package pool

import (
	"sync/atomic"

	"github.com/cuevent/cuevent/internal/core"
)

// A supply is the part of a Pool that its events refer to. Keeping them apart lets the
// garbage collector find a Pool that was dropped.
type supply struct {
	c                           *core.ContextState
	events                      *core.Recycler[core.EventState]
	created, destroyed, dropped atomic.Int64
}

func newSupply(ctx *core.Context, c *core.ContextState, flags uint32, maxIdle int) *supply {
	c.AddUser()
	s := &supply{c: c}
	recycle := func(ev *core.EventState, mode core.ReleaseMode, dropped bool) error {
		if dropped {
			s.dropped.Add(1)
		}
		return s.events.Put(ev, mode)
	}
	create := func() (*core.EventState, error) {
		ev, err := core.NewEventState("", ctx, core.Pooled, flags, func() (uintptr, error) { return c.Calls.EventCreate(flags) })
		if err == nil {
			ev.Recycle = recycle
			s.created.Add(1)
		}
		return ev, err
	}
	destroy := func(ev *core.EventState, mode core.ReleaseMode) error {
		s.destroyed.Add(1)
		return ev.Destroy(mode)
	}
	s.events = core.NewRecycler(c, maxIdle, create, destroy)
	return s
}

func (s *supply) collect() {
	s.c.Collect(func(mode core.ReleaseMode) error { return core.Join(s.events.Close(mode), s.c.RemoveUser(mode)) })
}
