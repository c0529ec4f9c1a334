package pprofbuild

import (
	"slices"
	"time"
)

// An extent is the time from one moment to another.
type extent struct{ from, to time.Time }

// noteInOuters tells the spans that s is under when it ran, so that they can leave that out of their own
// time. Host time and GPU time are separate sums, so neither is taken from the other. The spans of its own
// stream are not told either, since nestOnStreams has shared out that stream's time.
func (s *span) noteInOuters() {
	for outer := range s.outers {
		switch {
		case outer.onHost() != s.onHost():
		case !s.placed || !outer.placed:
			if outer.length > 0 { // with no times to compare, s is taken to lie inside the nearest that ran
				outer.held = append(outer.held, s)
				return
			}
		case s.onHost() || compareStreams(s, outer) != 0:
			outer.elsewhere = append(outer.elsewhere, extent{s.Start, s.end()})
			if s.onHost() && !s.Start.Before(outer.Start) && !s.end().After(outer.end()) {
				return // outer covers this time for those that it is under
			}
		}
	}
}

// ownTime returns how long s ran while none of the spans in it or under it did. Every span must have
// called noteInOuters.
func (s *span) ownTime() time.Duration {
	// Held spans are taken off by their lengths, which are exact even if their starts are not.
	own := s.length
	for _, inner := range s.held {
		own = max(own-inner.length, 0)
	}
	if len(s.elsewhere) == 0 {
		return own
	}
	held := make([]extent, len(s.held))
	for i, inner := range s.held {
		held[i] = extent{inner.Start, inner.end()}
	}
	onlyElsewhere := s.coveredBy(slices.Concat(held, s.elsewhere)) - s.coveredBy(held)
	return max(own-onlyElsewhere, 0)
}

// coveredBy returns how much of s lies in at least one of extents, which it sorts.
func (s *span) coveredBy(extents []extent) (covered time.Duration) {
	slices.SortFunc(extents, func(a, b extent) int { return a.from.Compare(b.from) })
	var reached time.Duration // from the start of s
	for _, e := range extents {
		from, to := max(e.from.Sub(s.Start), reached), min(e.to.Sub(s.Start), s.length)
		if from < to {
			covered, reached = covered+(to-from), to
		}
	}
	return covered
}
