package profile

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/cuevent/cuevent/internal/core"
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
// A span in a graph is listed while a replay is in it, or while it is such a first span, even if that replay was not sampled.
//
// While kernels are traced, it also lists each that has been the first unfinished one on its stream for 100 ms, as of up to 50 ms ago. Its Start is
// the earliest that it can have begun. It has [StateRunning], or [StateUnknown] if it may be waiting for older work, on another stream or not traced.
func (p *Profiler) InFlight() []Record {
	if !p.active() {
		return nil
	}
	return inFlight(p)
}

// longKernel is how long a kernel must have held up its stream to be listed. A shorter one has probably ended since it was last seen.
const longKernel = 100 * time.Millisecond

// inFlight is InFlight for several profilers, at one moment.
func inFlight(profilers ...*Profiler) (records []Record) {
	for _, s := range spansInFlight(profilers...) {
		records = append(records, s.Record)
	}
	return records
}

// spansInFlight is inFlight, with more than the record of each.
func spansInFlight(profilers ...*Profiler) (listed []*spanInFlight) {
	var found []spanInFlight
	for _, p := range profilers {
		found = append(found, p.findInFlight()...)
	}
	listed = slices.Collect(withDurations(found, time.Now()))
	for _, p := range profilers {
		for _, kernel := range p.unfinishedKernels() {
			if kernel.Duration >= longKernel {
				listed = append(listed, &spanInFlight{Record: kernel})
			}
		}
	}
	slices.SortFunc(listed, func(a, b *spanInFlight) int { return byAge(a.Record, b.Record) })
	return listed
}

// withDurations gives those of some spans in flight that are to be listed, with their Duration as of now.
func withDurations(found []spanInFlight, now time.Time) iter.Seq[*spanInFlight] {
	return func(yield func(*spanInFlight) bool) {
		heads := heldUpHeads(found)
		for i := range found {
			switch s := &found[i]; {
			case s.State == StateRunning && s.Err == nil:
				s.Duration = max(now.Sub(s.Start), 0)
			case s == heads[s.stream]:
				s.Duration = max(now.Sub(s.heldUpSince()), 0)
			case s.span == nil && s.State == StateQueued: // a replay can have many of those, so only a head is listed
				continue
			}
			if !yield(&found[i]) {
				return
			}
		}
	}
}

// heldUpHeads returns, by stream, the first queued span of each one on which no span is running.
func heldUpHeads(spans []spanInFlight) map[*core.StreamProgress]*spanInFlight {
	heads := map[*core.StreamProgress]*spanInFlight{}
	for i := range spans {
		if s := &spans[i]; s.State == StateQueued && s.Err == nil && s.stream != nil && s.isBefore(heads[s.stream]) {
			heads[s.stream] = s
		}
	}
	for i := range spans {
		if spans[i].State == StateRunning {
			delete(heads, spans[i].stream)
		}
	}
	return heads
}

func byAge(a, b Record) int { return cmp.Or(a.Queued.Compare(b.Queued), cmp.Compare(a.ID, b.ID)) }

// A spanInFlight is a span, or one replay of a span, that has no result, as it was at some moment.
type spanInFlight struct {
	Record
	span   *spanState           // nil for a replay
	launch *launch              // of a replay, if Profiler.Launch made that
	stream *core.StreamProgress // that runs it; nil on the host, during a capture, and in another library's replay

	// These say where it stands, so that the first of the queued ones and the innermost of the running ones can be found.
	position    uint64 // of its first mark, in its stream or its graph
	capture     uint64 // the ID of its graph
	replayBegun bool   // it is queued in a replay that is under way
}

func (sp *spanState) inFlightAs(rec Record) spanInFlight {
	return spanInFlight{Record: rec, span: sp, stream: sp.streamProgress(), position: sp.position()}
}

func replayInFlight(run replay.Run) spanInFlight {
	cs := run.Owner.(*capturedSpan)
	s := spanInFlight{Record: cs.record(run), launch: launchOf(run), position: uint64(run.Position), capture: run.Capture, replayBegun: run.ReplayBegun}
	if run.Launch != nil {
		s.stream = run.Launch.Stream.Progress()
	}
	return s
}

// context returns the caller's context that its record will come with, or nil.
func (s *spanInFlight) context() context.Context {
	switch {
	case s.span != nil:
		return s.span.values.context()
	case s.launch != nil:
		return s.launch.ctx
	}
	return nil
}

// isBefore reports whether the stream will come to one queued span before another, which may be nil. A launch has no
// position in its stream, so a replay's span goes by its time.
func (s *spanInFlight) isBefore(other *spanInFlight) bool {
	switch {
	case other == nil:
		return true
	case s.replayBegun != other.replayBegun:
		return s.replayBegun
	case s.span != nil && other.span != nil:
		return s.span.isBefore(other.span)
	}
	return s.Queued.Before(other.Queued)
}

// heldUpSince returns since when the span at the head of a stream has waited there with the stream not moving.
func (s *spanInFlight) heldUpSince() time.Time { return later(s.Queued, s.stream.LastMoved()) }

// replaysInFlight returns the spans that replays are in or will come to next, as of the last read of their stamps.
func (p *Profiler) replaysInFlight() (found []spanInFlight) {
	for _, run := range p.replays.InFlight() {
		if l := launchOf(run); run.Progress == gputime.Running || l == nil || l.span == nil { // or else the span of its launch stands for it
			found = append(found, replayInFlight(run))
		}
	}
	return found
}

// findInFlight returns the spans in flight, and those of replays. They have no Duration.
func (p *Profiler) findInFlight() []spanInFlight {
	p.replays.Read()
	found, survey := p.replaysInFlight(), gputime.Survey{}
	for _, sp := range p.openSpans() {
		rec, open := sp.inspect(survey)
		if open && !sp.hasResult.Load() && (rec.State != StateFinished || rec.Err != nil) {
			found = append(found, sp.inFlightAs(rec))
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
