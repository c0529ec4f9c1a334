package pprofbuild

import (
	"cmp"
	"time"

	"github.com/cuevent/cuevent/profile"
)

// AddRestored adds what a Recorder has of a log: its records, and the sums of all kernels, which are under their span's name at the root. It
// leaves out the records of single kernels, since a log has them only for slow and failed spans. evicted counts the spans that are not among the records.
func (b *Builder) AddRestored(records []profile.Record, sums []profile.KernelStats, evicted uint64) {
	b.addLooseSums(sums)
	spans, _ := spansOf(records)
	for _, s := range spans {
		s.summed = true
	}
	b.addAll(spans, nil)
	b.notes.evicted = evicted
}

// addLooseSums adds sums of kernels that come with no span's record.
func (b *Builder) addLooseSums(sums []profile.KernelStats) {
	for _, k := range sums {
		b.addSum(&k, labels{device: k.Device, anyStream: true}, b.stacks.findOrAddKey(stackKey{name: cmp.Or(k.Span, noSpan)}))
	}
}

// addSums adds the sums that came with s, as leaves under it.
func (b *Builder) addSums(s *span) {
	for _, k := range s.sums {
		b.addSum(&k, labels{s.Process, k.Device, s.Stream, s.onHost()}, s.stack)
	}
}

func (b *Builder) addSum(k *profile.KernelStats, where labels, outer *stack) {
	leaf := b.stacks.findOrAddKey(stackKey{outer: outer, name: k.Name})
	b.add(where, leaf, kernelCount, int64(min(k.Count, 1<<62)))
	b.add(where, leaf, gpuTime, int64(max(k.Total, 0)))
	b.notes.tracing, b.notes.summed = true, true
}

// summedTime returns how much of the own time of s is in sums of kernels.
func (s *span) summedTime() (busy time.Duration) {
	switch {
	case !s.summed || s.onHost():
	case s.Traced:
		busy = s.Busy
		for _, inner := range s.held {
			busy -= inner.Busy
		}
	default:
		for _, k := range s.sums {
			busy += k.Total
		}
	}
	return max(busy, 0)
}
