package core

import "github.com/cuevent/cuevent/internal/poll"

// A Span is a profiler's span that has been ended, as its stream sees it. No method may
// stall or run a user's code.
type Span interface {
	// Finished reports whether it has a result.
	Finished() bool
	// Read gives it a result if it has none and its work has run, and reports whether it
	// did. Publish must then be called, which passes the result on.
	Read() bool
	Publish()
}

// streamSpans has the poller read a stream's spans, even if nobody is waiting for them. Its
// fields are guarded by stream.mu.
type streamSpans struct {
	stream  *StreamState
	backlog backlog[Span]
	count   int        // added and not yet removed
	watch   poll.Watch // added while count is not 0
}

// AddSpan is called in the turn in which the span's end was recorded.
func (s *StreamState) AddSpan(span Span) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spans == nil {
		s.spans = &streamSpans{stream: s}
		s.spans.watch = poll.Watch{Source: s.spans, Lazy: true}
	}
	s.spans.backlog.add(span)
	if s.spans.count++; s.spans.count == 1 {
		s.c.Poller.Add(&s.spans.watch)
	}
}

// RemoveSpan is called once for each AddSpan, when that span has finished.
func (s *StreamState) RemoveSpan() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spans.count--; s.spans.count == 0 {
		s.spans.backlog.prune()
		s.c.Poller.Remove(&s.spans.watch)
	}
}

// spanBatch is how many spans are read before any is published. Reading is slow but touches
// nothing that Start and End use, and publishing is the opposite. Doing each for many spans
// at once keeps the poller from pulling cache lines away from a goroutine that queues work.
const spanBatch = 128

// Poll reads the spans, oldest first, until one is pending. It never finishes, since
// RemoveSpan removes the watch.
func (ss *streamSpans) Poll() bool {
	var buffer [spanBatch]Span
	batch, left := ss.oldest(buffer[:], false)
	for left > 0 { // later spans wait for the next poll, so that this one ends
		read := batch[:0]
		for _, span := range batch {
			if span.Read() {
				read = append(read, span)
			} else if !span.Finished() {
				left = 0
				break
			}
		}
		for _, span := range read {
			span.Publish()
		}
		batch, _ = ss.oldest(buffer[:], len(read) > 0)
		left -= spanBatch
	}
	return false
}

func (*streamSpans) Place() poll.Place { return poll.Place{} }

// oldest copies the oldest spans into buffer, and counts them all. After progress, it also
// tells the poller not to slow down.
func (ss *streamSpans) oldest(buffer []Span, progress bool) (batch []Span, all int) {
	ss.stream.mu.Lock()
	defer ss.stream.mu.Unlock()
	if progress && ss.count > 0 {
		ss.stream.c.Poller.Add(&ss.watch)
	}
	spans := ss.backlog.fromOldest()
	return buffer[:copy(buffer, spans)], len(spans)
}
