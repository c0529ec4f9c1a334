package core

import (
	"errors"
	"math"
	"time"

	"github.com/cuevent/cuevent/internal/cuda"
)

// Record records e on s.
func (e *Event) Record(s *Stream, flags uint32) error {
	const op = "Event.Record"
	if !e.enter() {
		return e.unusable(op)
	}
	defer e.exit()
	if !s.enter() {
		return s.unusable(op)
	}
	defer s.exit()
	ev, c := e.ev, e.ev.c
	if s.claim.c != c {
		return Fail(op, "the event and the stream belong to different contexts", ErrWrongContext)
	}
	if err := s.spareOtherCaptures(op); err != nil {
		return err
	}
	history := ev.history.Load()
	if history == stale {
		ev.addPin(+1)
	}
	ev.rerecorded.Fire() // first, or a waiter could take the new recording for its own
	if err := c.calls.EventRecord(c.raw, ev.raw, s.claim.raw, flags); err != nil {
		if history == stale {
			ev.addPin(-1)
		}
		return c.note(err)
	}
	place := s.place()
	if flags != 0 {
		place = 0 // a graph will record it, on some other stream
	}
	ev.place.Store(uint64(place))
	if history != recorded {
		ev.history.Store(recorded)
	}
	return nil
}

// WaitAsync makes s wait for e on the device.
func (e *Event) WaitAsync(s *Stream, flags uint32) error {
	const op = "Event.WaitAsync"
	if !e.enter() {
		return e.unusable(op)
	}
	defer e.exit()
	ev := e.ev
	if err := s.enterToWaitFor(op, ev.c); err != nil {
		return err
	}
	defer s.exit()
	if err := s.spareOtherCaptures(op); err != nil {
		return err
	}
	if flags != 0 { // a graph keeps the handle
		if err := ev.refresh(); err != nil {
			return err
		}
	} else if ev.history.Load() == stale {
		return ev.c.knownFault()
	}
	return s.waitFor(ev, flags)
}

func (s *Stream) enterToWaitFor(op string, other *shared) error {
	if !s.enter() {
		return s.unusable(op)
	}
	if s.claim.c.driver != other.driver {
		s.exit()
		return Fail(op, "the stream belongs to a different driver", ErrWrongContext)
	}
	return nil
}

func (s *Stream) waitFor(ev *event, flags uint32) error {
	c := s.claim.c
	return c.note(c.calls.StreamWaitEvent(c.raw, s.claim.raw, ev.raw, flags))
}

// Elapsed returns the device time from e to end.
func (e *Event) Elapsed(end *Event) (time.Duration, error) {
	const op = "Event.Elapsed"
	if !e.enter() {
		return 0, e.unusable(op)
	}
	defer e.exit()
	if !end.enter() {
		return 0, Unusable(op, "end event", end.opened())
	}
	defer end.exit()
	a, b := e.ev, end.ev
	switch {
	case a.c != b.c:
		return 0, Fail(op, "the events belong to different contexts", ErrWrongContext)
	case (a.flags|b.flags)&cuda.EventDisableTiming != 0:
		return 0, Fail(op, "an event was made without timing", ErrNoTiming)
	case a.neverRecorded() || b.neverRecorded():
		return 0, Fail(op, "an event has not been recorded", ErrNotRecorded)
	}
	d, ended, err := a.c.elapsed(a, b)
	switch {
	case ended:
		return d, nil
	case err == nil:
		return 0, errElapsedNotReady
	case errors.Is(err, cuda.Code(cuda.ErrorInvalidHandle)):
		return 0, explainInvalid(op, a, b, err)
	}
	return 0, err
}

var errElapsedNotReady = Fail("Event.Elapsed", "an event has not been reached yet; wait for it first", ErrNotReady)

func (ev *event) neverRecorded() bool {
	h := ev.history.Load()
	return h == stale || h == unrecorded && !ev.shared()
}

// shared reports whether someone else may record ev.
func (ev *event) shared() bool { return ev.foreign || ev.exposed.Load() }

// explainInvalid narrows down the one code that the driver gives both for an
// unrecorded event and for one without timing.
func explainInvalid(op string, a, b *event, err error) error {
	unsure := a.history.Load() != recorded || b.history.Load() != recorded
	switch foreign := a.foreign || b.foreign; {
	case foreign && unsure:
		return Fail(op, "an event has not been recorded, or was made without timing: "+err.Error(),
			ErrNotRecorded, ErrNoTiming, err)
	case foreign:
		return Fail(op, "an event was made without timing: "+err.Error(), ErrNoTiming, err)
	case unsure:
		return Fail(op, "an event has not been recorded: "+err.Error(), ErrNotRecorded, err)
	}
	return err
}

func (c *shared) elapsed(start, end *event) (d time.Duration, ended bool, err error) {
	ms, ended, err := c.calls.EventElapsed(c.raw, start.raw, end.raw)
	if !ended {
		return 0, false, c.note(err)
	}
	ns := float64(ms) * float64(time.Millisecond)
	return time.Duration(ns + math.Copysign(0.5, ns)), true, nil
}
