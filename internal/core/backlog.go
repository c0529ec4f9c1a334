package core

import "slices"

// A Backlog lists unfinished things, oldest first. Finishing one costs nothing here: it is
// passed over from then on, and dropped when the list next needs room. So the list holds
// at most about four times as many as were ever unfinished at once. Its owner must lock it.
type Backlog[T interface{ Finished() bool }] struct {
	entries []T
	first   int // those before it have finished, and been cleared
}

// Add appends an entry.
func (b *Backlog[T]) Add(entry T) {
	if len(b.entries) == cap(b.entries) {
		unfinished := slices.DeleteFunc(slices.Delete(b.entries, 0, b.first), T.Finished)
		b.entries, b.first = slices.Grow(unfinished, len(unfinished)), 0
	}
	b.entries = append(b.entries, entry)
}

// SkipFinished drops the finished entries at the front, and returns the rest, of which some later
// ones may have finished too. The result is valid until b next changes.
func (b *Backlog[T]) SkipFinished() []T {
	for ; b.first < len(b.entries) && b.entries[b.first].Finished(); b.first++ {
		clear(b.entries[b.first : b.first+1])
	}
	return b.entries[b.first:]
}
