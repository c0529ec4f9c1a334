package core

import (
	"slices"
	"sync"
)

// A roll lists every event that a context has for marks, idle or not. It is how
// the events of dropped fences come back, at no cost to each fence.
type roll struct {
	mu     sync.Mutex
	events []*event
	cursor int
}

func (r *roll) add(ev *event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ev.index, r.events = len(r.events), append(r.events, ev)
}

func (r *roll) remove(ev *event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := len(r.events) - 1
	moved := r.events[n]
	moved.index, r.events[ev.index] = ev.index, moved
	r.events[n], r.events = nil, r.events[:n]
}

// sweep polls the marks of the next two events in turn. It runs before each new
// event is made, so the turn comes round before the roll can double.
func (r *roll) sweep() {
	var marks [2]*Mark
	r.mu.Lock()
	for i := range min(len(marks), len(r.events)) {
		r.cursor = (r.cursor + 1) % len(r.events)
		marks[i] = r.events[r.cursor].mark.Load()
	}
	r.mu.Unlock()
	for _, m := range marks {
		if m != nil {
			m.Poll()
		}
	}
}

// pending polls every mark, and returns those that have no outcome.
func (r *roll) pending() (marks []*Mark) {
	r.mu.Lock()
	for _, ev := range r.events {
		if m := ev.mark.Load(); m != nil {
			marks = append(marks, m)
		}
	}
	r.mu.Unlock()
	return slices.DeleteFunc(marks, (*Mark).Poll)
}
