package stress

import (
	"cmp"
	"errors"
	"runtime"
	"slices"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/pool"
)

// The steps of a program that make, pass on and end handles.

func (p *program) OpenContext(t *rapid.T) {
	open := func(number int, c *driver.Context, err error) {
		require.NoError(t, err)
		p.contexts = append(p.contexts, &contextModel{Context: c, number: number})
	}
	choose(t, func() {
		c, err := p.driver.BorrowContext(p.hostContext)
		open(host, c, err)
	}, func() {
		ordinal := rapid.IntRange(0, 1).Draw(t, "device")
		c, err := p.driver.Primary(ordinal)
		open(ordinal, c, err)
	}, func() {
		p.lastContext++
		c, err := p.driver.NewContext(0)
		open(p.lastContext, c, err)
	})
}

// spare returns a handle of the host's that has no wrapper.
func spare(handles *[]*handleModel, create func() uintptr) *handleModel {
	if i := slices.IndexFunc(*handles, func(h *handleModel) bool { return h.holders == 0 }); i >= 0 {
		return (*handles)[i]
	}
	h := &handleModel{context: host, raw: create()}
	*handles = append(*handles, h)
	return h
}

// lend notes the first wrapper of a spare handle.
func lend(handles *[]*handleModel, h *handleModel, adopted bool) {
	if h.holders, h.owned, h.exposed = 1, adopted, false; adopted {
		remove(handles, h)
	}
}

func (p *program) NewStream(t *rapid.T) {
	c := p.context(t)
	if s, err := c.NewStream(); expect(t, closedIf(c.closed), err) {
		p.streams = append(p.streams, &streamModel{Stream: s, handleModel: &handleModel{context: c.number, holders: 1, owned: true}})
	}
}

func (p *program) WrapStream(t *rapid.T) {
	c := p.hostWrapper(t)
	wrap := func(adopt bool, f func(driver.RawStream) (*driver.Stream, error)) {
		h := spare(&p.hostStreams, func() uintptr {
			raw, _ := p.api.StreamCreate(p.hostContext, cuda.StreamNonBlocking, 0)
			return uintptr(raw)
		})
		if s, err := f(driver.RawStream(h.raw)); expect(t, closedIf(c.closed), err) {
			lend(&p.hostStreams, h, adopt)
			p.streams = append(p.streams, &streamModel{Stream: s, handleModel: h})
		}
	}
	choose(t, func() { wrap(false, c.BorrowStream) }, func() { wrap(true, c.StreamFromRaw) }, func() {
		p.streams = append(p.streams, &streamModel{Stream: c.DefaultStream(), handleModel: &p.defaultStream, parent: c})
	})
}

func (p *program) addEvent(e *event.Event, h *handleModel) {
	p.events = append(p.events, &eventModel{Event: e, handleModel: h})
}

func (p *program) NewEvent(t *rapid.T) {
	c := p.context(t)
	if e, err := event.New(c.Context); expect(t, closedIf(c.closed), err) {
		p.addEvent(e, &handleModel{context: c.number, holders: 1, owned: true})
	}
}

func (p *program) WrapEvent(t *rapid.T) {
	c := p.hostWrapper(t)
	wrap := func(adopt bool, f func(*driver.Context, driver.RawEvent) (*event.Event, error)) {
		h := spare(&p.hostEvents, func() uintptr {
			raw, _ := p.api.EventCreate(p.hostContext, 0)
			return uintptr(raw)
		})
		if e, err := f(c.Context, driver.RawEvent(h.raw)); expect(t, closedIf(c.closed), err) {
			lend(&p.hostEvents, h, adopt)
			p.addEvent(e, h)
		}
	}
	choose(t, func() { wrap(false, event.BorrowRaw) }, func() { wrap(true, event.FromRaw) })
}

func (p *program) Acquire(t *rapid.T) {
	if !slices.ContainsFunc(p.pools, func(l *poolModel) bool { return !l.closed }) {
		c := p.context(t)
		if l, err := pool.New(c.Context, pool.MaxIdle(evenly(0, 1, 2, 8).Draw(t, "MaxIdle"))); expect(t, closedIf(c.closed), err) {
			p.pools = append(p.pools, &poolModel{Pool: l, context: c.number})
		}
	}
	p.acquire(t, pick(t, p.pools))
}

func (p *program) acquire(t *rapid.T, l *poolModel) {
	if e, err := l.Acquire(); expect(t, closedIf(l.closed), err) {
		p.addEvent(e, &handleModel{context: l.context, holders: 1, owned: true, pooled: true})
	}
}

// Recycle aims at an event that its last holder left recorded.
func (p *program) Recycle(t *rapid.T) {
	e := pick(t, those(p.events, func(e *eventModel) bool { return e.pooled && !e.closed && e.recordings > 0 }))
	l := prefer(t, p.pools, func(l *poolModel) bool { return !l.closed })
	e.close(t)
	p.acquire(t, l)
}

func (p *program) Clone(t *rapid.T) {
	e := p.event(t)
	if clone, err := e.Clone(); expect(t, closedIf(e.closed), err) {
		e.holders++
		p.addEvent(clone, e.handleModel)
	}
}

// Expose asks the driver itself about an event, and tries to give it a second owner.
func (p *program) Expose(t *rapid.T) {
	c, e := p.context(t), p.event(t)
	if e.dropped {
		t.SkipNow() // see Drop
	}
	raw := e.Raw()
	if e.closed {
		require.Zero(t, raw)
		return
	}
	e.exposed = true
	expect(t, e.at.verdict(), p.api.EventQuery(0, raw).Err())
	if e.owned && !c.closed {
		_, err := event.FromRaw(c.Context, raw)
		require.ErrorContains(t, err, "already has an owner")
	}
}

// Detach gives a handle to the host, so it is only for the host's context.
func (p *program) Detach(t *rapid.T) {
	detach := func(h *handleModel, closed *bool, to *[]*handleModel, f func() (uintptr, error)) {
		if h.context != host {
			t.SkipNow()
		}
		switch raw, err := f(); {
		case *closed:
			expect(t, driver.ErrClosed, err)
		case !h.owned || h.pooled || h.holders > 1:
			require.Error(t, err)
			require.False(t, errors.Is(err, driver.ErrClosed))
		default:
			require.NoError(t, err)
			require.Equal(t, cmp.Or(h.raw, raw), raw)
			*closed, h.raw, h.holders, *to = true, raw, 0, append(*to, h)
		}
	}
	choose(t, func() {
		e := p.event(t)
		detach(e.handleModel, &e.closed, &p.hostEvents, func() (uintptr, error) {
			raw, err := e.Detach()
			return uintptr(raw), err
		})
	}, func() {
		s := p.stream(t)
		detach(s.handleModel, &s.closed, &p.hostStreams, func() (uintptr, error) {
			raw, err := s.Detach()
			return uintptr(raw), err
		})
	})
}

func (h *handleModel) letGo(closed *bool) {
	if !*closed {
		*closed = true
		h.holders--
	}
}

func (e *eventModel) close(t *rapid.T) {
	require.NoError(t, e.Close())
	e.letGo(&e.closed)
}

func (p *program) CloseEvent(t *rapid.T) { p.event(t).close(t) }

func (p *program) CloseOther(t *rapid.T) {
	choose(t, func() {
		s := p.stream(t)
		require.NoError(t, s.Close())
		s.letGo(&s.closed)
	}, func() {
		f := pick(t, p.fences)
		require.NoError(t, f.Close())
		if f.verdict() != nil || f.Err() != nil { // a reached fence may not have been seen so
			f.err = driver.ErrClosed
		}
	}, func() {
		c := p.context(t)
		require.NoError(t, c.Close())
		c.closed = true
	}, func() {
		l := pick(t, p.pools)
		require.NoError(t, l.Close())
		l.closed = true
	})
}

// Drop leaves a wrapper to the garbage collector, while the program goes on.
func (p *program) Drop(t *rapid.T) {
	choose(t,
		func() {
			e := p.event(t)
			if e.owned && !e.closed && e.exposed {
				t.SkipNow() // that is a leak by design
			}
			e.dropped = e.dropped || !e.closed
			remove(&p.events, e)
		},
		func() { remove(&p.streams, p.stream(t)) },
		func() { remove(&p.contexts, p.context(t)) },
		func() { remove(&p.pools, pick(t, p.pools)) },
		func() { remove(&p.fences, pick(t, p.fences)) },
		func() { remove(&p.spans, pick(t, p.spans)) },
	)
	runtime.GC()
}
