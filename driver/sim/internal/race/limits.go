package race

import "container/list"

// Limits bound what a Detector keeps. Work that the host never sees end would otherwise be kept for ever, and its
// buffers with it. Beyond a limit, the oldest work is reduced to a summary. That cannot tell a race from a wait, but
// it can tell which later uses need no checking, and the others are reported as unchecked.
type Limits struct {
	Ranges        int    // that are kept of work that has ended
	Bytes         uint64 // of Go's memory in those ranges
	LeastWork     int    // so many pieces of ended work are kept whatever their size
	ClosedLines   int
	SummaryRanges int // in a summary, for reads and for writes each
}

// A summary stands for the work of a line up to a number, as if all of it had run last. It has all the bytes that
// the work used, and perhaps more. It keeps no buffer alive.
type summary struct {
	detector      *Detector
	line          *Line
	context, upTo uint64
	reads, writes rangeSet
	pooled        bool // its line is a pool
	inDetector    *list.Element
}

// A retirement says what became of a closed line that was over the limit. A pool is a line whose pieces of work are
// such lines, all of one context, and which has only a summary.
type retirement struct {
	pool   *Line  // nil if the line has not been retired
	number uint64 // of the line, in the pool
	upTo   uint64 // the number of the line's last work that went into the pool
}

func (d *Detector) newSummary(l *Line, context uint64) *summary {
	l.summary = &summary{detector: d, line: l, context: context}
	l.summary.inDetector = d.summaries.PushBack(l.summary)
	return l.summary
}

func (s *summary) add(r Range, write bool) {
	if most := s.detector.Limits.SummaryRanges; write {
		s.writes = s.writes.add(r, most)
	} else {
		s.reads = s.reads.add(r, most)
	}
}

// conflicts reports whether u would race with the work in s, if nothing ordered them.
func (s *summary) conflicts(u Use) bool {
	return s.writes.overlaps(u.Range) || u.Write && s.reads.overlaps(u.Range)
}

func (s *summary) forget() {
	s.detector.summaries.Remove(s.inDetector)
	s.line.summary = nil
	s.detector.listIfClosed(s.line)
}

// End says that w, which may be nil, has run. That orders nothing, but makes it count against the limits.
func (w *Work) End() {
	if w == nil || w.parts == nil {
		return
	}
	w.inEnded = w.detector.ended.PushBack(w)
	for p := w.parts; p != nil; p = p.next {
		w.count(p, true)
	}
	w.detector.enforceLimits(w.line)
}

// count adds p to the totals of ended work, or takes it out. It does nothing until w has ended.
func (w *Work) count(p *part, add bool) {
	var bytes uint64
	if p.Buffer != nil {
		bytes = p.To - p.From
	}
	switch d := w.detector; {
	case w.inEnded == nil:
	case add:
		d.endedRanges, d.endedBytes = d.endedRanges+1, d.endedBytes+bytes
	default:
		d.endedRanges, d.endedBytes = d.endedRanges-1, d.endedBytes-bytes
	}
}

// Close says that a line will get no more work.
func (d *Detector) Close(l *Line) {
	l.closed = true
	d.enforceLimits(l)
}

// listIfClosed keeps l in d.closed for as long as it is closed and has work that can race.
func (d *Detector) listIfClosed(l *Line) {
	switch belongs := l.closed && (l.kept.Len() > 0 || l.summary != nil); {
	case belongs && l.inClosed == nil:
		l.inClosed = d.closed.PushBack(l)
	case !belongs && l.inClosed != nil:
		d.closed.Remove(l.inClosed)
		l.inClosed = nil
	}
}

// enforceLimits summarises the oldest work until d is within its limits, after a change to l.
func (d *Detector) enforceLimits(l *Line) {
	d.listIfClosed(l)
	for d.closed.Len() > d.Limits.ClosedLines {
		d.retire(d.closed.Front().Value.(*Line))
	}
	for d.ended.Len() > d.Limits.LeastWork && (d.endedRanges > d.Limits.Ranges || d.endedBytes > d.Limits.Bytes) {
		d.summarise(d.ended.Front().Value.(*Work))
	}
}

// summarise moves w into its line's summary.
func (d *Detector) summarise(w *Work) {
	s := w.line.summary
	if s == nil {
		s = d.newSummary(w.line, w.Context)
	}
	s.upTo = max(s.upTo, w.number)
	for p := w.parts; p != nil; p = p.next {
		s.add(p.Range, p.Write)
	}
	w.forget()
}

// retire moves all the work of l into the summary of its context's pool.
func (d *Detector) retire(l *Line) {
	for w := range each[*Work](&l.kept) {
		d.summarise(w)
	}
	own := l.summary
	pooled := d.poolSummary(own.context)
	pooled.upTo = pooled.line.next()
	for _, r := range own.reads {
		pooled.add(r, false)
	}
	for _, r := range own.writes {
		pooled.add(r, true)
	}
	l.retired = retirement{pool: pooled.line, number: pooled.upTo, upTo: own.upTo}
	own.forget()
}

// poolSummary returns the summary of a context's pool. It starts a new pool if there is none.
func (d *Detector) poolSummary(context uint64) *summary {
	for s := range each[*summary](&d.summaries) {
		if s.pooled && s.context == context {
			return s
		}
	}
	s := d.newSummary(new(Line), context)
	s.pooled = true
	return s
}
