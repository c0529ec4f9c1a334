package race

import (
	"cmp"
	"slices"
)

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

// coversRetired reports whether t stands for all the work of a retired line that a pool still has in its summary.
func (t tick) coversRetired() bool {
	r := t.line.retired
	return r.pool != nil && r.pool.summary != nil && t.number >= r.upTo
}

// matters reports whether later work can race with any of t's.
func (t tick) matters() bool { return t.hasKeptWork() || t.line.summary != nil || t.coversRetired() }

// A clock is a vector clock. It has at most one tick for each line, in order of their IDs. Once a moment has it, it
// is never changed in place.
type clock []tick

func byLine(t tick, l *Line) int { return cmp.Compare(t.line.id, l.id) }

// upTo returns the number up to which the work of l is ordered before c, or has been seen by the host.
func (c clock) upTo(l *Line) uint64 {
	if i, found := slices.BinarySearchFunc(c, l, byLine); found {
		return max(c[i].number, l.seen)
	}
	return l.seen
}

// merge returns a clock with the later tick of each line. It leaves out those of lines that have no work left to
// race with, and of retired lines, so that clocks do not grow with every stream there has ever been.
func (c clock) merge(other clock) clock {
	both := make(clock, 0, max(len(c), len(other)))
	var retired []*Line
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
		if t.hasKeptWork() || t.line.summary != nil {
			both = append(both, t)
		}
		if t.coversRetired() {
			retired = append(retired, t.line)
		}
	}
	return both.advancePools(retired)
}

// advancePools notes in c that it comes after some retired lines. A pool's tick stands for all its lines up to a
// number, so it can only move on to the next. That c also follows a later one is lost, which may leave a use
// unchecked, but never hides a race.
func (c clock) advancePools(retired []*Line) clock {
	slices.SortFunc(retired, func(a, b *Line) int { return cmp.Compare(a.retired.number, b.retired.number) })
	for _, l := range retired {
		next := tick{l.retired.pool, l.retired.number}
		if c.upTo(next.line)+1 != next.number {
			continue
		}
		if i, found := slices.BinarySearchFunc(c, next.line, byLine); found {
			c[i] = next
		} else {
			c = slices.Insert(c, i, next)
		}
	}
	return c
}
