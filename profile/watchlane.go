package profile

import (
	"slices"
	"time"

	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/profile/internal/gputime"
)

// A lane has the running spans that a watchdog knows of on the host, or on one stream.
type lane struct {
	running  core.Backlog[watchedSpan] // those not yet reported, in the order in which they began
	reported core.Backlog[*spanState]

	// reportedAt is the latest report of a span that explains why any other waits. A span that has not been ended may only be idle, so its
	// report goes in openReportedAt, and explains only the waits that had begun.
	reportedAt, openReportedAt time.Time
}

// A watchedSpan is a span in one of a lane's lists.
type watchedSpan struct {
	span  *spanState // nil once it has left the list
	since time.Time  // if it is running, it had begun by then
}

// Finished tells a core.Backlog to drop it.
func (w watchedSpan) Finished() bool { return w.span == nil || w.span.Finished() }

// front returns the first entry of a list, or nil. It is valid until the list next changes.
func front(list *core.Backlog[watchedSpan]) *watchedSpan {
	if spans := list.SkipFinished(); len(spans) > 0 {
		return &spans[0]
	}
	return nil
}

// searchRunning finds the spans that have run for the limit.
func (l *lane) searchRunning(search *stallSearch) {
	for w := front(&l.running); w != nil && !w.since.After(search.due); w = front(&l.running) {
		if rec, open := w.span.inspect(gputime.Survey{}); open && rec.State == StateRunning && rec.Err == nil {
			if now := search.addRunning(rec, w.since); rec.Ended.IsZero() {
				l.openReportedAt = now
			} else {
				l.reportedAt = now
			}
			l.reported.Add(w.span)
		}
		w.span = nil
	}
	l.reported.SkipFinished()
}

// A streamLane is the lane of a stream, where spans wait before they run.
type streamLane struct {
	lane
	starting     []*spanState              // their Start is stalled in the driver, so they have no place in the stream yet
	queued       core.Backlog[watchedSpan] // in the order of their places
	nextInReplay *spanInFlight             // the first span of a graph that waits on it, or nil
}

func (s *streamLane) add(sp *spanState) { s.starting = append(s.starting, sp) }

// search finds the stream's stalls. Unless the stamps of graphs have been read, it may have moved unseen.
func (s *streamLane) search(search *stallSearch, stampsRead bool) {
	s.starting = slices.DeleteFunc(s.starting, s.queueIfBegun)
	head := s.advance()
	s.searchRunning(search)
	if s.nextInReplay != nil && s.nextInReplay.isBefore(head) {
		head = s.nextInReplay
	}
	if head == nil || !stampsRead {
		return
	}
	// If a span has been reported since the stream last moved, that is the one in which it is stuck.
	since := head.heldUpSince()
	explained := !s.reportedAt.Before(head.stream.LastMoved()) || !s.openReportedAt.Before(since)
	if !since.After(search.due) && !explained {
		s.reportedAt = time.Now()
		head.Duration = s.reportedAt.Sub(since)
		search.stalled = append(search.stalled, head.Record)
	}
}

// queueIfBegun moves a span to its place among the queued, if it has one. It reports false if the span is still starting.
func (s *streamLane) queueIfBegun(sp *spanState) bool {
	if !sp.begun.Load() || sp.Finished() {
		return sp.Finished()
	}
	s.queued.Add(watchedSpan{span: sp})
	spans := s.queued.SkipFinished()
	for i := len(spans) - 1; i > 0 && spans[i].span.isBefore(spans[i-1].span); i-- {
		spans[i], spans[i-1] = spans[i-1], spans[i]
	}
	return true
}

// advance moves the spans that the device has come to out of the queue. It returns the first that it has not, if there is one.
func (s *streamLane) advance() *spanInFlight {
	for w := front(&s.queued); w != nil; w = front(&s.queued) {
		rec, open := w.span.inspect(gputime.Survey{})
		switch {
		case !open:
		case rec.Err != nil:
			return nil
		case rec.State == StateQueued:
			head := w.span.inFlightAs(rec)
			return &head
		case rec.State == StateRunning:
			since := begunBy(rec, time.Time{})
			w.span.streamProgress().NoteMoved(since)
			s.running.Add(watchedSpan{w.span, since})
		}
		w.span = nil
	}
	if len(s.starting) > 0 {
		head := s.starting[0].inFlightAs(s.starting[0].asStarted())
		return &head
	}
	return nil
}

// anySpan returns one of the lane's spans that has no result, or nil if it has none left to watch.
func (s *streamLane) anySpan() *spanState {
	if w := front(&s.running); w != nil {
		return w.span
	}
	if w := front(&s.queued); w != nil {
		return w.span
	}
	if reported := s.reported.SkipFinished(); len(reported) > 0 {
		return reported[0]
	}
	if len(s.starting) > 0 {
		return s.starting[0]
	}
	return nil
}

func later(a, b time.Time) time.Time {
	if a.Before(b) {
		return b
	}
	return a
}
