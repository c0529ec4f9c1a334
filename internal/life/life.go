// Package life is the one mechanism by which a handle is released once, after
// its last use.
package life

import "sync/atomic"

// A Life is a closed flag and a count of calls in flight. The zero value is open.
//
// Exactly one call of Exit, Close or Seize reports true, and its caller releases
// the handle.
type Life struct {
	word    atomic.Uint64
	changed Signal // fires when l is closed, and when a seized l has drained
}

// The fields of Life.word.
const (
	closedBit = 1 << 0
	drainBit  = 1 << 1
	oneCall   = 1 << 2  // calls in flight, in 30 bits
	oneTicket = 1 << 32 // calls ever begun, wrapping around
)

// Enter begins a call, unless l is closed.
func (l *Life) Enter() bool {
	for {
		w := l.word.Load()
		if w&closedBit != 0 {
			return false
		}
		if l.word.CompareAndSwap(w, w+oneCall+oneTicket) {
			return true
		}
	}
}

// Exit ends a call, and reports whether the caller must release the handle.
func (l *Life) Exit() bool {
	w := l.word.Add(^uint64(oneCall - 1))
	return w&closedBit != 0 && l.exitClosed(w)
}

// exitClosed is kept apart so that Exit is inlined.
//
//go:noinline
func (l *Life) exitClosed(word uint64) bool {
	w := uint32(word)
	if w == closedBit|drainBit {
		l.changed.Fire()
	}
	return w == closedBit
}

// Close refuses later calls, and reports whether the caller must release the
// handle. If calls are in flight, that falls to the last Exit.
func (l *Life) Close() bool {
	w, first := l.shut(closedBit)
	return first && w < oneCall
}

// CloseToDrain refuses later calls, and reports whether l was open. If so, the caller
// must release the handle, after Drain.
func (l *Life) CloseToDrain() bool {
	_, first := l.shut(closedBit | drainBit)
	return first
}

func (l *Life) shut(bits uint64) (before uint32, first bool) {
	for {
		w := l.word.Load()
		if w&closedBit != 0 {
			return uint32(w), false
		}
		if l.word.CompareAndSwap(w, w|bits) {
			l.changed.Fire()
			return uint32(w), true
		}
	}
}

// Drain waits until a seized l has no calls in flight.
func (l *Life) Drain() {
	l.changed.Await(nil, func() bool { return uint32(l.word.Load()) < oneCall })
}

// Closed reports whether l refuses calls.
func (l *Life) Closed() bool { return l.word.Load()&closedBit != 0 }

// Done returns a channel that is closed when l is.
func (l *Life) Done() <-chan struct{} {
	if !l.Closed() {
		if next := l.changed.Next(); !l.Closed() {
			return next
		}
	}
	return alreadyClosed
}

// Ticket counts the calls begun so far, which orders them at no extra cost.
func (l *Life) Ticket() uint32 { return uint32(l.word.Load() / oneTicket) }

var alreadyClosed = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()
