package gputime

import (
	"time"

	"github.com/cuevent/cuevent/internal/core"
)

// A Survey looks at many measurements at about one moment. It remembers the first position of each stream
// that it has found pending, so that the measurements behind that need no query.
type Survey map[*core.StreamState]uint64

// Look returns the progress of m, which has begun, with its start unless it is queued and its duration
// if it has finished. ended says that End has succeeded. It changes nothing in m, and never stalls.
func (s Survey) Look(m *Measurement, queued time.Time, ended bool) (Progress, Reading, error) {
	progress, r, err := s.look(m, queued, ended)
	if err != nil {
		return m.BreadcrumbProgress(), Reading{}, err
	}
	return progress, r, nil
}

func (s Survey) look(m *Measurement, queued time.Time, ended bool) (progress Progress, r Reading, err error) {
	if started, err := s.query(m, m.start, m.startPos); !started {
		return Queued, r, err
	}
	progress = Running
	if ended {
		finished, err := s.query(m, m.end, m.endPos)
		if finished {
			progress = Finished
			r.Duration, _, err = m.timer.c.Conn.EventElapsedTime(m.start.Raw, m.end.Raw)
		}
		if err != nil {
			return Unknown, r, err
		}
	}
	now := time.Now()
	r.Start, r.Uncertainty, _, err = m.timer.clock.HostTime(Mark(m.start.Raw), queued, now)
	if progress == Finished {
		m.noteEnd(r, now)
	}
	return progress, r, err
}

// query reports whether one of m's events is complete.
func (s Survey) query(m *Measurement, event *core.PrivateEvent, position uint64) (bool, error) {
	if pending, found := s[m.stream]; found && pending <= position {
		return false, nil
	}
	complete, err := m.timer.c.Conn.EventQuery(event.Raw)
	if !complete && err == nil {
		s[m.stream] = position
	}
	return complete, err
}
