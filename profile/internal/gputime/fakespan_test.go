package gputime

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/cuevent/cuevent/internal/core"
)

const ms = time.Millisecond

// A rig is a Reader with a profiler and a device that only keep notes.
type rig struct {
	*Reader[*fakeSpan]
	t                *testing.T
	timer            *timer
	crowded, faulted atomic.Bool

	mu                sync.Mutex // guards the fields below
	spans             []*fakeSpan
	queued, delivered []*fakeSpan // published, before and after the sinks are woken
	batches           []int       // the size of each
	queries, wakes    []time.Time
}

// inBubble runs test, and then requires the Reader to come to rest once no span is left.
func inBubble(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, timer: &timer{c: &core.ContextState{HardwareQueues: 8}, readers: map[reader]int{}, busyStreams: map[*core.StreamProgress]int{}}}
		r.Reader = NewReader(ReaderHooks[*fakeSpan]{Publish: r.publish, WakeSinks: r.wakeSinks, Crowded: r.crowded.Load})
		test(t, r)

		for _, span := range r.spans {
			span.finished.Store(true)
		}
		r.pass(3 * longestPause)
		r.wakes = nil
		r.pass(time.Second)
		assert.Empty(t, r.wakes, "the Reader is still running")
		assert.Empty(t, r.streams)
		assert.Empty(t, r.timer.busyStreams)
	})
}

// pass lets time go by, and the Reader finish any step that is due. Each step takes the reading turn, so taking
// that first shows the race detector that the steps come after what the test has done so far.
func (r *rig) pass(d time.Duration) {
	r.reading.Take()
	r.reading.End()
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) publish(spans []*fakeSpan) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queued, r.batches = append(r.queued, spans...), append(r.batches, len(spans))
	clear(spans) // as it is allowed to
}

func (r *rig) wakeSinks() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queued, r.delivered, r.wakes = nil, append(r.delivered, r.queued...), append(r.wakes, time.Now())
}

// stream returns what Add needs of the measurements of a new stream.
func (r *rig) stream() *Measurement {
	return &Measurement{timer: r.timer, stream: new(core.StreamState)}
}

// add adds a span whose work goes on for d, and returns what Add does.
func (r *rig) add(stream *Measurement, d time.Duration) (hasTime bool) {
	span := &fakeSpan{r: r, busy: d, ends: time.Now().Add(d)}
	r.mu.Lock()
	r.spans = append(r.spans, span)
	r.mu.Unlock()
	return r.Add(span, stream)
}

func (r *rig) addMany(stream *Measurement, n int, d time.Duration) {
	for range n {
		r.add(stream, d)
	}
}

// assertDelivered compares by identity and order.
func (r *rig) assertDelivered(want []*fakeSpan) {
	r.t.Helper()
	assert.True(r.t, slices.Equal(want, r.delivered), "the sinks have %d spans, and should have %d in order", len(r.delivered), len(want))
}

// pausesBetween returns the milliseconds from start to the first of some times, and from each to the next that differs.
func pausesBetween(start time.Time, times []time.Time) (pauses []int) {
	for _, next := range times {
		if next.After(start) {
			pauses, start = append(pauses, int(next.Sub(start)/ms)), next
		}
	}
	return pauses
}

type fakeSpan struct {
	r                 *rig
	busy              time.Duration
	ends              time.Time
	finished, notYet  atomic.Bool // notYet has ReadResult decline, as it does to wait for an anchor
	finishedByAWaiter atomic.Bool // between the query and ReadResult
}

func (s *fakeSpan) Finished() bool              { return s.finished.Load() }
func (s *fakeSpan) BusyAfterEnd() time.Duration { return s.busy }

func (s *fakeSpan) CheckRun() bool {
	s.r.mu.Lock()
	defer s.r.mu.Unlock()
	s.r.queries = append(s.r.queries, time.Now())
	if s.r.faulted.Load() {
		s.finished.Store(true)
		return true
	}
	return !time.Now().Before(s.ends)
}

func (s *fakeSpan) ReadResult() bool {
	assert.True(s.r.t, s.r.faulted.Load() || !time.Now().Before(s.ends), "a span was read before it had run")
	return !s.notYet.Load() && !s.finished.Swap(true) && !s.finishedByAWaiter.Load()
}
