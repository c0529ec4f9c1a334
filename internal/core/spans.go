package core

import "github.com/cuevent/cuevent/internal/poll"

// A Span is a profiler's span that has been ended, as its stream sees it. No method may
// stall or run a user's code.
type Span interface {
	// Finished reports whether it has a result.
	Finished() bool
	// Read gives it a result if it has none and its work has run, and reports whether it
	// did. It must then be published.
	Read() bool
	// Publish passes on the results of up to SpanBatch such spans, whichever of them it is called on.
	Publish(spans []Span)
}

// A spanReader is a stream as the poller sees it, in order to read the spans that nobody is
// waiting for.
type spanReader struct {
	*StreamState
	watch  poll.Watch
	buffer [SpanBatch]Span // for Poll
}

// AddSpan is called in the turn in which the span's end was recorded.
func (s *StreamState) AddSpan(span Span) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reader == nil {
		s.reader = &spanReader{StreamState: s}
		s.reader.watch = poll.Watch{Source: s.reader, Lazy: true}
	}
	s.spans.add(span)
	if s.spanCount++; s.spanCount == 1 {
		s.c.Poller.Add(&s.reader.watch)
		s.c.queues.addStream()
	}
}

// RemoveSpan is called once for each AddSpan, when that span has finished.
func (s *StreamState) RemoveSpan() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spanCount--; s.spanCount == 0 {
		s.spans.prune()
		s.c.Poller.Remove(&s.reader.watch)
		s.c.queues.removeStream()
	}
}

// Reached reports whether a private event that was recorded at this position is complete. It asks
// the driver unless that has said so of a later one.
func (s *StreamState) Reached(event uintptr, position uint64) (bool, error) {
	if position <= s.reached.Load() {
		return true, nil
	}
	reached, err := s.c.Calls.EventQuery(event)
	if reached {
		s.reached.Store(position) // a race can only lower it
	}
	return reached, err
}

// SpanBatch is how many spans are read before any is published. Reading is slow but touches
// nothing that Start and End use, and publishing is the opposite. Doing each for many spans
// at once keeps the poller from pulling cache lines away from a goroutine that queues work.
const SpanBatch = 128

// Poll reads the spans, oldest first, until one is pending. It never finishes, since
// RemoveSpan removes the watch.
func (r *spanReader) Poll() bool {
	defer clear(r.buffer[:])
	batch, left := r.oldest(false)
	for left > 0 { // later spans wait for the next poll, so that this one ends
		var newest Span // if that has run, so have the rest, which saves them a query each
		if last := len(batch) - 1; last > 0 && batch[last].Read() {
			newest, batch = batch[last], batch[:last]
		}
		read := batch[:0]
		for _, span := range batch {
			if span.Read() {
				read = append(read, span)
			} else if !span.Finished() {
				left = 0
				break
			}
		}
		if newest != nil {
			read = append(read, newest)
		}
		if len(read) > 0 {
			read[0].Publish(read)
		}
		batch, _ = r.oldest(len(read) > 0)
		left -= SpanBatch
	}
	return false
}

func (*spanReader) Place() poll.Place { return poll.Place{} }

// oldest copies the oldest spans into the buffer, and counts them all. After progress, it also
// tells the poller not to slow down.
func (r *spanReader) oldest(progress bool) (batch []Span, all int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if progress && r.spanCount > 0 {
		r.c.Poller.Add(&r.watch)
	}
	spans := r.spans.fromOldest()
	return r.buffer[:copy(r.buffer[:], spans)], len(spans)
}
