package core

import (
	"slices"
	"sync"
)

// A markList holds a context's marks that still have an event. It is how the
// events of dropped fences come back, with no cleanup for each fence.
type markList struct {
	mu     sync.Mutex
	oldest *Mark // of a ring
}

func (l *markList) add(m *Mark) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.oldest == nil {
		m.prev, m.next, l.oldest = m, m, m
		return
	}
	m.prev, m.next = l.oldest.prev, l.oldest
	m.prev.next, m.next.prev = m, m
}

func (l *markList) remove(m *Mark) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case m.next == m:
		l.oldest = nil
	case l.oldest == m:
		l.oldest = m.next
	}
	m.prev.next, m.next.prev = m.next, m.prev
	m.prev, m.next = nil, nil
}

// sweep polls the next two marks in turn. It runs before each new event is made,
// so at most about half of the events are ever held by finished marks.
func (l *markList) sweep() {
	var first *Mark
	for range 2 {
		l.mu.Lock()
		m := l.oldest
		if m != nil {
			l.oldest = m.next
		}
		l.mu.Unlock()
		if m == nil || m == first {
			return
		}
		m.Poll()
		first = m
	}
}

// pending polls every mark, and returns those that have no outcome.
func (l *markList) pending() []*Mark {
	var marks []*Mark
	l.mu.Lock()
	for m := l.oldest; m != nil && (m != l.oldest || marks == nil); m = m.next {
		marks = append(marks, m)
	}
	l.mu.Unlock()
	return slices.DeleteFunc(marks, (*Mark).Poll)
}
