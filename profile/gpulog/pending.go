package gpulog

import (
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/cuevent/cuevent/internal/logfile"
	"github.com/cuevent/cuevent/profile"
)

const (
	// maxPending is room for all the records that a tracer can hold back, and as many more.
	maxPending      = 1 << 18
	maxPendingBytes = 16 << 20

	// grace is how long a span stays pending after a survey last found it. That covers the time from its end until either
	// its record has come or it is found again, as finished.
	grace = pendingAge + 2*tick
)

// A pendingSet has what the log lists as pending: the spans and kernels that have long been in flight, and the spans that have
// finished and whose records are held back. It writes each once, and again only if it changes.
type pendingSet struct {
	out   *outbox
	room  int // for the lines of those that have not finished, which every file repeats
	bytes int
	byID  map[uint64]*pendingEntry

	asOf     time.Time // the latest survey's present
	settled  time.Time // that of the latest that has ended
	unlisted int
	// recorded has the IDs of the spans whose records have come during the survey in progress, which may have found them before that.
	recorded map[uint64]bool
	scratch  []byte
}

type pendingEntry struct {
	line          []byte // nil for a span that has finished
	isKernel      bool
	written, seen time.Time
	duration      time.Duration
	shape         pendingShape
}

// A pendingShape is what can change in a record in flight, apart from its Duration.
type pendingShape struct {
	state                  profile.State
	ended, failed, growing bool
	firstAttr              *slog.Attr
	attrs, links           int
}

func shapeOf(rec *profile.Record) pendingShape {
	s := pendingShape{rec.State, !rec.Ended.IsZero(), rec.Err != nil, logfile.IsGrowing(rec), nil, len(rec.Attrs), len(rec.Links)}
	if len(rec.Attrs) > 0 {
		s.firstAttr = &rec.Attrs[0]
	}
	return s
}

func (p *pendingSet) init(maxBytes int64, out *outbox) {
	const leastRoom = 4 << 10
	p.out, p.room, p.byID = out, int(min(max(maxBytes/(2*filesPerFolder), leastRoom), maxPendingBytes)), map[uint64]*pendingEntry{}
}

func (p *pendingSet) len() int { return len(p.byID) }

func (p *pendingSet) beginSurvey(now time.Time) {
	p.asOf, p.unlisted, p.recorded = now, 0, map[uint64]bool{}
}

func (p *pendingSet) endSurvey() { p.settled, p.recorded = p.asOf, nil }

// noteRecord follows the line of a span's record, which ends its being pending.
func (p *pendingSet) noteRecord(id uint64) {
	if p.recorded != nil {
		p.recorded[id] = true
	}
	p.remove(id)
}

func (p *pendingSet) remove(id uint64) {
	if e := p.byID[id]; e != nil {
		p.bytes -= len(e.line)
		delete(p.byID, id)
	}
}

// seeFinished notes that a survey has found a finished span again. It reports false if that has no such line yet, and then see must be called.
func (p *pendingSet) seeFinished(id uint64) (known bool) {
	e := p.byID[id]
	if known = e != nil && e.line == nil; known {
		e.seen = p.asOf
	}
	return known
}

// see takes what a survey has found.
func (p *pendingSet) see(rec *profile.Record) {
	if p.recorded[rec.ID] {
		return
	}
	old := p.byID[rec.ID]
	if old != nil && old.describes(rec, p.asOf) {
		old.seen = p.asOf
		return
	}
	var fits bool
	if p.hasRoomFor(rec, old) {
		p.scratch, fits = p.out.appendWithinLimit(p.scratch[:0], rec, p.asOf)
	}
	if !fits {
		p.unlisted++ // and any old line will be listed as gone
		return
	}
	p.out.addLine(p.scratch)
	p.remove(rec.ID)
	e := &pendingEntry{isKernel: rec.Kind != profile.KindSpan, written: p.asOf, seen: p.asOf, duration: rec.Duration, shape: shapeOf(rec)}
	if !logfile.IsFinished(rec) {
		e.line = slices.Clone(p.scratch)
	}
	p.byID[rec.ID], p.bytes = e, p.bytes+len(e.line)
}

// hasRoomFor reports whether rec may have a line, in place of old unless that is nil.
func (p *pendingSet) hasRoomFor(rec *profile.Record, old *pendingEntry) bool {
	used, room := p.bytes, p.room
	if old != nil {
		used -= len(old.line)
	}
	if rec.Device < 0 || rec.Duration == 0 { // what a stream is stuck in must not be crowded out by the spans that wait for it
		room -= room / 4
	}
	return !p.out.isFull() && len(p.byID) < maxPending && (used < room || logfile.IsFinished(rec))
}

// describes reports whether the line that was written for e still says about the same as rec, once a reader has added the time since.
func (e *pendingEntry) describes(rec *profile.Record, now time.Time) bool {
	expected := e.duration
	if e.shape.growing {
		expected += now.Sub(e.written)
	}
	return e.shape == shapeOf(rec) && (rec.Duration-expected).Abs() <= pendingAge
}

// takeGone removes those that surveys no longer find, and returns their IDs. A kernel's record has another ID, so it needs no grace.
func (p *pendingSet) takeGone(noGrace bool) (gone []uint64) {
	for id, e := range p.byID {
		if missing := p.settled.Sub(e.seen); missing > grace || missing > 0 && (noGrace || e.isKernel) {
			gone = append(gone, id)
			p.remove(id)
		}
	}
	slices.Sort(gone)
	return gone
}

// status returns what a status line says of p. That is as of the last survey, if it lists anything.
func (p *pendingSet) status(now time.Time) logfile.Status {
	if len(p.byID) > 0 && !p.settled.IsZero() {
		now = p.settled
	}
	return logfile.Status{Time: now, Unlisted: p.unlisted}
}

func (p *pendingSet) appendUnfinished(b []byte) []byte {
	for _, id := range slices.Sorted(maps.Keys(p.byID)) {
		b = append(b, p.byID[id].line...)
	}
	return b
}
