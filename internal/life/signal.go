package life

import "sync/atomic"

// A Signal wakes whoever is listening each time that it fires. With no listener,
// firing is one load. The zero value is ready.
type Signal struct {
	next atomic.Pointer[chan struct{}]
}

// Next returns a channel that is closed at the first firing after this call.
func (s *Signal) Next() <-chan struct{} {
	for {
		if f := s.next.Load(); f != nil {
			return *f
		}
		if f := make(chan struct{}); s.next.CompareAndSwap(nil, &f) {
			return f
		}
	}
}

// Fire closes the channel that Next has handed out.
func (s *Signal) Fire() {
	if s.next.Load() != nil {
		s.fire()
	}
}

// fire is kept apart so that Fire is inlined.
//
//go:noinline
func (s *Signal) fire() {
	if f := s.next.Swap(nil); f != nil {
		close(*f)
	}
}

// Reset forgets the listeners without waking them.
func (s *Signal) Reset() {
	if s.next.Load() != nil {
		s.next.Store(nil)
	}
}

// Await waits until ready is true, testing it after each firing. It reports
// false if cancel is closed first. It may fire s itself.
func (s *Signal) Await(cancel <-chan struct{}, ready func() bool) bool {
	for !ready() {
		next := s.Next()
		if ready() {
			s.Fire() // next must not outlive the synctest bubble that it may have been made in
			break
		}
		select {
		case <-next:
		case <-cancel:
			return ready()
		}
	}
	return true
}
