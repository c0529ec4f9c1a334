package core

import (
	"slices"
	"sync"
)

// A roll lists every event that a context has for marks, idle or not. It is how
// the events of dropped fences come back, at no cost to each fence.
type roll struct {
	mu     sync.Mutex
	events []*fenceEvent
	cursor int
	room   int // the size up to which it grows freely
}

func (r *roll) add(ev *fenceEvent) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ev.index, r.events = len(r.events), append(r.events, ev)
}

func (r *roll) remove(ev *fenceEvent) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := len(r.events) - 1
	moved := r.events[n]
	moved.index, r.events[ev.index] = ev.index, moved
	r.events[n], r.events = nil, r.events[:n]
}

// sweep polls marks in turn until one gives its event back to k, and returns that.
// If it returns nil, a new event is needed.
//
// It usually gives up after two, which keeps a burst of new fences cheap. That alone
// would let the roll creep up for ever, so before each doubling it looks harder.
func (r *roll) sweep(k *Recycler[*fenceEvent]) *Loan[*fenceEvent] {
	const glance, search = 2, 64
	r.mu.Lock()
	size, tries := len(r.events), glance
	full := size >= r.room
	r.mu.Unlock()
	if full {
		tries = search
	}
	for range min(tries, size) {
		if f := r.next(); f != nil {
			f.Poll()
		}
		if ev := k.Idle(); ev != nil {
			return ev
		}
	}
	if full {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.room = 2 * size
	}
	return nil
}

func (r *roll) next() *Fence {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.events) == 0 {
		return nil
	}
	r.cursor = (r.cursor + 1) % len(r.events)
	return r.events[r.cursor].fence.Load()
}

// pending polls every mark, and returns those that have no outcome.
func (r *roll) pending() (marks []*Fence) {
	r.mu.Lock()
	for _, ev := range r.events {
		if f := ev.fence.Load(); f != nil {
			marks = append(marks, f)
		}
	}
	r.mu.Unlock()
	return slices.DeleteFunc(marks, (*Fence).Poll)
}
