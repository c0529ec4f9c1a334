package sim

import (
	"fmt"

	"github.com/cuevent/cuevent/driver/sim/internal/race"
	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/text"
)

// The engine says when work runs, and drops a wait for what has ended. The search for races needs
// what orders the work, ended or not, so streams and points also carry a race.Moment.

// placeInOrder puts op, which is about to join s, behind all that it waits for.
func (s *stream) placeInOrder(op *operation, st step) {
	before := race.Join(s.order, s.implicitOrder())
	for _, p := range op.after {
		before = race.Join(before, p.order)
	}
	if op.end.order = before; len(st.uses) > 0 {
		st.access.Stream, st.access.Context = s.label, s.context.id
		op.work, op.end.order = s.context.gpu.races.Queue(s.line, before, st.access, st.uses)
	}
	s.setOrder(op.end.order)
}

// implicitOrder is implicitWaits for all the work there has been.
func (s *stream) implicitOrder() *race.Moment {
	if _, blocking := s.context.blocking[s]; blocking {
		return s.context.legacy.order
	} else if s == s.context.legacy {
		return s.context.blockingOrder
	}
	return nil
}

func (s *stream) setOrder(m *race.Moment) {
	s.order = m
	if _, blocking := s.context.blocking[s]; blocking {
		s.context.blockingOrder = race.Join(s.context.blockingOrder, m)
	}
}

// observe follows a call that has shown its caller that e is complete.
func (e *event) observe(p *point) {
	if p != nil && !e.private {
		p.order.Observe()
	}
}

// noteSpan is the effect of a span's mark.
func (g *GPU) noteSpan() { g.spansRun = race.Join(g.spansRun, g.playing.order) }

// A raceDetector is a GPU as a core.RaceDetector.
type raceDetector GPU

func (w *raceDetector) NameStream(raw uintptr, name string) {
	world.Lock()
	defer world.Unlock()
	if s := w.streams.live[raw]; s != nil {
		s.label = fmt.Sprintf(`stream "%s"`, text.Printable(name))
	}
}

func (w *raceDetector) IgnoreQueries(raw uintptr) {
	world.Lock()
	defer world.Unlock()
	if e := w.events.live[raw]; e != nil {
		e.private = true
	}
}

func (w *raceDetector) WorkBefore(raw uintptr) core.SimulatedWork {
	world.Lock()
	defer world.Unlock()
	if e := w.events.live[raw]; e != nil && e.point != nil {
		return recordedWork{(*GPU)(w), e.point}
	}
	return nil
}

func (w *raceDetector) NoteSpansSeen() {
	world.Lock()
	defer world.Unlock()
	w.spansRun.Observe()
}

// A recordedWork is a core.SimulatedWork.
type recordedWork struct {
	gpu   *GPU
	point *point
}

func (w recordedWork) NoteSeen() {
	world.Lock()
	defer world.Unlock()
	if w.point.reached { // a changed table can say so of one that is not
		w.point.order.Observe()
	}
}

func (w recordedWork) OrderBefore(context, raw uintptr) {
	world.Lock()
	defer world.Unlock()
	s := w.gpu.streams.live[raw]
	if c := w.gpu.contexts.live[context]; c != nil && raw <= cuda.StreamPerThread {
		s = c.legacy
	}
	switch {
	case s == nil || !w.point.reached:
	case s.capture != nil: // the graph may be launched anywhere
		w.point.order.Observe()
	default:
		s.setOrder(race.Join(s.order, w.point.order))
	}
}
