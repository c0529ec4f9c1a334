package race

import "container/list"

// Work that the host never sees end would be kept for ever, and its buffers with it. Beyond these
// limits the oldest is forgotten, which can hide a race but never makes one up.
const (
	mostEndedUses   = 1 << 16
	mostEndedBytes  = 64 << 20
	leastEndedWork  = 64 // so many pieces of work are kept whatever their size
	mostClosedLines = 256
)

// A Detector keeps the uses that later ones may race with.
type Detector struct {
	// Report is called for each race that is found, with the access that was made first.
	Report func(first, second Side, bytes uintptr)

	reads, writes tree
	accesses      uint64 // how many there have been, to number them

	ended      list.List // of the *Work that has run and is still kept, oldest first
	endedUses  int
	endedBytes uint64
	closed     list.List // of the closed lines that have work kept
}

// A Use is a range of bytes that is read or written.
type Use struct {
	Buffer   any // keeps the memory alive, so that no other buffer gets its address
	From, To uintptr
	Write    bool
}

// A Work is one piece of work on a line, with the uses that it makes.
type Work struct {
	Access
	detector *Detector
	line     *Line
	number   uint64 // in its line
	uses     []Use  // until it has been checked

	parts           list.List // of *part
	inLine, inEnded *list.Element
}

// A part is a range of a use that is still kept. Later uses of the same bytes cut pieces out of it.
type part struct {
	Use
	node
	work   *Work
	inWork *list.Element
}

// Queue adds work to a line, behind a moment that includes the line's earlier work. It returns the
// moment at which the work ends.
func (d *Detector) Queue(line *Line, after *Moment, a Access, uses []Use) (*Work, *Moment) {
	if line.id == 0 {
		lastLineID++
		line.id = lastLineID
	}
	line.last++
	d.accesses++
	a.number = d.accesses
	w := &Work{Access: a, detector: d, line: line, number: line.last, uses: uses}
	end := Gate()
	end.work = w
	end.Open(after)
	return w, end
}

// Host checks uses that the host makes now.
func (d *Detector) Host(site Site, uses []Use) {
	d.accesses++
	for _, u := range uses {
		for _, p := range d.overlapping(u, u.Write) {
			d.report(p, &Access{Site: site, number: d.accesses}, u)
		}
	}
}

func (d *Detector) overlapping(u Use, readsToo bool) []*part {
	found := d.writes.overlapping(u.From, u.To, nil)
	if readsToo {
		found = d.reads.overlapping(u.From, u.To, found)
	}
	return found
}

func (d *Detector) report(p *part, a *Access, u Use) {
	first, second := Side{p.work.Access, p.Write}, Side{*a, u.Write}
	if first.number > second.number { // the earlier call was behind a gate, and so was checked later
		first, second = second, first
	}
	d.Report(first, second, min(p.To, u.To)-max(p.From, u.From))
}

// checkAndKeep compares w with the work that is kept, and keeps it. It returns the clock at w's end.
func (w *Work) checkAndKeep(before clock) clock {
	d := w.detector
	w.inLine = w.line.kept.PushBack(w)
	now := before.merge(clock{{w.line, w.number}})
	for _, u := range w.uses {
		earlier := d.overlapping(u, true)
		w.keep(u)
		for _, p := range earlier {
			ordered := now.covers(p.work)
			if !ordered && (u.Write || p.Write) {
				d.report(p, &w.Access, u)
			}
			// Those bytes of p need not be kept. Whatever races with them from now on races with u too, or else a
			// race on them has just been reported.
			if u.Write || ordered && !p.Write {
				p.cut(u)
			}
		}
	}
	w.uses = nil
	d.enforceLimits(w.line)
	return now
}

func (d *Detector) tree(u Use) *tree {
	if u.Write {
		return &d.writes
	}
	return &d.reads
}

func (w *Work) keep(u Use) {
	p := &part{Use: u, work: w}
	p.inWork = w.parts.PushBack(p)
	w.detector.tree(u).insert(p)
	w.count(p, true)
}

// cut takes the bytes of u out of p.
func (p *part) cut(u Use) {
	if p.From < u.From {
		p.work.keep(Use{p.Buffer, p.From, u.From, p.Write})
	}
	if u.To < p.To {
		p.work.keep(Use{p.Buffer, u.To, p.To, p.Write})
	}
	p.drop()
}

// drop stops keeping p, and its work too if that has no other part.
func (p *part) drop() {
	w, d := p.work, p.work.detector
	d.tree(p.Use).remove(p)
	w.count(p, false)
	w.parts.Remove(p.inWork)
	if w.parts.Len() > 0 {
		return
	}
	if w.inEnded != nil {
		d.ended.Remove(w.inEnded)
	}
	w.line.kept.Remove(w.inLine)
	if w.line.inClosed != nil && w.line.kept.Len() == 0 {
		d.closed.Remove(w.line.inClosed)
		w.line.inClosed = nil
	}
}

func (w *Work) forget() {
	for w.parts.Len() > 0 {
		w.parts.Front().Value.(*part).drop()
	}
}

// count adds p to the totals of ended work, or takes it out. It does nothing until w has ended.
func (w *Work) count(p *part, add bool) {
	switch d, bytes := w.detector, uint64(p.To-p.From); {
	case w.inEnded == nil:
	case add:
		d.endedUses, d.endedBytes = d.endedUses+1, d.endedBytes+bytes
	default:
		d.endedUses, d.endedBytes = d.endedUses-1, d.endedBytes-bytes
	}
}

// End says that w, which may be nil, has run. That orders nothing, but makes it count against the limits.
func (w *Work) End() {
	if w == nil || w.parts.Len() == 0 {
		return
	}
	w.inEnded = w.detector.ended.PushBack(w)
	for e := w.parts.Front(); e != nil; e = e.Next() {
		w.count(e.Value.(*part), true)
	}
	w.detector.enforceLimits(w.line)
}

// Close says that a line will get no more work.
func (d *Detector) Close(l *Line) {
	l.closed = true
	d.enforceLimits(l)
}

// enforceLimits forgets the oldest work until d is within its limits. It is called after each change to a line,
// since l may have become a closed line with kept work.
func (d *Detector) enforceLimits(l *Line) {
	if l.closed && l.inClosed == nil && l.kept.Len() > 0 {
		l.inClosed = d.closed.PushBack(l)
	}
	for d.closed.Len() > mostClosedLines {
		d.closed.Front().Value.(*Line).oldest().forget()
	}
	for d.ended.Len() > leastEndedWork && (d.endedUses > mostEndedUses || d.endedBytes > mostEndedBytes) {
		d.ended.Front().Value.(*Work).forget()
	}
}

// ForgetContext says that no work of a context can run any more.
func (d *Detector) ForgetContext(id uint64) {
	for _, p := range d.overlapping(Use{To: ^uintptr(0)}, true) {
		if p.work.Context == id {
			p.drop()
		}
	}
}
