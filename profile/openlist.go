package profile

import "time"

// An openList has the spans in flight, in the order in which they were admitted. That is the order of their queued
// times, except among those that were started at once. The profiler's mu guards it, and the links in its spans.
type openList struct {
	first, last *spanState
	length      int
	cursors     []*openCursor
}

// An openCursor goes through an openList once, however that changes meanwhile.
type openCursor struct {
	passed *spanState // the latest span that it has given and that is still in the list, or nil
}

func (l *openList) add(sp *spanState) {
	if l.last == nil {
		l.first = sp
	} else {
		l.last.newer = sp
	}
	sp.older, l.last = l.last, sp
	l.length++
}

func (l *openList) remove(sp *spanState) {
	for _, c := range l.cursors {
		if c.passed == sp {
			c.passed = sp.older
		}
	}
	if sp.older == nil {
		l.first = sp.newer
	} else {
		sp.older.newer = sp.newer
	}
	if sp.newer == nil {
		l.last = sp.older
	} else {
		sp.newer.older = sp.older
	}
	sp.older, sp.newer = nil, nil
	l.length--
}

func (l *openList) newCursor() *openCursor {
	c := new(openCursor)
	l.cursors = append(l.cursors, c)
	return c
}

// advance moves c up to the first span that was queued after a time, and returns the spans that it has passed.
func (l *openList) advance(c *openCursor, queuedBy time.Time) (spans []*spanState) {
	next := l.first
	if c.passed != nil {
		next = c.passed.newer
	}
	for ; next != nil && !next.queued.After(queuedBy); next = next.newer {
		spans, c.passed = append(spans, next), next
	}
	return spans
}
