package gputime

import (
	"errors"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/poll"
)

// An EventPair is two timing events around some work: the device's half of a span. Begin
// lends one out, and its holder calls End, Read and Release in that order. Reads may overlap.
type EventPair struct {
	clock      *clock
	start, end uintptr

	// These are for the present holder.
	loan    *core.Loan[*EventPair]
	queued  time.Time
	wrapper *core.Stream      // until End
	stream  *core.StreamState // from End on
	place   poll.Place
}

// A Reading says when a pair's work ran.
type Reading struct {
	Start                 time.Time
	Uncertainty, Duration time.Duration
	// Provisional means that a better anchor is on its way, so it is worth reading again.
	Provisional bool
}

// Begin records the first event, at some time after now. It takes both events, so that
// End never has to make one.
func Begin(op string, s *core.Stream, now time.Time) (*EventPair, error) {
	c, err := s.EnterUncaptured(op)
	if err != nil {
		return nil, err
	}
	defer s.Exit()
	t := timerSlot.Of(c)
	t.clock.keepFresh(now)
	loan := t.pairs.Idle()
	if loan == nil {
		if loan, err = t.pairs.Create(); err != nil {
			return nil, err
		}
	}
	s.State().Turn.Take()
	defer s.State().Turn.End()
	p := loan.Item
	if err := c.Calls.EventRecord(p.start, s.Handle()); err != nil {
		return nil, core.Join(err, loan.Return(core.Later))
	}
	c.AddUser()
	p.loan, p.queued, p.wrapper = loan, now, s
	return p, nil
}

// End records the second event. From then until Release, the poller reads span.
func (p *EventPair) End(op string, span core.Span) error {
	s := p.wrapper
	p.wrapper = nil
	c, err := s.EnterUncaptured(op)
	if err != nil {
		return err
	}
	defer s.Exit()
	p.place = s.State().At(s.State().Turn.Take())
	defer s.State().Turn.End()
	if err := c.Calls.EventRecord(p.end, s.Handle()); err != nil {
		return err
	}
	p.stream = s.State()
	p.stream.AddSpan(span)
	return nil
}

// Place returns the place of the second event.
func (p *EventPair) Place() poll.Place { return p.place }

// Read reports whether the work has ended, and when it ran. It never stalls.
func (p *EventPair) Read() (r Reading, ended bool, err error) {
	calls := p.clock.c.Calls
	r.Duration, ended, err = calls.EventElapsedTime(p.start, p.end)
	now := time.Now()
	renewing := p.clock.keepFresh(now)
	if !ended {
		return Reading{}, false, err
	}
	at, uncertainty, good, err := p.clock.locate(p.start)
	if err != nil && errors.Is(err, driver.ErrDeviceFault) {
		return Reading{}, false, calls.Fault()
	}
	r.Provisional = renewing && !good

	// These are offsets from p.queued. The work began after it was queued, and in time to
	// have ended by now. The anchor narrows that down, unless it contradicts it.
	earliest, latest := time.Duration(0), max(now.Sub(p.queued)-r.Duration+p.clock.slack(r.Duration), 0)
	best := latest / 2
	if offset := at.Sub(p.queued); err == nil && offset+uncertainty >= earliest && offset-uncertainty <= latest {
		earliest, latest = max(earliest, offset-uncertainty), min(latest, offset+uncertainty)
		best = min(max(offset, earliest), latest)
	}
	r.Start, r.Uncertainty = p.queued.Add(best), max(best-earliest, latest-best)
	return r, true, nil
}

// Release gives the events back. It never stalls.
func (p *EventPair) Release() {
	c := p.clock.c
	if p.stream != nil {
		p.stream.RemoveSpan()
	}
	p.wrapper, p.stream = nil, nil
	_ = p.loan.Return(core.Later)
	_ = c.RemoveUser(core.Later)
}
