package core

import (
	"context"

	"github.com/cuevent/cuevent/internal/life"
	"github.com/cuevent/cuevent/internal/poll"
)

// Query reports whether the last recording is complete.
func (e *Event) Query() (bool, error) { return e.query("Event.Query") }

func (e *Event) query(op string) (bool, error) {
	if !e.Enter() {
		return false, e.Unusable(op)
	}
	defer e.Exit()
	ev, c := e.ev, e.ev.c
	if ev.History() == Stale {
		err := c.Calls.Fault()
		return err == nil, err
	}
	return c.Calls.EventQuery(ev.raw)
}

// Synchronize blocks in the driver until the last recording is complete.
func (e *Event) Synchronize() error {
	if !e.Enter() {
		return e.Unusable("Event.Synchronize")
	}
	defer e.Exit()
	ev, c := e.ev, e.ev.c
	if ev.History() == Stale {
		return c.Calls.Fault()
	}
	return c.Calls.EventSynchronize(ev.raw)
}

const eventWaitOp = "Event.Wait"

// An eventWait is one call of Wait. It is a call on the event only during each
// query, so it does not delay Close.
type eventWait struct {
	e          *Event
	rerecorded life.Firing
	err        error
}

// Wait parks until the recording in effect at the call is complete.
func (e *Event) Wait(ctx context.Context) error {
	if ctx == nil {
		return NilContext(eventWaitOp)
	}
	if !e.Enter() {
		return e.Unusable(eventWaitOp)
	}
	ev := e.ev
	w := eventWait{e: e, rerecorded: ev.Recording.Changed.Next()}
	var place poll.Place
	if !ev.OthersMayRecord() {
		place = poll.Place(ev.Recording.Place.Load())
	}
	e.Exit()
	if ev.c.Poller.Spin(ctx, w.finished) {
		return w.err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return w.park(ctx, place)
}

func (w *eventWait) finished() bool {
	var complete bool
	complete, w.err = w.e.query(eventWaitOp)
	if w.e.ev.Recording.Changed.FiredSince(w.rerecorded) && w.err == nil {
		w.err = w.interruption()
	}
	return complete || w.err != nil
}

// interruption is the result of a wait that Close or Record has ended. Close
// comes first, since the event's next holder may be the one who recorded it.
func (w *eventWait) interruption() error {
	if w.e.life.Closed() {
		return w.e.Unusable(eventWaitOp)
	}
	return Fail(eventWaitOp, "the event was recorded again during the wait", ErrRerecorded)
}

type parkedWait struct {
	eventWait
	watch poll.Watch
	done  chan struct{} // closed once err is final
}

func (p *parkedWait) Poll() bool {
	if !p.finished() {
		return false
	}
	close(p.done)
	return true
}

func (w eventWait) park(ctx context.Context, place poll.Place) error {
	p := &parkedWait{eventWait: w, done: make(chan struct{})}
	p.watch = poll.Watch{Source: p, Place: place}
	poller := &w.e.ev.c.Poller
	poller.Add(&p.watch)
	var err error
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		err = ctx.Err()
	case <-w.e.life.Done():
		err = w.interruption()
	case <-w.rerecorded:
		err = w.interruption()
	}
	poller.Remove(&p.watch)
	return err
}
