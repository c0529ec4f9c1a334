package logfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/cuevent/cuevent/internal/jsonio"
	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile"
)

// maxPendingBytes bounds the lines of the pending records that are kept, for all runs together.
const maxPendingBytes = 128 << 20

// A run is the state of reading what one sink wrote.
type run struct {
	*reader
	process  string
	idOffset uint64

	unread []*segment
	header *Header     // of the file that is being read, or was last
	lines  *lineReader // nil between files
	cut    *place      // of a line that ended too soon, which is damage unless it is the last of its file

	// The next line has been read ahead, so that the runs can be merged by its time.
	next      line
	lineBytes int // of that, or of the pending record that is being given
	nextTime  time.Time

	pending  map[uint64]*pendingRecord
	status   Status    // the latest
	restated bool      // the present file has had a status
	end      time.Time // the latest at which the process is known to have been alive
	// wholeFrom is the time from which the log lacks no file and no line.
	wholeFrom time.Time
	lostUntil time.Time // when the disk last cost it lines, or zero
	broken    bool      // the last file lacked its end

	first *Header
	gaps  int // counts the files that are missing between others
	// spans counts those so far as a header does, and missingSpans those of them that were in no line.
	spans, missingSpans uint64
	losses              Losses
	gpus                []GPU
}

type pendingRecord struct {
	profile.Record
	time  time.Time
	file  int
	bytes int
}

// advance reads the next line ahead, and reports false at the end of the run.
func (r *run) advance() (more bool, err error) {
	for r.lines != nil || len(r.unread) > 0 {
		if r.lines == nil {
			r.beginFile()
		}
		from := r.lines.next.offset
		data, _, err := r.lines.read()
		r.progress.add(r.lines.next.offset - from)
		switch {
		case errors.Is(err, fs.ErrNotExist), err == nil && data == nil:
			r.endFile(err != nil)
			continue
		case err != nil:
			return false, err
		case r.cut != nil:
			return false, r.cut.fail(jsonio.ErrCut)
		}
		switch err := r.next.read(&r.decoder, data); {
		case err == nil:
			for _, key := range r.decoder.Skipped {
				r.notes.add("members that this release of cuevent does not know, and skipped", fmt.Sprintf("%.32q", key))
			}
			if r.lineBytes = len(data); r.next.kind == recordLine && r.next.record.Kind == profile.KindSpan {
				r.nextTime = r.next.record.Start.Add(r.next.record.Duration)
				r.spans++
			}
			return true, nil
		case errors.Is(err, jsonio.ErrCut), !r.lines.whole && endsInCutHeader(data):
			here := r.lines.last
			r.cut = &here
		default:
			return false, r.lines.last.fail(err)
		}
	}
	return false, nil
}

func (r *run) beginFile() {
	s, before, missing := r.unread[0], 0, uint64(0)
	if r.header != nil {
		before = r.header.File
		r.gaps += s.header.File - before - 1
		missing = s.header.SpansBefore - min(r.spans, s.header.SpansBefore) // a file that was cut at the end of a line shows no other sign
	}
	r.spans, r.missingSpans = s.header.SpansBefore, r.missingSpans+missing
	if r.broken || missing > 0 || s.header.File != before+1 {
		r.wholeFrom = s.header.Time
	}
	r.unread, r.header, r.lines, r.restated = r.unread[1:], s.header, newLineReader(s.from, s.to), false
	r.noteGPUs(s.header.GPUs)
}

func (r *run) endFile(deleted bool) {
	if deleted {
		r.notes.add(deletedMeanwhile, text.Printable(r.lines.next.name))
	} else if r.cut != nil {
		r.notes.add(cutLines, r.cut.String())
	}
	r.broken, r.lines, r.cut = deleted || r.cut != nil, nil, nil
}

func (r *run) noteGPUs(gpus []GPU) {
	if len(gpus) > len(r.gpus) {
		r.gpus = gpus
	}
}

// takeLine acts on the line that has been read ahead.
func (r *run) takeLine() {
	switch l := &r.next; l.kind {
	case recordLine:
		if len(r.pending) > 0 {
			r.forget(l.record.ID)
		}
		r.end = later(r.end, r.nextTime)
		r.giveRecord(&l.record)
	case pendingLine:
		r.forget(l.record.ID)
		r.keepPending(&pendingRecord{l.record, l.time, r.header.File, r.lineBytes})
	case sumsLine:
		l.sums.Parent = r.uniqueID(l.sums.Parent)
		r.visitor.sums(r, &l.sums)
	case statusLine:
		r.takeStatus(&l.status)
	case lostLine:
		r.wholeFrom, r.lostUntil = later(r.wholeFrom, l.time), l.time
	}
}

func (r *run) keepPending(p *pendingRecord) {
	const overhead = 400
	if p.bytes += overhead; r.pendingBytes+p.bytes > maxPendingBytes {
		r.notes.add("lines of spans in flight that there was no room to read", r.lines.last.String())
		return
	}
	if r.pending == nil {
		r.pending = map[uint64]*pendingRecord{}
	}
	r.pending[p.ID], r.pendingBytes, r.end = p, r.pendingBytes+p.bytes, later(r.end, p.time)
}

func (r *run) forget(id uint64) {
	if p := r.pending[id]; p != nil {
		r.pendingBytes -= p.bytes
		delete(r.pending, id)
	}
}

func (r *run) takeStatus(s *Status) {
	for _, id := range s.Gone {
		r.forget(id)
	}
	if !r.restated {
		r.restated = true
		for id, p := range r.pending {
			if p.file != r.header.File && !IsFinished(&p.Record) {
				r.forget(id)
			}
		}
	}
	// A file's first status is made as the file is begun, so it can be newer than the lines that were waiting for the disk.
	if r.status.Closed = s.Closed; !s.Time.Before(r.status.Time) {
		r.status.Time, r.status.Unlisted = s.Time, s.Unlisted
	}
	r.end = later(r.end, s.Time)
	r.losses = r.losses.Combine(s.Losses, func(a, b uint64) uint64 { return max(a, b) })
	r.noteGPUs(s.GPUs)
}

func (r *run) giveRecord(rec *profile.Record) {
	r.identify(rec)
	r.visitor.record(r, rec)
}

// identify makes rec's IDs differ from those of other runs, and gives it its process.
func (r *run) identify(rec *profile.Record) {
	rec.Process = cmp.Or(shortName(rec.Process), r.process)
	rec.ID, rec.Parent, rec.StreamID = r.uniqueID(rec.ID), r.uniqueID(rec.Parent), r.uniqueID(rec.StreamID)
	for i, id := range rec.Links {
		rec.Links[i] = r.uniqueID(id)
	}
}

func (r *run) uniqueID(id uint64) uint64 {
	if id == 0 {
		return 0
	}
	return id + r.idOffset
}

// finish follows the last line. What is still pending is as the process left it.
func (r *run) finish() {
	for _, id := range slices.Sorted(maps.Keys(r.pending)) {
		p := r.pending[id]
		r.forget(id)
		r.lineBytes = p.bytes
		if IsFinished(&p.Record) {
			r.giveRecord(&p.Record)
			continue
		}
		asOf := later(p.time, r.status.Time)
		if IsGrowing(&p.Record) {
			p.Duration += asOf.Sub(p.time)
		}
		r.identify(&p.Record)
		r.visitor.inFlight(r, &p.Record, asOf)
	}
	r.pending, r.next = nil, line{}
	r.visitor.endRun(r)
}

// lossesKept returns those of the time that the run's files cover.
func (r *run) lossesKept() Losses {
	return r.losses.Combine(r.first.LossesBefore, func(all, before uint64) uint64 { return all - min(before, all) })
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
