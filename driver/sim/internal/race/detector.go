package race

import (
	"container/list"
	"iter"
)

// A Detector keeps the uses that later ones may race with. Its first three fields must be set.
type Detector struct {
	// Report is called for each race that is found, with the access that was made first.
	Report func(first, second Side, bytes uint64)
	// Unchecked is called for a use that may race with work of which only a summary is left.
	Unchecked func(Side)
	Limits    Limits

	peers     []*Detector
	groups    list.List // of *group
	groupOf   map[groupKey]*group
	summaries list.List // of *summary

	ended       list.List // of the *Work that has run and is still kept, oldest first
	endedRanges int
	endedBytes  uint64
	closed      list.List // of the closed lines that have work kept, or a summary
}

// A Use is a range of bytes that is read or written.
type Use struct {
	Range
	Write bool
	// Shape says that the bytes seem only to describe a buffer. Many buffers may share them, so two such uses never race.
	Shape bool
	// Field is the field of a struct through which the bytes were found, if the struct has others.
	Field string
	// Buffer keeps the memory alive, so that no other buffer gets its address. It is nil if the memory is not Go's.
	Buffer any
}

// lastAccess numbers the accesses of all Detectors.
var lastAccess uint64

// Share has d and other, which stand for two processes, compare their later uses of Go's memory with each other's.
// Call it once for each pair.
func (d *Detector) Share(other *Detector) {
	d.peers, other.peers = append(d.peers, other), append(other.peers, d)
}

// Queue adds work to a line, behind a moment that includes the line's earlier work. It returns the
// moment at which the work ends.
func (d *Detector) Queue(line *Line, after *Moment, a Access, uses []Use) (*Work, *Moment) {
	lastAccess++
	a.number = lastAccess
	w := &Work{Access: a, detector: d, line: line, number: line.next(), uses: uses}
	end := Gate()
	end.work = w
	end.Open(after)
	return w, end
}

// Host checks uses that the host makes now.
func (d *Detector) Host(site Site, uses []Use) {
	lastAccess++
	for _, u := range uses {
		d.check(&Access{Site: site, number: lastAccess}, u, nil)
	}
}

// checkAndKeep compares w with the work that is kept, and keeps it. It returns the clock at w's end.
func (w *Work) checkAndKeep(before clock) clock {
	d := w.detector
	w.inLine = w.line.kept.PushBack(w)
	now := before.merge(clock{{w.line, w.number}})
	for _, u := range w.uses {
		d.check(&w.Access, u, now)
		w.supersede(u, now)
	}
	w.uses = nil
	d.enforceLimits(w.line)
	return now
}

// check reports the races of a use that comes after now.
func (d *Detector) check(a *Access, u Use, now clock) {
	d.checkAgainst(d, a, u, now)
	if u.Buffer != nil {
		for _, peer := range d.peers {
			d.checkAgainst(peer, a, u, now)
		}
	}
}

// checkAgainst is check for the work that one Detector keeps. It reports one race for each group, since any other
// would name the same lines of code.
func (d *Detector) checkAgainst(keeper *Detector, a *Access, u Use, now clock) {
	for g := range each[*group](&keeper.groups) {
		if !u.Write && !g.write || u.Shape && g.shape || !g.root.extent.overlaps(u.Range) {
			continue
		}
		if p := g.firstAfter(now.upTo(g.line), u.Range); p != nil {
			first, second := Side{p.work.Access, p.Write, p.Field}, Side{*a, u.Write, u.Field}
			if first.number > second.number { // the earlier call was behind a gate, and so was checked later
				first, second = second, first
			}
			d.Report(first, second, p.shared(u.Range))
		}
	}
	for s := range each[*summary](&keeper.summaries) {
		if now.upTo(s.line) < s.upTo && s.conflicts(u) {
			d.Unchecked(Side{*a, u.Write, u.Field})
		}
	}
}

// supersede keeps u, and takes its bytes out of the uses that are ordered before it, since whatever races with those
// from now on races with u too. A read does not supersede a write, which a later read can race with. Likewise, a
// shape supersedes only shapes.
func (w *Work) supersede(u Use, now clock) {
	kept := false
	for g := range each[*group](&w.detector.groups) {
		if !u.Write && g.write || u.Shape && !g.shape || !g.root.extent.overlaps(u.Range) {
			continue
		}
		if g.groupKey == w.groupKey(u) && g.root.repeat(w, &u) {
			kept = true
			continue
		}
		upTo := now.upTo(g.line)
		for p := g.firstUpTo(upTo, u.Range); p != nil; p = g.firstUpTo(upTo, u.Range) {
			p.cut(u.Range)
		}
	}
	if !kept {
		w.keep(u)
	}
}

// ForgetContext says that no work of a context can run any more.
func (d *Detector) ForgetContext(id uint64) {
	lines := map[*Line]bool{}
	for g := range each[*group](&d.groups) {
		lines[g.line] = true
	}
	for l := range lines {
		for w := range each[*Work](&l.kept) {
			if w.Context == id {
				w.forget()
			}
		}
	}
	for s := range each[*summary](&d.summaries) {
		if s.context == id {
			s.forget()
		}
	}
}

// each yields the values of a list. The loop's body may remove the one that it was given.
func each[T any](l *list.List) iter.Seq[T] {
	return func(yield func(T) bool) {
		for e := l.Front(); e != nil; {
			next := e.Next()
			if !yield(e.Value.(T)) {
				return
			}
			e = next
		}
	}
}
