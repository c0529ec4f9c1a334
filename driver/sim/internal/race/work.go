package race

import "container/list"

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
	group  *group
	inWork *list.Element
}

// A group has the reads, or the writes, that one place in the program has made on one line. Each supersedes those
// before it, so they share no bytes. A group is never empty.
type group struct {
	groupKey
	tree
	inDetector *list.Element
}

type groupKey struct {
	line         *Line
	site         Site
	write, shape bool
}

// keep adds u, which shares no bytes with the rest of its group, to the parts of w.
func (w *Work) keep(u Use) {
	d, key := w.detector, groupKey{w.line, w.Site, u.Write, u.Shape}
	g := d.groupOf[key]
	if g == nil {
		if d.groupOf == nil {
			d.groupOf = map[groupKey]*group{}
		}
		g = &group{groupKey: key}
		g.inDetector, d.groupOf[key] = d.groups.PushBack(g), g
	}
	p := &part{Use: u, work: w, group: g}
	p.inWork = w.parts.PushBack(p)
	g.insert(p)
	w.count(p, true)
}

// cut takes the bytes of r out of p. It stops keeping p's group and work if they have nothing else.
func (p *part) cut(r Range) {
	w, g, d := p.work, p.group, p.work.detector
	g.remove(p)
	w.parts.Remove(p.inWork)
	w.count(p, false)
	if p.From < r.From {
		w.keep(p.within(Range{p.From, r.From}))
	}
	if r.To < p.To {
		w.keep(p.within(Range{r.To, p.To}))
	}

	if g.root == nil {
		d.groups.Remove(g.inDetector)
		delete(d.groupOf, g.groupKey)
	}
	if w.parts.Len() > 0 || w.uses != nil { // work that is being checked is about to get another part
		return
	}
	if w.inEnded != nil {
		d.ended.Remove(w.inEnded)
	}
	w.line.kept.Remove(w.inLine)
	d.listIfClosed(w.line)
}

// within returns u for only some of its bytes.
func (u Use) within(r Range) Use {
	u.Range = r
	return u
}

// forget stops keeping w.
func (w *Work) forget() {
	for p := range each[*part](&w.parts) {
		p.cut(p.Range)
	}
}
