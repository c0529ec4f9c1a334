package race

import "container/list"

// A Work is one piece of work on a line, with the uses that it makes.
type Work struct {
	Access
	detector *Detector
	line     *Line
	number   uint64 // in its line
	uses     []Use  // until it has been checked

	parts           *part // the first of a list
	inLine, inEnded *list.Element
}

// A part is a range of a use that is still kept. Later uses of the same bytes cut pieces out of it.
type part struct {
	Use
	node
	work  *Work
	group *group

	previous, next *part // in its work; unlike a list.List, these let a part move without allocating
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

func (w *Work) groupKey(u Use) groupKey { return groupKey{w.line, w.Site, u.Write, u.Shape} }

// keep adds u, which shares no bytes with the rest of its group, to the parts of w.
func (w *Work) keep(u Use) {
	d, key := w.detector, w.groupKey(u)
	g := d.groupOf[key]
	if g == nil {
		if d.groupOf == nil {
			d.groupOf = map[groupKey]*group{}
		}
		g = &group{groupKey: key}
		g.inDetector, d.groupOf[key] = d.groups.PushBack(g), g
	}
	p := &part{Use: u, group: g}
	w.link(p)
	g.insert(p)
}

// moveTo makes p stand for u, a later use of the same bytes by w.
func (p *part) moveTo(w *Work, u Use) {
	earlier := p.work
	earlier.unlink(p)
	p.Use = u
	w.link(p)
	earlier.dropIfEmpty()
}

// link puts p among the parts of w.
func (w *Work) link(p *part) {
	p.work, p.previous, p.next = w, nil, w.parts
	if p.next != nil {
		p.next.previous = p
	}
	w.parts = p
	w.count(p, true)
}

func (w *Work) unlink(p *part) {
	if p.next != nil {
		p.next.previous = p.previous
	}
	if p.previous != nil {
		p.previous.next = p.next
	} else {
		w.parts = p.next
	}
	w.count(p, false)
}

// cut takes the bytes of r out of p. It stops keeping p's group and work if they have nothing else.
func (p *part) cut(r Range) {
	w, g, d := p.work, p.group, p.work.detector
	g.remove(p)
	w.unlink(p)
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
	w.dropIfEmpty()
}

// dropIfEmpty stops keeping w if it has no parts.
func (w *Work) dropIfEmpty() {
	d := w.detector
	if w.parts != nil || w.uses != nil { // work that is being checked is about to get another part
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
	for w.parts != nil {
		w.parts.cut(w.parts.Range)
	}
}
