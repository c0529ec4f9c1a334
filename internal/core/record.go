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
	if s.owner.c != c {
		return Fail(recordOp, "the event and the stream belong to different contexts", ErrWrongContext)
	}
	if err := s.spareOtherCaptures(recordOp); err != nil {
		return err
	}
	history := ev.History()
	if history == Stale {
		ev.UseStaleHandle(+1)
	}
	ev.Recording.Changed.Fire() // first, or a waiter could take the new recording for its own
	var err error
	if flags == 0 {
		err = c.Calls.EventRecord(ev.raw, s.owner.raw)
	} else {
		err = c.Calls.EventRecordWithFlags(ev.raw, s.owner.raw, flags)
	}
	if err != nil {
		if history == Stale {
			ev.UseStaleHandle(-1)
		}
		return err
	}
	place := s.Place()
	if flags != 0 {
		place = 0 // a graph will record it, on some other stream
	}
	ev.Recording.Place.Store(uint64(place))
	if history != Recorded {
		ev.SetHistory(Recorded)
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
		if err := ev.Refresh(); err != nil {
			return err
		}
	} else if ev.History() == Stale {
		return ev.c.Calls.Fault()
	}
	return s.owner.c.Calls.StreamWaitEvent(s.owner.raw, ev.raw, flags)
}

func (s *Stream) enterToWaitFor(op string, other *ContextState) error {
	if !s.Enter() {
		return s.Unusable(op)
	}
	if s.owner.c.registry != other.registry {
		s.Exit()
		return Fail(op, "the stream belongs to a different driver", ErrWrongContext)
	}
	return nil
}
