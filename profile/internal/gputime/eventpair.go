package gputime

import (
	"errors"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/poll"
)

// A EventPair is two timing events around some work: the device half of a span.
// Its owner calls Begin, End, Read and Release in that order. Reads may overlap.
type EventPair struct {
	timer  *timer
	stream *core.Stream // until End
	events *core.Loan[rawPair]
	queued time.Time
}

// A Reading says when a window's work ran.
type Reading struct {
	Start                 time.Time
	Uncertainty, Duration time.Duration
}

// Begin records the first event, at some time after now. It takes both events, so
// that End never has to make one. If it fails, there is nothing to release.
func (p *EventPair) Begin(op string, s *core.Stream, now time.Time) error {
	c, err := s.EnterUncaptured(op)
	if err != nil {
		return err
	}
	defer s.Exit()
	c.AddUser()
	*p = EventPair{timer: timerSlot.Of(c), stream: s, queued: now}
	p.timer.clock.keepFresh(now)
	if p.events = p.timer.pairs.Idle(); p.events == nil {
		p.events, err = p.timer.pairs.Create()
	}
	if err == nil {
		err = c.Calls.EventRecord(p.events.Item.start, s.Handle())
	}
	if err != nil {
		p.Release()
	}
	return err
}

// End records the second event, and returns its stream and place.
func (p *EventPair) End(op string) (*core.Stream, poll.Place, error) {
	s := p.stream
	p.stream = nil
	c, err := s.EnterUncaptured(op)
	if err != nil {
		return s, 0, err
	}
	defer s.Exit()
	err = c.Calls.EventRecord(p.events.Item.end, s.Handle())
	return s, s.Place(), err
}

// Read reports whether the work has ended, and when it ran. It never stalls. If
// patient, it reports that the work goes on while a better anchor is on its way.
func (p *EventPair) Read(patient bool) (r Reading, ended bool, err error) {
	c, clock := p.timer.clock.c, &p.timer.clock
	r.Duration, ended, err = c.Calls.EventElapsedTime(p.events.Item.start, p.events.Item.end)
	now := time.Now()
	renewing := clock.keepFresh(now)
	if !ended {
		return Reading{}, false, err
	}
	// The work began after it was queued, and in time to have ended by now.
	earliest := time.Duration(0)
	latest := max(now.Sub(p.queued)-r.Duration+clock.slack(r.Duration), 0)
	at, uncertainty, near, err := clock.locate(p.events.Item.start)
	switch {
	case err != nil && errors.Is(err, driver.ErrDeviceFault):
		return Reading{}, false, c.Calls.Fault()
	case patient && renewing && !near:
		return Reading{}, false, nil
	case err == nil:
		offset := at.Sub(p.queued)
		if offset+uncertainty >= earliest && offset-uncertainty <= latest {
			earliest, latest = max(earliest, offset-uncertainty), min(latest, offset+uncertainty)
			best := min(max(offset, earliest), latest)
			r.Start, r.Uncertainty = p.queued.Add(best), max(best-earliest, latest-best)
			return r, true, nil
		}
	}
	r.Start, r.Uncertainty = p.queued.Add(latest/2), latest-latest/2
	return r, true, nil
}

// Release gives the events back. It never stalls.
func (p *EventPair) Release() {
	// The reaper logs any failure.
	if p.events != nil {
		_ = p.events.Return(core.Later)
	}
	_ = p.timer.clock.c.RemoveUser(core.Later)
}
