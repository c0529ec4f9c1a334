package sim

import (
	"fmt"

	"github.com/cuevent/cuevent/driver/sim/internal/race"
	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/text"
)

// The engine decides when work runs, and forgets a wait once the work that it was for has ended. The race detector
// must know what orders the work whether it has ended or not, or it would miss races that did not happen to
// overlap. So streams and points also carry a race.Moment, which this file keeps up to date.

// placeInOrder puts op, which is about to join s, behind all that it waits for.
func (s *stream) placeInOrder(op *operation, st step) {
	before := race.Join(s.order, s.implicitOrder())
	for _, p := range op.after {
		before = race.Join(before, p.order)
	}
	op.end.order = before
	if len(st.uses) > 0 {
		st.access.Stream, st.access.Context = s.label, s.context.id
		op.work, op.end.order = s.context.gpu.races.Queue(s.line, before, st.access, st.uses)
	}
	s.setOrder(op.end.order)
}

// implicitOrder returns the work that the default stream's rules put before the next operation of s. Unlike
// implicitWaits, it includes work that has ended.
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

// noteSeen tells the race detector that a call has found e complete at p, so the program may use the buffers of
// the work before it. A private event does not count: cuevent queries those without telling the program.
func (e *event) noteSeen(p *point) {
	if p != nil && !e.private {
		p.order.Observe()
	}
}

// noteSpanRun is the effect of the event or stamp that starts or ends a span. It collects the work before that for
// NoteSpansSeen.
func (g *GPU) noteSpanRun() { g.spansRun = race.Join(g.spansRun, g.effectPoint.order) }

// A raceDetector is a GPU as a core.RaceDetector.
type raceDetector GPU

func (d *raceDetector) NameStream(raw uintptr, name string) {
	world.Lock()
	defer world.Unlock()
	if s := d.streams.live[raw]; s != nil {
		s.label = streamLabel(raw, name)
	}
}

// streamLabel returns what a report calls a stream, whose name may be empty.
func streamLabel(raw uintptr, name string) string {
	if name == "" {
		return fmt.Sprintf("stream %#x", raw)
	}
	return fmt.Sprintf(`stream "%s"`, text.Printable(name))
}

func (d *raceDetector) IgnoreQueries(raw uintptr) {
	world.Lock()
	defer world.Unlock()
	if e := d.events.live[raw]; e != nil {
		e.private = true
	}
}

func (d *raceDetector) WorkBefore(raw uintptr) core.SimulatedWork {
	world.Lock()
	defer world.Unlock()
	if e := d.events.live[raw]; e != nil && e.point != nil {
		return recordedWork{(*GPU)(d), e.point}
	}
	return nil
}

func (d *raceDetector) NoteSpansSeen() {
	world.Lock()
	defer world.Unlock()
	d.spansRun.Observe()
}

// A recordedWork is a core.SimulatedWork.
type recordedWork struct {
	gpu   *GPU
	point *point
}

func (w recordedWork) NoteSeen() {
	world.Lock()
	defer world.Unlock()
	if w.point.reached { // a test's changed table can report work complete that is not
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
	case s.capture != nil: // the graph may be launched on any stream, so the work must count as before all of them
		w.point.order.Observe()
	default:
		s.setOrder(race.Join(s.order, w.point.order))
	}
}
