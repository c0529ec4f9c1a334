package gpuotel

import (
	"slices"
	"sort"
	"time"
)

const (
	// exactBlocks is how many of the latest blocks are never merged.
	exactBlocks = 4096
	// ageToLength limits merging: a merged block is at most 1/ageToLength as long as it is old. Going back in
	// time, the age then grows by at least that fraction with every second block, so fewer than 3,000 merged
	// blocks cover any time.Duration.
	ageToLength = 32
	maxBlocks   = 2 * exactBlocks
)

// A union measures the time covered by intervals that come in any order, in bounded memory.
//
// It merges old intervals into blocks that know how much of them is covered, but not where. An
// interval that reaches only part of the way into such a block counts for nothing there. So the
// total is never too high, and a span around any number of others loses at most 1/ageToLength of
// the age of its start, and likewise of its end.
type union struct {
	blocks []block // in order, and not overlapping
	total  time.Duration
}

// A block is a range of time, of which intervals cover all or, once blocks have been merged, a part.
type block struct{ start, end, covered time.Duration }

func (b block) hasGaps() bool { return b.covered < b.end-b.start }

func (u *union) add(start, end time.Duration) {
	// The interval touches the blocks from first up to, but not including, last.
	first := sort.Search(len(u.blocks), func(i int) bool { return u.blocks[i].end >= start })
	last := sort.Search(len(u.blocks), func(i int) bool { return u.blocks[i].start > end })
	// Where the interval begins or ends inside a merged block, it is not known whether that part is
	// counted already, so the part is cut off.
	if first < last && u.blocks[first].hasGaps() && u.blocks[first].start < start {
		start, first = u.blocks[first].end, first+1
	}
	if first < last && u.blocks[last-1].hasGaps() && u.blocks[last-1].end > end {
		end, last = u.blocks[last-1].start, last-1
	}
	if start >= end {
		return
	}
	for _, b := range u.blocks[first:last] {
		start, end, u.total = min(start, b.start), max(end, b.end), u.total-b.covered
	}
	u.total += end - start
	u.blocks = slices.Replace(u.blocks, first, last, block{start, end, end - start})
	if len(u.blocks) >= maxBlocks {
		u.mergeOld()
	}
}

// mergeOld joins neighbours among all but the latest blocks, into blocks that are longer the older they are.
func (u *union) mergeOld() {
	old, latest := len(u.blocks)-exactBlocks, u.blocks[len(u.blocks)-1].end
	merged := u.blocks[:1]
	for _, b := range u.blocks[1:old] {
		if into := &merged[len(merged)-1]; b.end-into.start <= (latest-b.end)/ageToLength {
			into.end, into.covered = b.end, into.covered+b.covered
		} else {
			merged = append(merged, b)
		}
	}
	u.blocks = append(merged, u.blocks[old:]...)
}
