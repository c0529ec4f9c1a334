package core

import (
	"sync/atomic"
	"time"

	"github.com/cuevent/cuevent/internal/life"
)

// stallTime is how long a record must take to count as stalled. One that is not takes microseconds.
const stallTime = 3 * time.Millisecond

// A fenceRequest has a goroutine of its own record a fence, for callers that must keep a deadline
// even if that record stalls.
//
// All the callers who come before the record begins share one request, and its fence. So behind a
// stall a stream has one request in the driver and one waiting for the turn, however many callers
// wait or give up.
type fenceRequest struct {
	op      string
	stream  *Stream      // the first caller's wrapper
	members atomic.Int32 // the callers who have not left, and the request's own goroutine

	running   atomic.Bool // its goroutine has been running since runningAt
	runningAt time.Time
	hasEvent  atomic.Bool

	done  chan struct{} // closed once fence and err are final
	fence *Fence
	err   error
}

// requestFence returns a request for a fence behind the work queued so far. The caller must have entered s,
// and must call leave on the request. It must not call Exit: that is done here, or once the record has been made.
func (s *Stream) requestFence(op string) *fenceRequest {
	state := s.state
	state.mu.Lock()
	r := state.request
	isNew := r == nil
	if isNew {
		r = &fenceRequest{op: op, stream: s, done: make(chan struct{})}
		r.members.Store(1)
		state.request = r
	}
	r.members.Add(1)
	state.mu.Unlock()

	if !isNew {
		s.Exit()
		return r
	}
	if s.IsDefault() {
		// A record on the default stream needs only the context. If it kept s entered, it would hold up
		// the Close of the context's wrapper for as long as it stalled.
		state.c.AddRef(ClosingRef)
		s.Exit()
	}
	go r.run()
	return r
}

// awaitOpenRequest waits until the request that callers can still join, if there is one, is done. Any
// other request on s is done too, or has the turn, or will record nothing.
func (s *StreamState) awaitOpenRequest() {
	s.mu.Lock()
	r := s.request
	s.mu.Unlock()
	if r != nil {
		<-r.done
	}
}

// run is the request's goroutine.
func (r *fenceRequest) run() {
	r.runningAt = time.Now()
	r.running.Store(true)
	r.fence, r.err = r.record()
	r.leave()
	if r.stream.IsDefault() {
		_ = r.stream.res.c.DropRef(ClosingRef, Later)
	} else {
		r.stream.Exit()
	}
	close(r.done)
}

// record makes the fence. It returns nil and no error if every caller has left by then.
func (r *fenceRequest) record() (*Fence, error) {
	state := r.stream.state
	event, err := state.c.fences.takeOrAwait(state, r.closeIfAbandoned)
	if event == nil {
		r.closeToNewcomers()
		return nil, err
	}
	r.hasEvent.Store(true)
	position := state.Turn.TakeSoon() // ahead of other records, or a stream that is merely busy would look stalled
	defer state.Turn.End()
	r.closeToNewcomers() // a caller who comes later may have queued work that this record does not cover
	if r.isAbandoned() {
		state.c.fences.giveBack(state, event)
		return nil, nil
	}
	return r.stream.recordFence(r.op, event, position)
}

// isAbandoned reports whether every caller has left. It is for the request's own goroutine.
func (r *fenceRequest) isAbandoned() bool { return r.members.Load() == 1 }

// closeToNewcomers makes later callers start a new request.
func (r *fenceRequest) closeToNewcomers() {
	state := r.stream.state
	state.mu.Lock()
	defer state.mu.Unlock()
	if state.request == r {
		state.request = nil
	}
}

// closeIfAbandoned is closeToNewcomers if every caller has left, and reports whether that was so.
func (r *fenceRequest) closeIfAbandoned() (abandoned bool) {
	state := r.stream.state
	state.mu.Lock()
	defer state.mu.Unlock()
	abandoned = r.isAbandoned()
	if abandoned {
		state.request = nil
	}
	return abandoned
}

// leave is called once by each member. The last one closes the fence, if it is still pending, since nobody else has it.
func (r *fenceRequest) leave() {
	if last := r.members.Add(-1) == 0; last && r.fence != nil {
		r.fence.finish()
	}
}

// awaitUnlessStalled waits until r is done and reports true, unless its record has stalled.
func (r *fenceRequest) awaitUnlessStalled() (done bool) {
	for {
		pause := stallTime
		if r.running.Load() {
			pause -= time.Since(r.runningAt)
		}
		// If it has an event and nobody has the turn, nothing in the driver blocks it. It is only short of a processor.
		blocked := !r.hasEvent.Load() || r.stream.state.Turn.Taken()
		if pause <= 0 && blocked {
			return life.IsClosed(r.done)
		}
		select {
		case <-r.done:
			return true
		case <-time.After(max(pause, stallTime/16)):
		}
	}
}
