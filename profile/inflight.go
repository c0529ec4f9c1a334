package profile

import (
	"cmp"
	"slices"
	"time"

	"github.com/cuevent/cuevent/profile/internal/gputime"
	"github.com/cuevent/cuevent/profile/internal/replay"
)

// InFlight returns the spans that have no result yet, oldest first. It changes nothing and never
// stalls, even while a stream is full, held or dead.
//
// A span's age is the time since Queued. A queued one has Start equal to that. A running one has
// when it began, and in Duration how long ago that is. If Ended is zero the host has yet to call End,
// so the device may be idle. A span whose work has ended is left out, as its record is on its way.
// One whose context has failed unnoticed has that Err, and the State of a failed record.
//
// If a stream has queued spans and no running one, it is held up by something else. The first of them then has in Duration how long
// it has waited there with no mark of any span being reached. So the longest Duration says how long anything has been stuck.
//
// A span in a graph is listed while a replay is in it, even if that was not sampled.
func (p *Profiler) InFlight() []Record {
	if !p.active() {
		return nil
	}
	return inFlight(p)
}

// inFlight is InFlight for several profilers, at one moment.
func inFlight(profilers ...*Profiler) []Record {
	var found []spanInFlight
	for _, p := range profilers {
		found = append(found, p.findInFlight()...)
	}
	now := time.Now()
	for _, head := range heldUpHeads(found) {
		head.Duration = max(now.Sub(later(head.Queued, head.span.streamState.LastMoved())), 0)
	}
	var records []Record
	for _, s := range found {
		if s.State == StateRunning && s.Err == nil {
			s.Duration = max(now.Sub(s.Start), 0)
		}
		records = append(records, s.Record)
	}
	slices.SortFunc(records, byAge)
	return records
}

// heldUpHeads returns, by stream, the first queued span of each one on which no span is running.
func heldUpHeads(spans []spanInFlight) map[uint64]*spanInFlight {
	heads := map[uint64]*spanInFlight{}
	for i := range spans {
		s := &spans[i]
		if s.State != StateQueued || s.Err != nil || s.span.gpu == nil || s.span.captured != nil {
			continue
		}
		if other := heads[s.StreamID]; other == nil || s.position < other.position {
			heads[s.StreamID] = s
		}
	}
	for i := range spans {
		if spans[i].State == StateRunning {
			delete(heads, spans[i].StreamID)
		}
	}
	return heads
}

func byAge(a, b Record) int { return cmp.Or(a.Queued.Compare(b.Queued), cmp.Compare(a.ID, b.ID)) }

// A spanInFlight is a span, or one replay of a span, that has no result, as it was at some moment.
type spanInFlight struct {
	Record
	span *spanState // nil for a replay

	// These say where it stands, so that the innermost of the running ones can be found.
	position uint64 // of its first mark, in its stream or its graph
	capture  uint64 // the ID of its graph
	branch   uint64 // in a graph, the stream that it was captured on
	launched bool   // it is in a replay that a driver.Graph launched, so Stream is the one that runs it
}

func replayInFlight(run replay.Run) spanInFlight {
	cs := run.Owner.(*capturedSpan)
	return spanInFlight{
		Record: cs.record(run), position: uint64(run.Position), capture: run.Capture, branch: cs.template.StreamID, launched: run.Launch != nil,
	}
}

// findInFlight returns the spans in flight, and those that replays are in. They have no Duration.
func (p *Profiler) findInFlight() (found []spanInFlight) {
	p.replays.Read()
	for _, run := range p.replays.Running() {
		found = append(found, replayInFlight(run))
	}
	survey := gputime.Survey{}
	for _, sp := range p.openSpans() {
		rec, open := sp.inspect(survey)
		if open && !sp.hasResult.Load() && (rec.State != StateFinished || rec.Err != nil) {
			found = append(found, spanInFlight{Record: rec, span: sp, position: sp.position()})
		}
	}
	return found
}

// inspect asks the driver how far sp has got, unless it has been published. It never stalls.
func (sp *spanState) inspect(survey gputime.Survey) (rec Record, open bool) {
	if !sp.life.Enter() {
		return Record{}, false
	}
	defer sp.exit()
	rec = sp.asStarted()
	switch {
	case !sp.onDevice:
		rec.State = StateRunning
	case sp.begun.Load() && sp.captured == nil:
		progress, r, err := survey.Look(&sp.measurement, rec.Queued, sp.endRecorded.Load())
		rec.State, rec.Err = State(progress), err
		if !r.Start.IsZero() {
			rec.Start, rec.Uncertainty, rec.Duration = r.Start, r.Uncertainty, r.Duration
		}
	}
	return rec, true
}
