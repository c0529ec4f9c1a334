package core

import (
	"errors"
	"time"

	"github.com/cuevent/cuevent/internal/poll"
)

// A EventPair is two timing events around some work: the device half of a span.
// Its owner calls Begin, End, Read and Release in that order. Reads may overlap.
type EventPair struct {
	c      *ContextState
	stream *Stream     // until End
	events *EventState // and its twin
	queued time.Time
}

// A Reading says when a window's work ran.
type Reading struct {
	Start                 time.Time
	Uncertainty, Duration time.Duration
}

// Begin records the first event, at some time after now. It takes both events, so
// that End never has to make one. If it fails, there is nothing to release.
func (w *EventPair) Begin(op string, s *Stream, now time.Time) error {
	c, err := s.EnterUncaptured(op)
	if err != nil {
		return err
	}
	defer s.Exit()
	c.retain()
	*w = EventPair{c: c, stream: s, queued: now}
	c.clock.keepFresh(c, now)
	if w.events, err = c.timed.get(); err == nil {
		err = c.Calls.EventRecord(w.events.raw, s.claim.raw)
	}
	if err != nil {
		w.Release()
	}
	return err
}

// End records the second event, and returns its stream and place.
func (w *EventPair) End(op string) (*Stream, poll.Place, error) {
	s := w.stream
	w.stream = nil
	c, err := s.EnterUncaptured(op)
	if err != nil {
		return s, 0, err
	}
	defer s.Exit()
	err = c.Calls.EventRecord(w.events.twin, s.claim.raw)
	return s, s.place(), err
}

// Read reports whether the work has ended, and when it ran. It never stalls. If
// patient, it reports that the work goes on while a better anchor is on its way.
func (w *EventPair) Read(patient bool) (r Reading, ended bool, err error) {
	c := w.c
	r.Duration, ended, err = c.Calls.EventElapsedTime(w.events.raw, w.events.twin)
	now := time.Now()
	renewing := c.clock.keepFresh(c, now)
	if !ended {
		return Reading{}, false, err
	}
	// The work began after it was queued, and in time to have ended by now.
	earliest := time.Duration(0)
	latest := max(now.Sub(w.queued)-r.Duration+c.clock.slack(r.Duration), 0)
	at, uncertainty, near, err := c.clock.locate(c, w.events.raw)
	switch {
	case err != nil && errors.Is(err, ErrDeviceFault):
		return Reading{}, false, c.Calls.Fault()
	case patient && renewing && !near:
		return Reading{}, false, nil
	case err == nil:
		offset := at.Sub(w.queued)
		if offset+uncertainty >= earliest && offset-uncertainty <= latest {
			earliest, latest = max(earliest, offset-uncertainty), min(latest, offset+uncertainty)
			best := min(max(offset, earliest), latest)
			r.Start, r.Uncertainty = w.queued.Add(best), max(best-earliest, latest-best)
			return r, true, nil
		}
	}
	r.Start, r.Uncertainty = w.queued.Add(latest/2), latest-latest/2
	return r, true, nil
}

// Release gives the events back. It never stalls.
func (w *EventPair) Release() {
	// The reaper logs any failure.
	if w.events != nil {
		_ = w.c.timed.put(w.events, Later)
	}
	_ = w.c.release(Later)
}
