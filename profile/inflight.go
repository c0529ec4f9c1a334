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
// A span in a graph is listed while a replay is in it, even if that was not sampled.
func (p *Profiler) InFlight() []Record {
	if !p.active() {
		return nil
	}
	return inFlight(p)
}

// inFlight is InFlight for several profilers, at one moment.
func inFlight(profilers ...*Profiler) []Record {
	var records []Record
	for _, p := range profilers {
		for _, s := range p.findInFlight(0) {
			records = append(records, s.Record)
		}
	}
	now := time.Now()
	for i := range records {
		if rec := &records[i]; rec.State == StateRunning && rec.Err == nil {
			rec.Duration = max(now.Sub(rec.Start), 0)
		}
	}
	slices.SortFunc(records, byAge)
	return records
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
	launched bool   // it is in a replay of Profiler.Launch, so Stream is the one that runs it
}

func replayInFlight(run replay.Run) spanInFlight {
	cs := run.Owner.(*capturedSpan)
	return spanInFlight{
		Record: cs.record(run), position: uint64(run.Position), capture: run.Capture, branch: cs.template.StreamID, launched: run.Launch != nil,
	}
}

// findInFlight returns the spans in flight that are at least so old, and all those in replays. They have no Duration.
func (p *Profiler) findInFlight(minAge time.Duration) (found []spanInFlight) {
	for _, run := range p.replays.Running() {
		found = append(found, replayInFlight(run))
	}
	survey := gputime.Survey{}
	for _, sp := range p.openSpans(minAge) {
		rec, open := sp.inspect(survey)
		if open && !sp.hasResult.Load() && (rec.State != StateFinished || rec.Err != nil) {
			found = append(found, spanInFlight{Record: rec, span: sp})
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
