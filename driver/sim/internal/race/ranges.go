package race

import (
	"slices"
	"sort"
)

// A Range is the bytes from one address up to another, which is greater.
type Range struct{ From, To uint64 }

func (r Range) overlaps(s Range) bool { return r.From < s.To && s.From < r.To }

// shared returns how many bytes are in both r and s, which overlap.
func (r Range) shared(s Range) uint64 { return min(r.To, s.To) - max(r.From, s.From) }

// A rangeSet is ranges in order, with gaps between them.
type rangeSet []Range

func (set rangeSet) overlaps(r Range) bool {
	i := sort.Search(len(set), func(i int) bool { return set[i].To > r.From })
	return i < len(set) && set[i].overlaps(r)
}

// add returns the set with the bytes of r. If that would take more than most ranges, it also gains the gap between
// r and the nearest one.
func (set rangeSet) add(r Range, most int) rangeSet {
	// The ranges from i up to j touch r, and become one with it.
	i := sort.Search(len(set), func(i int) bool { return set[i].To >= r.From })
	j := sort.Search(len(set), func(j int) bool { return set[j].From > r.To })
	switch {
	case i < j:
	case len(set) < most:
		return slices.Insert(set, i, r)
	case i == 0 || j < len(set) && set[j].From-r.To < r.From-set[i-1].To:
		j++
	default:
		i--
	}
	return slices.Replace(set, i, j, Range{min(r.From, set[i].From), max(r.To, set[j-1].To)})
}
