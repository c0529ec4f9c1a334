package core

import (
	"errors"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/errs"
	"github.com/cuevent/cuevent/internal/life"
	"github.com/cuevent/cuevent/internal/worker"
)

// fenceEvents provides the events for a context's fences.
//
// A fence needs no Close and has no cleanup, so one that the program has dropped keeps its event until
// someone polls it. A fence that finds no idle event therefore polls the oldest fences before it creates one.
type fenceEvents struct {
	c      *ContextState
	supply *EventSupply

	// The reserve has as many events as the context has streams, and each stream may use one at a time. It serves
	// a Stream.Wait that finds supply empty, so in a program that makes no other fences it serves them all. Creating an
	// event stalls while any stream is full, so without it one full stream would hold up the waits on all the others.
	reserve     *EventSupply
	reserveSize atomic.Int64 // idle, or being made
	// creator makes events for the callers that must not stall. The context's Background queue may be
	// busy for much longer, with a free that waits for the device.
	creator worker.Queue[worker.Func]

	searching           life.Turn // guards createsBeforeSearch
	createsBeforeSearch int

	mu          sync.Mutex     // guards the fields below; taken before a StreamState's
	busyStreams []*StreamState // all that have pending fences, and some that no longer do
	creation    *eventCreation // the one that creator is working on, or nil
}

// An eventCreation adds one idle event in the background. All who need an event wait for the same
// creation, so however long that stalls, there is only one.
type eventCreation struct {
	done chan struct{}
	err  error // set before done is closed
}

func (fe *fenceEvents) init(c *ContextState) {
	fe.c = c
	fe.supply = c.NewEventSupply(cuda.EventDisableTiming, MaxIdle)
	fe.reserve = c.NewEventSupply(cuda.EventDisableTiming, MaxIdle)
}

func (fe *fenceEvents) close() error { return errs.Join(fe.supply.Close(), fe.reserve.Close()) }

// PrefillFences has events ready for n fences. The caller must be using the context.
func (c *ContextState) PrefillFences(op string, n int) error {
	if err := CheckPrefill(op, n, MaxIdle); err != nil {
		return err
	}
	return c.fences.supply.Fill(n)
}

// take returns an event for a fence on s. It can stall.
func (fe *fenceEvents) take(s *StreamState) (*PrivateEvent, error) {
	if e := fe.reuse(s); e != nil {
		return e, nil
	}
	return fe.supply.Take(s)
}

// takeOrAwait is take for a fenceRequest. It leaves any creating to another goroutine, so that if that stalls, it can
// still use an event that comes back. While it waits it calls giveUp now and then.
// Once that reports true, it returns nil and no error.
func (fe *fenceEvents) takeOrAwait(s *StreamState, giveUp func() bool) (*PrivateEvent, error) {
	for {
		e := fe.supply.idle.Get()
		if e == nil {
			e = fe.takeFromReserve(s)
		}
		if e == nil {
			e = fe.reuse(s)
		}
		if e == nil {
			e = fe.takeFromReserve(s) // reuse may have finished the fence that had this stream's share
		}
		if e != nil {
			return e, nil
		}
		creation := fe.createInBackground()
		select {
		case <-creation.done:
			if creation.err != nil {
				return nil, creation.err
			}
		case <-time.After(stallTime):
			if giveUp() {
				return nil, nil
			}
		}
	}
}

// giveBack takes back the event of a fence on s. It never stalls.
func (fe *fenceEvents) giveBack(s *StreamState, e *PrivateEvent) {
	reserved := e.supply == fe.reserve
	e.GiveBack()
	if reserved {
		fe.reserveSize.Add(1)
		s.usesReserve.Store(false)
	}
}

// reuse returns an idle event, or that of a fence that turns out to have been reached, or nil. It never stalls.
func (fe *fenceEvents) reuse(s *StreamState) *PrivateEvent {
	for {
		if e := fe.supply.idle.Get(); e != nil {
			return e
		}
		if finished, _ := s.pollOldestFences(1); finished > 0 {
			continue
		}
		if found := fe.searchAllStreams(); !found {
			return nil
		}
	}
}

// searchAllStreams polls the oldest fences of every stream, and reports whether there may now be an idle event.
//
// A search costs a query for each busy stream, so it must provide for that many fences. It stops once it
// has freed that many events, and if it frees fewer, the rest may be created without another search. So
// the events outnumber the pending fences by at most the number of busy streams.
func (fe *fenceEvents) searchAllStreams() (found bool) {
	fe.searching.Take()
	defer fe.searching.End()
	anyIdle := fe.supply.idle.Len() > 0 // another goroutine's search may just have freed some
	if anyIdle || fe.createsBeforeSearch > 0 {
		fe.createsBeforeSearch--
		return anyIdle
	}
	streams, freed, busy := fe.pruneBusyStreams(), 0, 0
	for _, s := range streams {
		finished, pending := s.pollOldestFences(len(streams) - freed)
		freed += finished
		if pending {
			busy++
		}
	}
	fe.createsBeforeSearch = busy - max(freed, 1)
	return freed > 0
}

// pollAll finishes every fence that has been reached, and reports whether any is still pending.
func (fe *fenceEvents) pollAll() (anyPending bool) {
	for _, s := range fe.pruneBusyStreams() {
		_, pending := s.pollOldestFences(math.MaxInt)
		anyPending = anyPending || pending
	}
	return anyPending
}

func (fe *fenceEvents) addBusyStream(s *StreamState) {
	fe.mu.Lock()
	defer fe.mu.Unlock()
	if len(fe.busyStreams) == cap(fe.busyStreams) { // so that the list does not grow with the streams that have gone
		busy := slices.DeleteFunc(fe.busyStreams, (*StreamState).unlistIfIdle)
		fe.busyStreams = slices.Grow(busy, len(busy))
	}
	fe.busyStreams = append(fe.busyStreams, s)
}

// pruneBusyStreams drops the streams that have no pending fence, and returns a copy of the rest.
func (fe *fenceEvents) pruneBusyStreams() []*StreamState {
	fe.mu.Lock()
	defer fe.mu.Unlock()
	fe.busyStreams = slices.DeleteFunc(fe.busyStreams, (*StreamState).unlistIfIdle)
	return slices.Clone(fe.busyStreams)
}

// createInBackground returns the creation in progress, which it starts if there is none. The caller must be using the context.
func (fe *fenceEvents) createInBackground() *eventCreation {
	fe.mu.Lock()
	defer fe.mu.Unlock()
	if fe.creation == nil {
		creation := &eventCreation{done: make(chan struct{})}
		fe.creation = creation
		fe.c.RunOn(&fe.creator, func() {
			creation.err = fe.supply.add(1)
			fe.mu.Lock()
			fe.creation = nil
			fe.mu.Unlock()
			close(creation.done)
		})
	}
	return fe.creation
}

// takeFromReserve returns nil if a fence of s has an event from the reserve already, or there is none left.
func (fe *fenceEvents) takeFromReserve(s *StreamState) *PrivateEvent {
	if s.usesReserve.Load() {
		return nil
	}
	e := fe.reserve.idle.Get()
	if e != nil {
		fe.reserveSize.Add(-1)
		s.usesReserve.Store(true)
	}
	return e
}

// growReserve is called for each new wrapper of a stream, while the context is in use. It adds an
// event if there are fewer than streams. Those that fences have do not count, as their stream may be gone.
func (fe *fenceEvents) growReserve(mayStall bool) {
	c := fe.c
	c.streamsMu.Lock()
	streams := len(c.streams)
	if c.usesDefault.Load() {
		streams++
	}
	short := fe.reserveSize.Load() < int64(min(streams, MaxIdle))
	if short {
		fe.reserveSize.Add(1)
	}
	c.streamsMu.Unlock()
	switch {
	case !short:
	case mayStall:
		fe.addToReserve()
	default:
		c.RunOn(&fe.creator, fe.addToReserve)
	}
}

// addToReserve only logs a failure, since the stream works without, and a wait tries to create an event itself.
func (fe *fenceEvents) addToReserve() {
	err := fe.reserve.add(1)
	if err == nil {
		return
	}
	fe.reserveSize.Add(-1) // so that the next stream tries again
	if !errors.Is(err, errs.ErrUnsupported) && !fe.c.Conn.WasReset() {
		slog.Warn("cuevent: cannot keep an event in reserve, so a wait may be delayed by a full stream", "error", err.Error())
	}
}
