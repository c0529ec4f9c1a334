package pprofbuild

import (
	"cmp"
	"slices"
	"time"
)

// nestOnStreams finds which spans lie inside which on each stream. It returns the spans that it could
// place there, by stream and in the order in which they began.
//
// Afterwards each moment of a stream belongs to one innermost span. Where two spans overlap and neither
// holds the other, as when goroutines share a stream, the earlier one is cut short.
func nestOnStreams(all []*span) []*span {
	spans := slices.DeleteFunc(slices.Clone(all), func(s *span) bool { return s.onHost() || !s.placed })
	sortAsBegun(spans)
	var open []*span // each holds the next
	for i, s := range spans {
		if i > 0 && compareStreams(s, spans[i-1]) != 0 {
			open = nil
		}
		open = enter(open, s)
	}
	for _, s := range spans {
		if s.holder != nil {
			s.holder.held = append(s.holder.held, s)
		}
	}
	return spans
}

// enter takes the spans that were open on a stream before s began, and returns those that are open after.
func enter(open []*span, s *span) []*span {
	var inside []*span // these seem to begin before s, but within their uncertainty it holds them
	for len(open) > 0 && !open[len(open)-1].holds(s) {
		last := open[len(open)-1]
		open = open[:len(open)-1]
		switch {
		case len(inside) < maxDepth && s.holds(last):
			inside = append(inside, last)
		case last.surelyOverlaps(s):
			last.length = max(s.Start.Sub(last.Start), 0)
		}
	}
	for _, next := range slices.Backward(append(inside, s)) {
		next.holder = nil
		if len(open) > 0 {
			next.holder = open[len(open)-1]
		}
		open = append(open, next)
	}
	return open
}

// slack returns by how much the distance between two spans can be wrong. Their lengths are exact, but each is put on the
// host's clock separately.
func slack(a, b *span) time.Duration { return a.Uncertainty + b.Uncertainty }

func (s *span) surelyOverlaps(other *span) bool {
	return min(s.end().Sub(other.Start), other.end().Sub(s.Start)) > slack(s, other)
}

// holds reports whether inner ran inside s, on the same stream. If their times allow both answers, it goes by
// the order of the calls that started and ended them, and failing that by where most of inner lies.
func (s *span) holds(inner *span) bool {
	sticksOut := max(s.Start.Sub(inner.Start), inner.end().Sub(s.end()))
	if sticksOut > slack(s, inner) || !s.longEnoughFor(inner) {
		return false
	}
	if s.surelyOverlaps(inner) {
		return true
	}
	if !slices.ContainsFunc([]time.Time{s.Queued, s.Ended, inner.Queued, inner.Ended}, time.Time.IsZero) {
		if s.Ended.Before(inner.Queued) || inner.Ended.Before(s.Queued) {
			return false
		}
		if s.Queued.Before(inner.Queued) && inner.Ended.Before(s.Ended) {
			return true
		}
	}
	middle := inner.Start.Add(inner.length / 2)
	return inner.parent == s || !middle.Before(s.Start) && middle.Before(s.end())
}

// longEnoughFor reports whether s could hold inner. A parent can, even if two timers disagree about
// that. Of two others that are equally long, the one that was started first has the lower ID.
func (s *span) longEnoughFor(inner *span) bool {
	if inner.parent == s || s.length > inner.length {
		return true
	}
	return s.length == inner.length && s.parent != inner && s.ID <= inner.ID
}

// sortAsBegun sorts spans by stream and start. Work begins in the order in which it was queued, so that
// order decides where the starts are too uncertain to.
func sortAsBegun(spans []*span) {
	// The spans of a replay have the Queued of their launch, which began first.
	replayed := func(s *span) int {
		if s.parent != nil && s.parent.Queued.Equal(s.Queued) {
			return 1
		}
		return 0
	}
	slices.SortFunc(spans, func(a, b *span) int {
		if order := cmp.Or(compareStreams(a, b), a.Queued.Compare(b.Queued)); order != 0 {
			return order
		}
		return cmp.Or(replayed(a)-replayed(b), a.Start.Compare(b.Start), cmp.Compare(b.length, a.length), cmp.Compare(a.ID, b.ID))
	})
	began := make(map[*span]time.Time, len(spans))
	var latest *span
	for _, s := range spans {
		if latest == nil || compareStreams(s, latest) != 0 || s.Start.After(latest.Start) || latest.Start.Sub(s.Start) > slack(s, latest) {
			latest = s
		}
		began[s] = latest.Start
	}
	slices.SortStableFunc(spans, func(a, b *span) int { return cmp.Or(compareStreams(a, b), began[a].Compare(began[b])) })
}
