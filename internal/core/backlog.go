package core

import "slices"

// A backlog lists unfinished things, oldest first. Finishing one costs nothing here: it is
// passed over from then on, and dropped when the list next needs room. So the list holds
// at most about four times as many as were ever unfinished at once.
type backlog[T interface{ Finished() bool }] struct {
	entries []T
	first   int // those before it are known to have finished
}

func (b *backlog[T]) add(entry T) {
	if len(b.entries) == cap(b.entries) {
		unfinished := b.prune()
		b.entries = slices.Grow(unfinished, len(unfinished))
	}
	b.entries = append(b.entries, entry)
}

// fromOldest returns the entries from the oldest unfinished one on, until b next changes.
func (b *backlog[T]) fromOldest() []T {
	for b.first < len(b.entries) && b.entries[b.first].Finished() {
		b.first++
	}
	return b.entries[b.first:]
}

// prune drops the finished entries and returns the others, until b next changes.
func (b *backlog[T]) prune() []T {
	b.entries, b.first = slices.DeleteFunc(slices.Delete(b.entries, 0, b.first), T.Finished), 0
	return b.entries
}
