package gpuotel

import (
	"container/list"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	"github.com/cuevent/cuevent/internal/text"
)

const (
	// recentSpans is how many of the latest spans can always be linked to. Up to twice as many are kept.
	recentSpans = 16384
	// maxHold is how long a span waits for the records that it links to.
	maxHold = 10 * time.Second
	// maxHeldSize bounds the bytes of the spans that are waiting. Each counts as its text, with
	// itemSize for each attribute and link, and heldSpanSize for the rest.
	maxHeldSize  = 16 << 20
	heldSpanSize = 2048
	itemSize     = 128
)

// A linker turns links between records into links between spans. A record may come before the one
// that it links to, and a span that has ended takes no more links. So such a span is held open
// until the others have come, or until a limit is reached.
type linker struct {
	// mu guards the fields below. It is held while a held span ends, so that releaseAll cannot
	// return while another goroutine is ending one.
	mu           sync.Mutex
	newer, older map[uint64]trace.SpanContext // by record ID; newer becomes older when it is full
	held         list.List                    // of *heldSpan, oldest first
	heldSize     int
	waitingFor   map[uint64][]*heldSpan // by the ID of a missing record
}

// A heldSpan is kept open because a record that it links to has not come.
type heldSpan struct {
	openSpan
	size    int
	element *list.Element // in linker.held, or nil once released
	timer   *time.Timer
}

// lookUp returns the links to those of ids that have come, and the rest of ids.
func (l *linker) lookUp(ids []uint64) (links []trace.Link, missing []uint64) {
	if len(ids) == 0 {
		return nil, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lookUpLocked(slices.Compact(slices.Sorted(slices.Values(ids))))
}

// lookUpLocked is lookUp for a caller that holds l.mu.
func (l *linker) lookUpLocked(ids []uint64) (links []trace.Link, missing []uint64) {
	for _, id := range ids {
		target, found := l.newer[id]
		if !found {
			target, found = l.older[id]
		}
		if found {
			links = append(links, trace.Link{SpanContext: target})
		} else {
			missing = append(missing, id)
		}
	}
	return links, missing
}

// finish remembers span under id, so that other records can link to it. It ends the span at once, or holds it open
// if some of its own links are missing.
func (l *linker) finish(id uint64, span openSpan) {
	if len(span.missing) == 0 {
		defer span.End(span.end) // after the lock is released
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(span.missing) > 0 {
		l.hold(span)
	}
	// A trace state can be far larger than the rest, and a link does not need it.
	if target := span.SpanContext().WithTraceState(trace.TraceState{}); target.IsValid() {
		l.remember(id, target)
		l.linkWaiting(id, target)
	}
}

// remember keeps target for later records to link to. Old ones are forgotten a whole map at a time.
func (l *linker) remember(id uint64, target trace.SpanContext) {
	if l.newer == nil || len(l.newer) == recentSpans {
		l.older, l.newer = l.newer, map[uint64]trace.SpanContext{}
	}
	l.newer[id] = target
}

// hold keeps span open until its missing links have come. If the held spans then take too much
// memory, it ends the oldest.
func (l *linker) hold(span openSpan) {
	var links []trace.Link
	links, span.missing = l.lookUpLocked(span.missing) // another profiler may have brought some since lookUp
	for _, link := range links {
		span.AddLink(link)
	}
	if len(span.missing) == 0 {
		span.End(span.end)
		return
	}
	h := &heldSpan{openSpan: span, size: heldSpanSize + span.contentSize}
	h.element, h.timer = l.held.PushBack(h), time.AfterFunc(maxHold, func() { l.expire(h) })
	if l.waitingFor == nil {
		l.waitingFor = map[uint64][]*heldSpan{}
	}
	for _, id := range h.missing {
		l.waitingFor[id] = append(l.waitingFor[id], h)
	}
	l.heldSize += h.size
	l.releaseDownTo(maxHeldSize)
}

// linkWaiting gives their link to the spans that wait for id.
func (l *linker) linkWaiting(id uint64, target trace.SpanContext) {
	waiting := l.waitingFor[id]
	delete(l.waitingFor, id)
	for _, h := range waiting {
		h.AddLink(trace.Link{SpanContext: target})
		h.missing = remove(h.missing, id)
		if len(h.missing) == 0 {
			l.release(h)
		}
	}
}

// release ends h with the links that it has.
func (l *linker) release(h *heldSpan) {
	h.timer.Stop()
	l.held.Remove(h.element)
	h.element, l.heldSize = nil, l.heldSize-h.size
	for _, id := range h.missing {
		l.waitingFor[id] = remove(l.waitingFor[id], h)
		if len(l.waitingFor[id]) == 0 {
			delete(l.waitingFor, id)
		}
	}
	if len(h.missing) > 0 {
		h.SetAttributes(missingLinksKey.Int(len(h.missing)))
	}
	h.End(h.end)
}

func (l *linker) releaseDownTo(size int) {
	for l.heldSize > size {
		l.release(l.held.Front().Value.(*heldSpan))
	}
}

func (l *linker) releaseAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.releaseDownTo(0)
}

// expire runs on a timer's goroutine, where no profiler would catch a span processor's panic.
func (l *linker) expire(h *heldSpan) {
	defer func() {
		if cause := recover(); cause != nil {
			otel.Handle(fmt.Errorf("gpuotel: ending a span panicked: %s", text.Value(cause)))
		}
	}()
	l.mu.Lock()
	defer l.mu.Unlock()
	if h.element != nil {
		l.release(h)
	}
}

// remove deletes the first v from s, in place.
func remove[T comparable](s []T, v T) []T {
	if i := slices.Index(s, v); i >= 0 {
		return slices.Delete(s, i, i+1)
	}
	return s
}
