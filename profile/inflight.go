package profile

import (
	"cmp"
	"slices"
	"time"

	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/profile/internal/gputime"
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
		for _, s := range p.survey() {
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

// A sighting is a span that has no result, as it was at some moment.
type sighting struct {
	Record
	span     *spanState // or else
	graph    *graph
	launched bool   // in a replay of Profiler.Launch, so Stream is the one that runs it
	branch   uint64 // in a graph, the stream that it was captured on
	position uint64 // of its first mark, in its stream or its graph
}

// surveyPatience is how long a survey lets the stamps wait for an anchor.
const surveyPatience = 2 * time.Millisecond

// survey returns the spans in flight, with no Duration.
func (p *Profiler) survey() (found []sighting) {
	spans, graphs := p.openSpans()
	read := map[*core.ContextState]error{} // one read serves all the graphs of a context
	for _, g := range graphs {
		err, done := read[g.context]
		if !done {
			g.stamps.Read(nil, surveyPatience)
			_, err = g.stamps.Check()
			read[g.context] = err
		}
		for _, s := range g.running() {
			if s.Err = err; err != nil {
				s.Start, s.Uncertainty = s.Queued, 0
			}
			found = append(found, s)
		}
	}
	streams := gputime.Survey{}
	for _, sp := range spans {
		if rec, open := sp.look(streams); open && !sp.decided.Load() && (rec.State != StateFinished || rec.Err != nil) {
			found = append(found, sighting{Record: rec, span: sp})
		}
	}
	return found
}

// look returns sp as it is now, unless its result has been published.
func (sp *spanState) look(streams gputime.Survey) (rec Record, open bool) {
	if !sp.life.Enter() {
		return Record{}, false
	}
	defer sp.exit()
	switch rec = sp.asStarted(); {
	case !sp.onDevice:
		rec.State = StateRunning
	case sp.begun.Load() && sp.captured == nil:
		progress, r, err := streams.Look(&sp.device, rec.Queued, sp.ended.Load())
		if rec.State, rec.Err = State(progress), err; !r.Start.IsZero() {
			rec.Start, rec.Uncertainty, rec.Duration = r.Start, r.Uncertainty, r.Duration
		}
	}
	return rec, true
}

// current returns sp's result, or else what is known of it. It never stalls.
func (sp *spanState) current() Record {
	rec, open := sp.look(gputime.Survey{})
	if !open {
		_, rec = sp.outcome()
	}
	return rec
}
