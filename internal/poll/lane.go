package poll

import "time"

// A lane holds the watches of one stream. It exists only while it has some.
type lane struct {
	lazy    bool
	watches watchHeap
	active  time.Duration // when a watch last arrived or finished
	due     time.Duration
	index   int // in the schedule
}

// watchHeap has the earliest place first.
type watchHeap []entry

// An entry repeats its watch's position, so that sorting reads no cold memory.
type entry struct {
	*Watch
	position uint64
}

func (h watchHeap) Len() int           { return len(h) }
func (h watchHeap) Less(i, j int) bool { return h[i].position < h[j].position }

func (h watchHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = int32(i), int32(j)
}

func (h *watchHeap) Push(x any) {
	w := x.(*Watch)
	w.index, *h = int32(len(*h)), append(*h, entry{w, w.Place.Position})
}

func (h *watchHeap) Pop() any { return popLast((*[]entry)(h)).Watch }

// A schedule is a heap of lanes with the earliest due first.
type schedule []*lane

func (a schedule) Len() int           { return len(a) }
func (a schedule) Less(i, j int) bool { return a[i].due < a[j].due }

func (a schedule) Swap(i, j int) {
	a[i], a[j] = a[j], a[i]
	a[i].index, a[j].index = i, j
}

func (a *schedule) Push(x any) {
	l := x.(*lane)
	l.index, *a = len(*a), append(*a, l)
}

func (a *schedule) Pop() any { return popLast((*[]*lane)(a)) }

func popLast[T any](s *[]T) T {
	n := len(*s) - 1
	last := (*s)[n]
	clear((*s)[n:])
	*s = (*s)[:n]
	return last
}
