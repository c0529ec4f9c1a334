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
// Checking a use costs one search for each place in the program, on each line, that has uses kept. It does not
// matter how many of those uses it overlaps.
//
// Nothing here locks. Moments may join the work of several Detectors, so one lock must guard them all.
package race

import (
	"container/list"
	"slices"
)

// A Line is work that runs in order, such as a stream's. The zero value has none yet.
type Line struct {
	id      uint64    // given at its first work; sorts the ticks of a clock
	last    uint64    // the number of its latest work
	seen    uint64    // the host has seen its work end up to this number
	kept    list.List // of the *Work that later work may still race with, oldest first
	summary *summary  // of the work before that, if a limit was reached

	closed   bool
	inClosed *list.Element // in Detector.closed
	retired  retirement
}

var lastLineID uint64

// next returns the number for more work on l.
func (l *Line) next() uint64 {
	if l.id == 0 {
		lastLineID++
		l.id = lastLineID
	}
	l.last++
	return l.last
}

// oldest returns the first work of l that is still kept, or nil.
func (l *Line) oldest() *Work {
	if first := l.kept.Front(); first != nil {
		return first.Value.(*Work)
	}
	return nil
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
	return m == nil || m.blockers == 0 && !slices.ContainsFunc(m.clock, tick.matters)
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
	for _, t := range m.clock.merge(nil) { // merging puts pools in the place of the lines that have been retired since
		t.line.seen = max(t.line.seen, t.number)
		for t.hasKeptWork() {
			t.line.oldest().forget()
		}
		if s := t.line.summary; s != nil && s.upTo <= t.number {
			s.forget()
		}
	}
}
