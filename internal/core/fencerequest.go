package core

import (
	"sync/atomic"
	"time"

	"github.com/cuevent/cuevent/internal/poll"
)

// stallTime is how long a record must take to count as stalled. One that is not takes microseconds.
const stallTime = 3 * time.Millisecond

// A fenceRequest has a goroutine of its own make a fence, for callers that must not stall. All who
// come before its record begins share it, so behind a stall a stream has one request in the driver
// and one parked, however many wait or give up.
type fenceRequest struct {
	op      string
	wrapper *Stream      // the first caller's, held until the record has been made
	holders atomic.Int32 // the callers, and its goroutine

	began    atomic.Bool // its goroutine is running, since beganAt
	beganAt  time.Time
	hasEvent atomic.Bool

	done  chan struct{} // closed once there is a fence or an error
	fence *Fence
	err   error

	bellAt poll.Place // the zero Place unless a bell was set for it
}

// joinRequest returns a request for a fence behind the work queued so far, which the caller must
// leave. It takes over a call that the caller has entered on s.
func (s *Stream) joinRequest(op string) *fenceRequest {
	state := s.State()
	state.mu.Lock()
	r, first := state.request, state.request == nil
	if first {
		r = &fenceRequest{op: op, wrapper: s, done: make(chan struct{})}
		r.holders.Store(1)
		state.request = r
	}
	r.holders.Add(1)
	state.mu.Unlock()
	switch {
	case !first:
		s.Exit()
		return r
	case s.IsDefault(): // it needs only the context, and a call on it would delay its wrapper's Close
		state.c.addLeavingUser()
		s.Exit()
	}
	go r.run()
	return r
}

// leave closes the fence after its last holder.
func (r *fenceRequest) leave() {
	if r.holders.Add(-1) != 0 {
		return
	}
	if r.fence != nil {
		r.fence.finish()
	}
	if r.bellAt.Stream != 0 {
		r.wrapper.owner.c.Poller.EndOffer(r.bellAt, r.fence != nil && r.fence.Reached())
	}
}

// awaitUnlessStalled reports whether r is done, which it waits for unless the driver has stalled.
func (r *fenceRequest) awaitUnlessStalled() bool {
	for {
		pause := stallTime
		if r.began.Load() {
			pause -= time.Since(r.beganAt)
		}
		// With an event and a free turn, its goroutine is short only of a processor.
		if pause <= 0 && (!r.hasEvent.Load() || r.wrapper.State().Turn.Taken()) {
			return isClosed(r.done)
		}
		select {
		case <-r.done:
			return true
		case <-time.After(max(pause, stallTime/16)):
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (r *fenceRequest) run() {
	r.beganAt = time.Now()
	r.began.Store(true)
	r.fence, r.err = r.record()
	r.leave()
	if s := r.wrapper; s.IsDefault() {
		s.owner.c.RemoveLeavingUser()
	} else {
		s.Exit()
	}
	close(r.done)
}

// record returns nil and no error if every caller has given up.
func (r *fenceRequest) record() (*Fence, error) {
	state := r.wrapper.State()
	event, err := state.c.fences.obtain(state, func() bool { return r.stopJoining(false) })
	if event == nil {
		r.stopJoining(true)
		return nil, err
	}
	r.hasEvent.Store(true)
	position := state.Turn.TakeSoon() // or a busy stream would look stalled
	defer state.Turn.End()
	if r.stopJoining(true) {
		state.c.fences.giveBack(event)
		return nil, nil
	}
	// The bell goes first, or work that another thread launches could come between and hold it up.
	if place := state.At(position); state.c.Poller.OfferBell(place, func(b poll.Bell) bool { return b.(*bell).setIn(r.wrapper) }) {
		r.bellAt = place
	}
	return r.wrapper.recordFence(r.op, event, position)
}

// stopJoining reports whether every caller has given up. If so, or if always is set, later
// callers get a new request.
func (r *fenceRequest) stopJoining(always bool) (abandoned bool) {
	state := r.wrapper.State()
	state.mu.Lock()
	defer state.mu.Unlock()
	if abandoned = r.holders.Load() == 1; state.request == r && (abandoned || always) {
		state.request = nil
	}
	return abandoned
}
