package stress

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/pool"
	"github.com/cuevent/cuevent/profile"
)

// In the model only gates take time, so every answer follows from which are open.
// A verdict is what a wait must return now, or ErrNotReady if it must go on.

// A point is a place in a stream: the gates ahead of it.
type point []*gateModel

func (p point) verdict() error {
	if slices.ContainsFunc(p, func(g *gateModel) bool { return !g.open }) {
		return driver.ErrNotReady
	}
	return nil
}

// and is the point behind both p and q.
func (p point) and(q point) point {
	return slices.Concat(p, those(q, func(g *gateModel) bool { return !slices.Contains(p, g) }))
}

type gateModel struct {
	*event.Gate // nil once dropped
	open        bool
}

// Close opens g, so that a gate can take its turn among the things to close.
func (g *gateModel) Close() error {
	g.Open()
	g.open = true
	return nil
}

// A handleModel is a raw stream or event.
type handleModel struct {
	context int   // see contextModel
	at      point // a stream's end, or an event's recording

	recordings int
	holders    int // wrappers that have not been closed, even if they were dropped

	owned, pooled, exposed, dropped bool
	raw                             uintptr // known once it has been the host's
}

// host numbers the context that another library keeps alive.
const host = 0

type contextModel struct {
	*driver.Context
	number int // the same for wrappers of one raw context
	closed bool
}

type streamModel struct {
	*driver.Stream
	*handleModel
	parent *contextModel // of a default stream, which is closed with it
	closed bool
}

func (s *streamModel) refuses() bool { return s.closed || s.parent != nil && s.parent.closed }

// handedBack reports whether a wait in progress must end.
func (s *streamModel) handedBack() bool { return s.closed || s.refuses() && !s.parent.Owned() }

type eventModel struct {
	*event.Event
	*handleModel
	closed bool
}

type poolModel struct {
	*pool.Pool
	context int
	closed  bool
}

// An outcome is of a fence or a span: that of a point, unless an error came first.
type outcome struct {
	at  point
	err error
}

func (o *outcome) verdict() error {
	if o.err != nil {
		return o.err
	}
	return o.at.verdict()
}

type fenceModel struct {
	*event.Fence
	outcome
}

type spanModel struct {
	*profile.Span
	outcome // ErrNotReady until End
	stream  *streamModel
}

// closedIf is the error of a call that is refused by anything closed.
func closedIf(closed bool) error {
	if closed {
		return driver.ErrClosed
	}
	return nil
}

// expect reports whether err is nil, as well as checking it.
func expect(t *rapid.T, want, err error) bool {
	t.Helper()
	if want == nil {
		require.NoError(t, err)
	}
	require.ErrorIs(t, err, want)
	return err == nil
}

// A waitModel is a wait on another goroutine.
type waitModel struct {
	verdict func() error
	cancel  context.CancelFunc // nil if it cannot be cancelled
	result  chan error
}

func (w *waitModel) giveUp() {
	w.cancel()
	w.verdict = func() error { return context.Canceled }
}

// A parkingContext tells when a wait has begun to listen to it.
type parkingContext struct {
	context.Context
	parked func()
}

func (c parkingContext) Done() <-chan struct{} {
	c.parked()
	return c.Context.Done()
}

// startWait returns once wait has parked or returned.
func startWait(wait func(context.Context) error, verdict func() error) *waitModel {
	ctx, cancel := context.WithCancel(context.Background())
	w := &waitModel{verdict: verdict, cancel: cancel, result: make(chan error, 1)}
	began := make(chan struct{})
	begin := sync.OnceFunc(func() { close(began) })
	go func() {
		defer begin()
		w.result <- wait(parkingContext{ctx, begin})
	}()
	<-began
	return w
}

// marks follows the records of fences, which a wait leaves to another goroutine.
type marks struct {
	stalled sync.RWMutex // held to stall them
	made    atomic.Int64
}

func (m *marks) follow(api *driver.API) {
	var ofFences sync.Map // the program's own events all have timing
	inner := *api
	api.EventCreate = func(c driver.RawContext, flags uint32) (driver.RawEvent, driver.Result) {
		e, r := inner.EventCreate(c, flags)
		ofFences.Store(e, flags != 0)
		return e, r
	}
	api.EventRecord = func(c driver.RawContext, e driver.RawEvent, s driver.RawStream) driver.Result {
		if is, _ := ofFences.Load(e); is == true {
			m.stalled.RLock()
			defer m.stalled.RUnlock()
			defer m.made.Add(1)
		}
		return inner.EventRecord(c, e, s)
	}
}

// await calls begin, which starts a wait for s, and returns when that has marked its place.
func (m *marks) await(t *rapid.T, s *streamModel, begin func()) {
	before := m.made.Load()
	begin()
	for start := time.Now(); !s.refuses() && m.made.Load() == before; runtime.Gosched() {
		require.Less(t, time.Since(start), fixture.Patience, "a wait made no record")
	}
	if f, err := event.NewFence(s.Stream); err == nil { // takes the turn, so that call has ended
		require.NoError(t, f.Close())
	}
}
