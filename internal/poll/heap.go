package poll

import (
	"cmp"
	"container/heap"
	"slices"
)

// A minHeap has the item with the least key first, and keeps each item told of its index.
type minHeap[K cmp.Ordered, T any] []entry[K, T]

type entry[K cmp.Ordered, T any] struct {
	item  T
	key   K
	index *int32
}

func (h *minHeap[K, T]) push(item T, key K, index *int32) {
	*index, *h = int32(len(*h)), append(*h, entry[K, T]{item, key, index})
	heap.Fix(h, len(*h)-1)
}

func (h *minHeap[K, T]) setKey(index int32, key K) {
	(*h)[index].key = key
	heap.Fix(h, int(index))
}

func (h *minHeap[K, T]) remove(index int32) { heap.Remove(h, int(index)) }

// These are for container/heap. Entries do not pass through Push or Pop, which would allocate.

func (h minHeap[K, T]) Len() int           { return len(h) }
func (h minHeap[K, T]) Less(i, j int) bool { return h[i].key < h[j].key }
func (h *minHeap[K, T]) Push(any)          {}

func (h minHeap[K, T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	*h[i].index, *h[j].index = int32(i), int32(j)
}

func (h *minHeap[K, T]) Pop() any {
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return nil
}
