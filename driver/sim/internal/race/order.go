// Package race finds uses of the same bytes, one of them a write, that nothing orders.
//
// Work runs on a [Line], such as a stream. A [Moment] stands for all the work that is ordered before some point,
// as a vector clock with an entry for each line. A piece of work is checked as soon as all that it waits for is
// known: when it is queued, or when the gate before it opens. Simulated time plays no part.
//
// The host needs no clock. It is the host that queues work and opens gates, so work that is being checked comes
// after all that the host has done or seen. The host's own uses therefore cannot race with later work and are
// never kept, and work that it has seen end is forgotten.
//
// Nothing here locks. Moments may join the work of several Detectors, so one lock must guard them all.
package race

import (
	"cmp"
	"container/list"
	"slices"
)

// A Line is work that runs in order, such as a stream's. The zero value has none yet.
type Line struct {
	id       uint64    // given at its first work; sorts the ticks of a clock
	last     uint64    // the number of its latest work
	kept     list.List // of the *Work that later work may still race with, oldest first
	closed   bool
	inClosed *list.Element // in Detector.closed
}

var lastLineID uint64

// oldest returns the first work of l that is still kept, or nil.
func (l *Line) oldest() *Work {
	if first := l.kept.Front(); first != nil {
		return first.Value.(*Work)
	}
	return nil
}

// A tick stands for the work of a line up to a number.
type tick struct {
	line   *Line
	number uint64
}

// hasKeptWork reports whether any of that work is still kept.
func (t tick) hasKeptWork() bool {
	w := t.line.oldest()
	return w != nil && w.number <= t.number
}

// A clock is a vector clock. It has at most one tick for each line, in order of their IDs, and is never changed in
// place.
type clock []tick

func byLine(t tick, l *Line) int { return cmp.Compare(t.line.id, l.id) }

// covers reports whether w is ordered before c.
func (c clock) covers(w *Work) bool {
	i, found := slices.BinarySearchFunc(c, w.line, byLine)
	return found && c[i].number >= w.number
}

// merge returns a clock with the later tick of each line. It leaves out those whose work has all been forgotten,
// so that clocks do not grow with every stream there has ever been.
func (c clock) merge(other clock) clock {
	both := make(clock, 0, max(len(c), len(other)))
	for len(c)+len(other) > 0 {
		var t tick
		switch {
		case len(other) == 0 || len(c) > 0 && c[0].line.id < other[0].line.id:
			t, c = c[0], c[1:]
		case len(c) == 0 || c[0].line != other[0].line:
			t, other = other[0], other[1:]
		default:
			t, c, other = tick{c[0].line, max(c[0].number, other[0].number)}, c[1:], other[1:]
		}
		if t.hasKeptWork() {
			both = append(both, t)
		}
	}
	return both
}

// A Moment stands for all the work that is ordered before it. Nil stands for none.
type Moment struct {
	clock clock // complete only once blockers is 0

	blockers int       // counts its own gate if that is closed, and the earlier moments that are not complete
	blocked  []*Moment // the later moments that count it among their blockers
	work     *Work     // the work that ends at it, until that has been checked
}

// Join returns the moment that follows both.
func Join(a, b *Moment) *Moment {
	switch {
	case a == b || b.empty():
		return a
	case a.empty():
		return b
	}
	m := new(Moment)
	m.follow(a)
	m.follow(b)
	return m
}

func (m *Moment) empty() bool {
	return m == nil || m.blockers == 0 && !slices.ContainsFunc(m.clock, tick.hasKeptWork)
}

// follow puts m after earlier. If earlier is still behind a closed gate, its clock is merged later, by unblock.
func (m *Moment) follow(earlier *Moment) {
	switch {
	case earlier == nil:
	case earlier.blockers > 0:
		m.blockers++
		earlier.blocked = append(earlier.blocked, m)
	default:
		m.clock = m.clock.merge(earlier.clock)
	}
}

// Gate returns a moment whose place in the order is unknown until Open.
func Gate() *Moment { return &Moment{blockers: 1} }

// Open puts a gate after a moment, or after the host alone if that is nil.
func (m *Moment) Open(after *Moment) {
	m.follow(after)
	m.unblock()
}

// unblock removes a blocker, and checks all the work whose order is then known.
func (m *Moment) unblock() {
	for next := []*Moment{m}; len(next) > 0; next = next[1:] {
		m := next[0]
		m.blockers--
		if m.blockers > 0 {
			continue
		}
		if m.work != nil {
			m.clock, m.work = m.work.checkAndKeep(m.clock), nil
		}
		for _, later := range m.blocked {
			later.clock = later.clock.merge(m.clock)
		}
		next, m.blocked = append(next, m.blocked...), nil
	}
}

// Observe says that the host has seen the work before m end. Nothing can race with that work any more, so it is
// forgotten.
func (m *Moment) Observe() {
	if m == nil {
		return
	}
	for _, t := range m.clock {
		for t.hasKeptWork() {
			t.line.oldest().forget()
		}
	}
}
