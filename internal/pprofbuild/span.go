package pprofbuild

import (
	"cmp"
	"slices"
	"time"

	"github.com/cuevent/cuevent/profile"
)

// A span is a record, and its place among the others. That of a kernel is one too, and has nothing in it or under it.
type span struct {
	*profile.Record

	// length is how long it ran, less any end of it that belongs to a span that crossed it on its stream.
	// A kernel loses the part that an earlier kernel overlaps.
	length time.Duration
	placed bool // it ran, and Start says when

	parent *span // the one that Record.Parent names, if that is among the records
	holder *span // the innermost that it lies inside on its stream
	outer  *span // the one that it is under in the profile, which is one of those two

	held      []*span  // those whose holder it is
	elsewhere []extent // of the spans under it, at any depth, that are not on its stream
	stack     *stack

	kernelTime time.Duration // the sum of the kernels in it or under it, at any depth
	lastKernel *span         // the latest that was added to that

	summed bool                  // it is from a log, so its kernels come as sums
	sums   []profile.KernelStats // of its own kernels, if they came with it
}

// spansOf returns a span for each record, with its parent, unless it is notable. Those of kernels are apart.
func spansOf(records []profile.Record) (spans, kernels []*span) {
	all, byID := make([]span, len(records)), map[uint64]*span{}
	for i := range records {
		s := &all[i]
		if s.Record = &records[i]; s.Notable {
			continue
		}
		length, ran := lengthOf(s.Record)
		s.length, s.placed = max(length, 0), ran && !s.Start.IsZero()
		if s.Kind == profile.KindSpan {
			spans, byID[s.ID] = append(spans, s), s
		} else {
			kernels = append(kernels, s)
		}
	}
	for i := range all {
		if s := &all[i]; s.Parent != 0 {
			s.parent = byID[s.Parent]
		}
	}
	return spans, kernels
}

// lengthOf returns how long the work of rec ran, if that is known.
func lengthOf(rec *profile.Record) (length time.Duration, ran bool) {
	switch {
	case rec.Err == nil && rec.State != profile.StateQueued: // the Duration of a queued span is time spent waiting
		return rec.Duration, true
	case rec.Err != nil && rec.Device < 0 && !rec.Start.IsZero() && !rec.Ended.IsZero():
		return rec.Ended.Sub(rec.Start), true
	}
	return 0, false
}

func (s *span) onHost() bool { return s.Device < 0 }

func (s *span) end() time.Time { return s.Start.Add(s.length) }

// compareStreams goes by name only for streams that have no ID, since a stream can be renamed. Each branch of a graph counts as a stream.
func compareStreams(a, b *span) int {
	if a.StreamID == 0 && b.StreamID == 0 {
		return cmp.Or(cmp.Compare(a.Device, b.Device), cmp.Compare(a.Stream, b.Stream), cmp.Compare(a.Process, b.Process))
	}
	return cmp.Or(cmp.Compare(a.Device, b.Device), cmp.Compare(a.StreamID, b.StreamID), cmp.Compare(a.Branch, b.Branch))
}

// buildTree sets the outer of each span, and returns the spans with each after its outer. onStreams is from nestOnStreams.
func buildTree(spans, onStreams []*span) []*span {
	for _, s := range spans {
		s.outer = cmp.Or(s.parent, s.holder)
	}
	for _, s := range onStreams {
		s.preferHolder()
	}
	return outermostFirst(spans)
}

// preferHolder puts s under its holder, if that is under its parent. A request's model and the layers inside it may all be
// children of the request, and the holder is then the closer of the two. One that is not under the parent does other
// work, and only shares the stream.
func (s *span) preferHolder() {
	if s.parent != nil && s.holder != nil && s.holder.isUnder(s.parent) {
		s.outer = s.holder
	}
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
