package core

const recordOp = "Event.Record"

// Record records e on s.
//
// Like Elapsed, it leaves the work to another function. With more returns here the
// compiler would stop inlining the defers, which costs 25 ns.
func (e *Event) Record(s *Stream, flags uint32) error {
	if !e.Enter() {
		return e.Unusable(recordOp)
	}
	defer e.Exit()
	if !s.Enter() {
		return s.Unusable(recordOp)
	}
	defer s.Exit()
	return e.ev.record(s, flags)
}

func (ev *EventState) record(s *Stream, flags uint32) error {
	c := ev.c
	if s.claim.c != c {
		return Fail(recordOp, "the event and the stream belong to different contexts", ErrWrongContext)
	}
	if err := s.spareOtherCaptures(recordOp); err != nil {
		return err
	}
	history := ev.history.Load()
	if history == stale {
		ev.addPin(+1)
	}
	ev.rerecorded.Fire() // first, or a waiter could take the new recording for its own
	var err error
	if flags == 0 {
		err = c.Calls.EventRecord(ev.raw, s.claim.raw)
	} else {
		err = c.Calls.EventRecordWithFlags(ev.raw, s.claim.raw, flags)
	}
	if err != nil {
		if history == stale {
			ev.addPin(-1)
		}
		return err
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
	if !e.Enter() {
		return e.Unusable(op)
	}
	defer e.Exit()
	ev := e.ev
	if err := s.enterToWaitFor(op, ev.c); err != nil {
		return err
	}
	defer s.Exit()
	if err := s.spareOtherCaptures(op); err != nil {
		return err
	}
	if flags != 0 { // a graph keeps the handle
		if err := ev.refresh(); err != nil {
			return err
		}
	} else if ev.history.Load() == stale {
		return ev.c.Calls.Fault()
	}
	return s.waitFor(ev, flags)
}

func (s *Stream) enterToWaitFor(op string, other *ContextState) error {
	if !s.Enter() {
		return s.Unusable(op)
	}
	if s.claim.c.registry != other.registry {
		s.Exit()
		return Fail(op, "the stream belongs to a different driver", ErrWrongContext)
	}
	return nil
}

func (s *Stream) waitFor(ev *EventState, flags uint32) error {
	c := s.claim.c
	return c.Calls.StreamWaitEvent(s.claim.raw, ev.raw, flags)
}
