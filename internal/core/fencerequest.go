package core

import (
	"sync/atomic"
	"time"
)

// stallTime is how long a record must take to count as stalled. One that is not takes microseconds.
const stallTime = 3 * time.Millisecond

// A fenceRequest has a goroutine of its own make a fence, for callers that must not stall. All who
// come before its record begins share it, so behind a stall a stream has one request in the driver
// and one parked, however many wait or give up.
type fenceRequest struct {
	op      string
	wrapper *Stream      // the first caller's, entered until the record has been made
	holders atomic.Int32 // the callers, and its goroutine

	began   atomic.Bool // its goroutine is running, since beganAt
	beganAt time.Time

	done  chan struct{} // closed once there is a fence or an error
	fence *Fence
	err   error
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
	if first {
		go r.run()
	} else {
		s.Exit()
	}
	return r
}

// leave closes the fence after its last holder.
func (r *fenceRequest) leave() {
	if r.holders.Add(-1) == 0 && r.fence != nil {
		r.fence.finish()
	}
}

// awaitUnlessStalled reports whether r is done, which it waits for unless the driver has stalled.
// The time that its goroutine takes to start does not count, since that is not the driver's.
func (r *fenceRequest) awaitUnlessStalled() bool {
	for {
		left := stallTime
		if r.began.Load() {
			left -= time.Since(r.beganAt)
		}
		if left <= 0 {
			return isClosed(r.done)
		}
		select {
		case <-r.done:
			return true
		case <-time.After(left):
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
	r.wrapper.Exit()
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
	position := state.Turn.Take()
	defer state.Turn.End()
	if r.stopJoining(true) {
		state.c.fences.giveBack(event)
		return nil, nil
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
