package pprofbuild

import (
	"cmp"
	"log/slog"
	"slices"
	"sort"
	"time"

	"github.com/cuevent/cuevent/profile"
)

const (
	// noSpan is the frame above the kernels that belong to no span.
	noSpan = "(no span)"
	// kernelsUnknown ends the name of the leaf that has a GPU span's own time, if that may hide kernels.
	kernelsUnknown = " (kernels unknown)"
)

// placeKernels sets the holder and the outer of each kernel. onStreams is from nestOnStreams, and its spans must have
// their outers. Afterwards each moment of a stream belongs to at most one kernel.
//
// It returns the time that it took from kernels because an earlier one of their stream was still running. The earlier one keeps
// that time, since a kernel that is let start early mostly spends it waiting for that one.
func placeKernels(kernels, onStreams []*span) (overlap time.Duration) {
	placed := make([]*span, 0, len(kernels))
	for _, k := range kernels {
		k.outer = k.parent
		if p := k.parent; p != nil && p.StreamID == k.StreamID && p.Branch != k.Branch {
			k.editRecord().Branch = p.Branch // only spans are known to be on a branch of a graph
		}
		if k.placed {
			placed = append(placed, k)
		}
	}
	slices.SortFunc(placed, func(a, b *span) int {
		return cmp.Or(byStreamAndStart(a, b), cmp.Compare(b.length, a.length), cmp.Compare(a.ID, b.ID))
	})
	onStreams = slices.SortedStableFunc(slices.Values(onStreams), byStreamAndStart)

	var reached time.Time // the latest end so far on this stream
	for i, k := range placed {
		if i == 0 || compareStreams(k, placed[i-1]) != 0 {
			reached = k.Start
		}
		if shared := min(reached.Sub(k.Start), k.length); shared > 0 {
			start := k.Start.Add(shared)
			k.editRecord().Start, k.length, overlap = start, k.length-shared, overlap+shared
		}
		if k.end().After(reached) {
			reached = k.end()
		}
		if k.holder = holderOf(k, onStreams); k.holder != nil {
			k.holder.held = append(k.holder.held, k)
			k.preferHolder()
		}
	}
	return overlap
}

func byStreamAndStart(a, b *span) int { return cmp.Or(compareStreams(a, b), a.Start.Compare(b.Start)) }

// editRecord gives s a copy of its record, so that a change does not reach the caller's, and returns that.
func (s *span) editRecord() *profile.Record {
	own := *s.Record
	s.Record = &own
	return s.Record
}

// holderOf returns the span whose time on the stream k used, or nil. That is the innermost around its middle. But the
// clocks of kernels and spans can differ by more than a short kernel's length, so in doubt it is the one that k belongs to.
func holderOf(k *span, byStart []*span) *span {
	middle := k.Start.Add(k.length / 2)
	found := innermostAt(k, middle, byStart)
	p := k.parent
	if p == nil || p.onHost() || !p.placed || compareStreams(p, k) != 0 {
		return found
	}
	if found == nil || !found.surelyOverlaps(k) || middle.Before(p.Start) || !middle.Before(p.Start.Add(p.Duration)) {
		return p
	}
	return found
}

// innermostAt returns the innermost span that was running at t on the stream of k, or nil.
func innermostAt(k *span, t time.Time, byStart []*span) *span {
	begun := sort.Search(len(byStart), func(i int) bool {
		return cmp.Or(compareStreams(byStart[i], k), byStart[i].Start.Compare(t)) > 0
	})
	if begun == 0 || compareStreams(byStart[begun-1], k) != 0 {
		return nil
	}
	for s := range byStart[begun-1].andHolders {
		if t.Before(s.end()) {
			return s
		}
	}
	return nil
}

// andHolders yields s, unless it is nil, and then the spans that it lies inside on its stream, up to maxDepth in all.
func (s *span) andHolders(yield func(*span) bool) {
	for n := 0; n < maxDepth && s != nil && yield(s); n++ {
		s = s.holder
	}
}

// creditKernel adds the time of kernel k, once, to each span that it is under or lies inside.
func creditKernel(k *span) {
	credit := func(s *span) bool {
		if s.lastKernel != k {
			s.lastKernel, s.kernelTime = k, s.kernelTime+k.Duration
		}
		return true
	}
	k.outers(credit)
	k.holder.andHolders(credit)
}

// hasAllKernels reports whether the kernels that s was credited with account for its busy time, to within a rounding of clocks.
// A log has the sums of all.
func (s *span) hasAllKernels() bool {
	return s.Traced && (s.summed || s.kernelTime >= s.Busy-s.Busy/1000)
}

// wholeName returns the name that a kernel's Name is short for, or "".
func wholeName(k *span) string {
	for _, attr := range k.Attrs {
		if attr.Key == "name" && attr.Value.Kind() == slog.KindString {
			return attr.Value.String()
		}
	}
	return ""
}
