package gpupprof

import (
	"cmp"
	"slices"
	"time"

	"github.com/cuevent/cuevent/profile"
)

// A span is a record, and its place among the others.
type span struct {
	*profile.Record

	// length is how long it ran, less any end of it that belongs to a span that crossed it on its stream.
	length time.Duration

	parent *span // the one that Record.Parent names, if that is among the records
	holder *span // the innermost that it lies inside on its stream
	outer  *span // the one that it is under in the profile, which is one of those two

	held      []*span  // those whose holder it is
	elsewhere []extent // of the spans under it, at any depth, that are not on its stream
	stack     *stack
}

// spansOf returns a span for each record, with its parent.
func spansOf(records []profile.Record) []*span {
	spans, byID := make([]*span, len(records)), make(map[uint64]*span, len(records))
	for i := range records {
		s := &span{Record: &records[i]}
		if s.State != profile.StateQueued { // the Duration of a queued span is time spent waiting
			s.length = max(s.Duration, 0)
		}
		spans[i], byID[s.ID] = s, s
	}
	for _, s := range spans {
		if s.Parent != 0 {
			s.parent = byID[s.Parent]
		}
	}
	return spans
}

func (s *span) onHost() bool { return s.Device < 0 }

// placed reports whether it is known when s ran. A span that failed with no time has only when it was queued.
func (s *span) placed() bool {
	return !s.Start.IsZero() && s.State != profile.StateQueued && (s.Err == nil || s.Duration > 0)
}

func (s *span) end() time.Time { return s.Start.Add(s.length) }

// compareStreams goes by name only for streams that have no ID, since a stream can be renamed.
func compareStreams(a, b *span) int {
	if a.StreamID == 0 && b.StreamID == 0 {
		return cmp.Or(cmp.Compare(a.Device, b.Device), cmp.Compare(a.Stream, b.Stream))
	}
	return cmp.Or(cmp.Compare(a.Device, b.Device), cmp.Compare(a.StreamID, b.StreamID))
}

// buildTree sets the holder and the outer of each span, and returns the spans with each after its outer.
func buildTree(spans []*span) []*span {
	onStreams := nestOnStreams(spans)
	for _, s := range spans {
		s.outer = cmp.Or(s.parent, s.holder)
	}
	// A request's model and the layers inside it may all be children of the request. The holder is then the closer
	// of the two. One that is not under the parent does other work, and only shares the stream.
	for _, s := range onStreams {
		if s.parent != nil && s.holder != nil && s.holder.isUnder(s.parent) {
			s.outer = s.holder
		}
	}
	return outermostFirst(spans)
}

// outers yields the spans that s is under, from the nearest, up to maxDepth of them.
func (s *span) outers(yield func(*span) bool) {
	for n, outer := 0, s.outer; n < maxDepth && outer != nil && yield(outer); n++ {
		outer = outer.outer
	}
}

func (s *span) isUnder(other *span) bool {
	for outer := range s.outers {
		if outer == other {
			return true
		}
	}
	return false
}

// outermostFirst returns spans with each after its outer. Records that were made by hand can be each
// other's parents, and then one of them loses its outer.
func outermostFirst(spans []*span) []*span {
	ordered := make([]*span, 0, len(spans))
	reachedFrom := make(map[*span]*span, len(spans))
	for _, first := range spans {
		done := len(ordered)
		for s := first; s != nil && reachedFrom[s] == nil; s = s.outer {
			ordered, reachedFrom[s] = append(ordered, s), first
			if reachedFrom[s.outer] == first {
				s.outer = nil
			}
		}
		slices.Reverse(ordered[done:])
	}
	return ordered
}
