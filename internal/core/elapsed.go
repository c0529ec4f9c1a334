package core

import (
	"errors"
	"time"

	"github.com/cuevent/cuevent/internal/cuda"
)

const elapsedOp = "Event.Elapsed"

// Elapsed returns the device time from e to end.
func (e *Event) Elapsed(end *Event) (time.Duration, error) {
	if !e.Enter() {
		return 0, e.Unusable(elapsedOp)
	}
	defer e.Exit()
	if !end.Enter() {
		return 0, Unusable(elapsedOp, "end event", end.opened())
	}
	defer end.Exit()
	return elapsed(e.ev, end.ev)
}

func elapsed(a, b *EventState) (time.Duration, error) {
	const op = elapsedOp
	switch {
	case a.c != b.c:
		return 0, Fail(op, "the events belong to different contexts", ErrWrongContext)
	case (a.Flags|b.Flags)&cuda.EventDisableTiming != 0:
		return 0, Fail(op, "an event was made without timing", ErrNoTiming)
	case a.neverRecorded() || b.neverRecorded():
		return 0, Fail(op, "an event has not been recorded", ErrNotRecorded)
	}
	d, ended, err := a.c.Calls.EventElapsedTime(a.raw, b.raw)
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

var errElapsedNotReady = Fail(elapsedOp, "an event has not been reached yet; wait for it first", ErrNotReady)

func (ev *EventState) neverRecorded() bool {
	h := ev.History()
	return h == Stale || h == Unrecorded && !ev.OthersMayRecord()
}

// explainInvalid narrows down the one code that the driver gives both for an
// unrecorded event and for one without timing.
func explainInvalid(op string, a, b *EventState, err error) error {
	unsure := a.History() != Recorded || b.History() != Recorded
	switch foreign := a.Foreign() || b.Foreign(); {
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
