package gputime

import (
	"maps"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/life"
	"github.com/cuevent/cuevent/internal/sleep"
	"github.com/cuevent/cuevent/internal/worker"
)

const (
	// Each read wakes two or three threads, which costs as much as reading a hundred spans. So the pauses
	// between reads are short only while results come in ones and twos. They grow to longestPause once a read
	// finds more than fewSpans, or once patientReads in a row have found nothing new.
	firstPause, shortPause, longestPause = 2 * time.Millisecond, 4 * time.Millisecond, 16 * time.Millisecond
	fewSpans, patientReads               = 2, 16

	// hurriedPause is the pause between reads while there is a crowd of spans.
	hurriedPause = time.Millisecond

	// mostIdleReads is how many hurried reads in a row may find nothing new. After that the GPU has hung, or its
	// kernels are so long that the usual pace will do.
	mostIdleReads = 500

	// batchSize is how many spans are read before any is published. Reading is slow but touches nothing
	// that Start and End use, and publishing is the opposite. Doing each for many spans at once keeps the
	// Reader from pulling cache lines away from a goroutine that is queueing work.
	batchSize = 128
)

// A Span is a span that has been ended, as a Reader sees it. No method may stall or run a user's code.
type Span interface {
	// Finished reports whether it has a result, from the Reader or from anyone else.
	Finished() bool
	// CheckRun asks the driver whether its work has ended. If the driver fails, that becomes the span's result,
	// and it reports true, so that the spans before it are read and meet the failure too.
	CheckRun() bool
	// ReadResult is for a span whose work has ended. It tries to give it its result, and reports whether
	// it did, in which case the span must be published.
	ReadResult() bool
}

// A Reader reads the results of the spans that nobody is waiting for. It runs on a timer, for as long as
// it has spans, and has nothing to do with the poller, so it cannot delay a wait.
type Reader[S Span] struct {
	publish func([]S)
	crowded func() bool

	usual, hurried worker.Repeater
	pauses         sleep.Backoff // belongs to the steps of usual
	published      atomic.Int64  // how many spans, since the last of those steps

	reading   life.Turn // held for a whole Read; guards the fields below
	idleReads int       // how many in a row have found nothing added or finished
	batch     []S

	mu      sync.Mutex // guards the fields below, and each stream's spans; never held across a driver call
	streams map[*core.StreamState]*streamSpans[S]
	added   bool // since the last read
}

// streamSpans are the spans of one stream that a Reader has yet to read, in the order in which they will end.
type streamSpans[S Span] struct {
	stream *core.StreamState
	timer  *timer
	spans  core.Backlog[S]

	// These belong to whoever is reading.
	pending     bool // the latest read left some spans that had not run
	countedBusy bool // the timer has been told so
}

// NewReader returns a Reader that passes the spans that it has read to publish, which must not keep the
// slice. crowded reports whether the unread spans are taking room that new ones may soon need. Neither may block.
func NewReader[S Span](publish func([]S), crowded func() bool) *Reader[S] {
	r := &Reader[S]{
		publish: publish, crowded: crowded, streams: map[*core.StreamState]*streamSpans[S]{},
		pauses: sleep.Backoff{First: shortPause, Longest: longestPause},
	}
	r.usual.Step, r.hurried.Step = r.usualStep, r.hurriedStep
	return r
}

// Add has a span read. It must be called from the recorded function of its Measurement's End.
func (r *Reader[S]) Add(span S, m *Measurement) {
	r.mu.Lock()
	s := r.streams[m.stream]
	if s == nil {
		s = &streamSpans[S]{stream: m.stream, timer: m.timer}
		r.streams[m.stream] = s
	}
	s.spans.Add(span)
	r.added = true
	r.mu.Unlock()
	r.usual.Start(firstPause)
	r.HurryIfCrowded()
}

// HurryIfCrowded has the spans read at the fastest pace, for as long as there is a crowd of them.
func (r *Reader[S]) HurryIfCrowded() {
	if r.crowded() {
		r.hurried.Start(hurriedPause)
	}
}

// usualStep goes on until a whole pause has brought no span. If it stopped whenever none was left, a
// steady run of short requests would start it again and again, at its first pause.
func (r *Reader[S]) usualStep() time.Duration {
	idleReads, left := r.read()
	published := r.published.Swap(0)
	switch {
	case idleReads > 0 && !left:
		r.pauses.Reset()
		return 0
	case published <= fewSpans && idleReads < patientReads:
		r.pauses.Reset()
	}
	return r.pauses.Next()
}

func (r *Reader[S]) hurriedStep() time.Duration {
	if idleReads, left := r.read(); left && idleReads < mostIdleReads && r.crowded() {
		return hurriedPause
	}
	return 0
}

// Read reads and publishes, on this goroutine, the spans whose work has ended. It never stalls.
func (r *Reader[S]) Read() { r.read() }

// read is Read. It returns how many reads in a row have found nothing new, and whether any spans are left.
func (r *Reader[S]) read() (idleReads int, left bool) {
	r.reading.Take()
	defer r.reading.End()
	r.mu.Lock()
	streams, active := slices.Collect(maps.Values(r.streams)), r.added
	r.added = false
	r.mu.Unlock()

	for _, s := range streams {
		if published := r.readStream(s); published {
			active = true
		}
	}
	countBusy(streams)
	r.idleReads++
	if active {
		r.idleReads = 0
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range streams {
		if len(s.spans.SkipFinished()) > 0 {
			left = true
		} else if !active { // a stream in steady use keeps its entry, and the room in it
			s.setBusy(false)
			delete(r.streams, s.stream)
		}
	}
	return r.idleReads, left
}

// readStream reads a stream's oldest spans, a batch at a time, up to the first that has not run. Those
// that are added meanwhile may be left for the next read, so that this one ends.
func (r *Reader[S]) readStream(s *streamSpans[S]) (published bool) {
	s.pending = false
	for toRead := r.fillBatch(s); len(r.batch) > 0; r.fillBatch(s) {
		size, haveRun := len(r.batch), countRun(r.batch)
		s.pending = haveRun < size
		read := r.batch[:0]
		for _, span := range r.batch[:haveRun] {
			if span.ReadResult() {
				read = append(read, span)
			}
		}
		published = published || len(read) > 0
		r.publish(read)
		r.published.Add(int64(len(read)))
		clear(r.batch)
		toRead -= size
		if len(read) < size || toRead <= 0 {
			break
		}
	}
	return published
}

// fillBatch copies the oldest unfinished spans of a stream into r.batch, and returns how many there may be in all.
func (r *Reader[S]) fillBatch(s *streamSpans[S]) (all int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	spans := s.spans.SkipFinished()
	r.batch = r.batch[:0]
	for _, span := range spans {
		if len(r.batch) == batchSize {
			break
		}
		if !span.Finished() {
			r.batch = append(r.batch, span)
		}
	}
	return len(spans)
}

// countRun returns how many of a stream's oldest spans have run. They end in order, so one that has run answers for
// all before it, which matters because a query takes longer than the rest of reading a span. Usually all have run, or all but the newest.
func countRun[S Span](spans []S) int {
	n := len(spans)
	for range 2 {
		if n == 0 || spans[n-1].CheckRun() {
			return n
		}
		n--
	}
	return sort.Search(n, func(i int) bool { return !spans[i].CheckRun() })
}

// countBusy tells the timers which streams have spans pending. Those that no longer do go first, so that no count is too high on the way.
func countBusy[S Span](streams []*streamSpans[S]) {
	for _, s := range streams {
		if !s.pending {
			s.setBusy(false)
		}
	}
	for _, s := range streams {
		s.setBusy(s.pending)
	}
}

func (s *streamSpans[S]) setBusy(busy bool) {
	switch {
	case busy && !s.countedBusy:
		s.timer.addBusyStream(s.stream)
	case !busy && s.countedBusy:
		s.timer.removeBusyStream(s.stream)
	}
	s.countedBusy = busy
}
