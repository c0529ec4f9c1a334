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
	// A read on the timer wakes two or three threads, which costs as much as reading a hundred spans. So the
	// pauses are short only while spans come in ones and twos. They grow to longestPause once more than
	// fewSpans have been added or read in one pause, or none in patientSteps of them.
	firstPause, shortPause, longestPause = 2 * time.Millisecond, 4 * time.Millisecond, 32 * time.Millisecond
	fewSpans, patientSteps               = 2, 16

	// hurriedPause is the pause between reads while there is a crowd of spans. After mostIdleHurries of them
	// have found nothing, the GPU has hung, or its kernels are so long that the usual pace will do.
	hurriedPause, mostIdleHurries = time.Millisecond, 500

	// The goroutine that ends a span does the reading itself if the device is likely to be busy for
	// spareTime more, and only so many spans are unread that they will take it less than that.
	spareTime, mostSpareSpans = 100 * time.Microsecond, 24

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
	// BusyAfterEnd follows that. It returns for how long the work went on after the host had called End.
	BusyAfterEnd() time.Duration
}

// ReaderHooks are what a Reader needs of its profiler. None may block.
type ReaderHooks[S Span] struct {
	// Publish queues spans that have been read for the sinks. It may overwrite the slice, but not keep it.
	Publish func([]S)
	// WakeSinks has the sinks take what has been queued.
	WakeSinks func()
	// Crowded reports whether the unread spans are taking room that new ones may soon need.
	Crowded func() bool
}

// A Reader reads the results of the spans that nobody is waiting for. It runs on a timer, for as long as
// it has spans, and has nothing to do with the poller, so it cannot delay a wait.
//
// It also reads in a program's spare time: see ReadInSpareTime.
type Reader[S Span] struct {
	hooks          ReaderHooks[S]
	usual, hurried worker.Repeater

	reading                life.Turn // held for a whole read; guards the fields below
	pauses                 sleep.Backoff
	idleSteps, idleHurries int // how many of each in a row have found nothing new
	lastSpareRead          time.Time
	toVisit                []*streamSpans[S]
	batch                  []S

	mu       sync.Mutex // guards the fields below; never held across a driver call
	streams  map[*core.StreamState]*streamSpans[S]
	unread   int // at most so many spans, since others may have finished some
	activity int // how many spans have been added or read since the last usual step
}

// streamSpans are the spans of one stream that a Reader has yet to read.
type streamSpans[S Span] struct {
	stream *core.StreamState
	timer  *timer

	// The Reader's mu guards these.
	spans core.Backlog[S] // in the order in which they will end
	added bool            // since the last usual step

	hostAhead atomic.Bool // the last span to be read ran for spareTime after its End

	// These belong to whoever is reading.
	pending     bool // the latest read left some spans that had not run
	countedBusy bool // the timer has been told so
}

// NewReader returns a Reader that has no spans.
func NewReader[S Span](hooks ReaderHooks[S]) *Reader[S] {
	r := &Reader[S]{
		hooks: hooks, streams: map[*core.StreamState]*streamSpans[S]{},
		pauses: sleep.Backoff{First: shortPause, Longest: longestPause},
	}
	r.usual.Step, r.hurried.Step = r.usualStep, r.hurriedStep
	return r
}

// Add has a span read. It must be called from the recorded function of its Measurement's End. It reports
// whether the caller probably has time to spare, and so should call ReadInSpareTime once that End has returned.
func (r *Reader[S]) Add(span S, m *Measurement) (hasTime bool) {
	r.mu.Lock()
	s := r.streams[m.stream]
	if s == nil {
		s = &streamSpans[S]{stream: m.stream, timer: m.timer}
		r.streams[m.stream] = s
		s.timer.countStreamsOf(r, +1)
	}
	s.spans.Add(span)
	s.added = true
	r.unread++
	r.activity++
	hasTime = s.hostAhead.Load() && max(r.unread, len(r.streams)) <= mostSpareSpans
	r.mu.Unlock()
	r.usual.Start(firstPause)
	r.HurryIfCrowded()
	return hasTime
}

// ReadInSpareTime reads on the goroutine that queues the work, unless another read is under way or has just been
// made. The device has enough to do meanwhile, so it delays nothing. And it is cheaper than leaving the spans
// to the timer: the same few events are then used again and again, by one processor, which saves the
// driver over a microsecond for each record, and no second thread holds the driver's lock during a launch.
func (r *Reader[S]) ReadInSpareTime() {
	if taken := r.reading.TryTake(); !taken {
		return
	}
	defer r.reading.End()
	if now := time.Now(); now.Sub(r.lastSpareRead).Abs() >= spareTime {
		r.lastSpareRead = now
		r.read(func() {}) // the next usual step wakes the sinks, once for many such reads
	}
}

// Read reads and publishes, on this goroutine, the spans whose work has ended. It never stalls.
func (r *Reader[S]) Read() {
	r.reading.Take()
	defer r.reading.End()
	r.read(r.hooks.WakeSinks)
}

// HurryIfCrowded has the spans read at the fastest pace, for as long as there is a crowd of them.
func (r *Reader[S]) HurryIfCrowded() {
	if r.hooks.Crowded() {
		r.hurried.Start(hurriedPause)
	}
}

func (r *Reader[S]) hurriedStep() time.Duration {
	r.reading.Take()
	defer r.reading.End()
	r.idleHurries++
	unread := r.read(r.hooks.WakeSinks)
	if unread > 0 && r.idleHurries < mostIdleHurries && r.hooks.Crowded() {
		return hurriedPause
	}
	return 0
}

// usualStep goes on until a whole pause has brought no span. If it stopped whenever none was left, a
// steady run of short requests would start it again and again, at its first pause.
func (r *Reader[S]) usualStep() time.Duration {
	r.reading.Take()
	defer r.reading.End()
	unread := r.read(r.hooks.WakeSinks)
	r.hooks.WakeSinks() // for what was read in spare time
	activity := r.endPause()
	r.idleSteps++
	if activity > 0 {
		r.idleSteps = 0
	}
	switch {
	case activity == 0 && unread == 0:
		r.pauses.Reset()
		return 0
	case activity <= fewSpans && r.idleSteps < patientSteps:
		r.pauses.Reset()
	}
	return r.pauses.Next()
}

// endPause forgets the streams that have had no span since the last usual step, and returns the activity since then.
func (r *Reader[S]) endPause() (activity int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.streams {
		if !s.added && len(s.spans.SkipFinished()) == 0 {
			s.setBusy(false)
			s.timer.countStreamsOf(r, -1)
			delete(r.streams, s.stream)
		}
		s.added = false
	}
	activity, r.activity = r.activity, 0
	return activity
}

// read publishes the spans that have run, and calls afterBatch each time that it has published some. It
// returns how many may be left. The caller has r.reading.
func (r *Reader[S]) read(afterBatch func()) (unread int) {
	published := 0
	r.mu.Lock()
	r.toVisit = slices.AppendSeq(r.toVisit[:0], maps.Values(r.streams))
	r.mu.Unlock()
	for _, s := range r.toVisit {
		published += r.readStream(s, afterBatch)
	}
	countBusy(r.toVisit)
	clear(r.toVisit)
	if published > 0 {
		r.idleHurries = 0
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.streams {
		unread += len(s.spans.SkipFinished())
	}
	r.unread = unread
	r.activity += published
	return unread
}

// readStream reads a stream's oldest spans, a batch at a time, up to the first that has not run. Those
// that are added meanwhile may be left for the next read, so that this one ends.
func (r *Reader[S]) readStream(s *streamSpans[S], afterBatch func()) (published int) {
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
		if len(read) > 0 {
			s.hostAhead.Store(read[len(read)-1].BusyAfterEnd() >= spareTime)
			r.hooks.Publish(read)
			afterBatch()
		}
		clear(r.batch)
		published += len(read)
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
		s.timer.countBusy(s.stream, +1)
	case !busy && s.countedBusy:
		s.timer.countBusy(s.stream, -1)
	}
	s.countedBusy = busy
}
