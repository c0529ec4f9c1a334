// Package life has what wrappers need to be used from any goroutine: a Life, by which a
// handle is released once, after its last use, and a Signal, a Turn and a DropGuard.
package life

import "sync/atomic"

// A Life is a closed flag and a count of calls in flight. The zero value is open.
//
// Exactly one call of Exit or of a method that closes it is told to release the handle.
type Life struct {
	word    atomic.Uint32
	changed Signal // fires when l is closed, and when it has drained after CloseToDrain
}

// The fields of Life.word.
const (
	closedBit = 1 << 0
	drainBit  = 1 << 1 // closed by CloseToDrain
	oneCall   = 1 << 2 // the rest counts the calls in flight
)

// Enter begins a call, unless l is closed.
func (l *Life) Enter() bool {
	for {
		w := l.word.Load()
		if w&closedBit != 0 {
			return false
		}
		if l.word.CompareAndSwap(w, w+oneCall) {
			return true
		}
	}
}

// Exit ends a call, and reports whether the caller must release the handle.
func (l *Life) Exit() bool {
	w := l.word.Add(^uint32(oneCall - 1))
	return w&closedBit != 0 && l.exitClosed(w)
}

// exitClosed is kept apart so that Exit is inlined.
//
//go:noinline
func (l *Life) exitClosed(w uint32) bool {
	if w == closedBit|drainBit {
		l.changed.Fire()
	}
	return w == closedBit
}

// Close refuses later calls, and reports whether the caller must release the
// handle. If calls are in flight, that falls to the last Exit.
func (l *Life) Close() bool {
	_, release := l.CloseOnce()
	return release
}

// CloseOnce is Close that also reports whether l was open.
func (l *Life) CloseOnce() (first, release bool) {
	w, first := l.close(closedBit)
	return first, first && w < oneCall
}

// CloseIfIdle closes l only if it is open and no call is in flight. If so it reports true,
// and the caller must release the handle.
func (l *Life) CloseIfIdle() bool {
	closed := l.word.CompareAndSwap(0, closedBit)
	if closed {
		l.changed.Fire()
	}
	return closed
}

// CloseToDrain refuses later calls, and reports whether l was open. If so, the caller
// must release the handle, after Drain.
func (l *Life) CloseToDrain() bool {
	_, first := l.close(closedBit | drainBit)
	return first
}

func (l *Life) close(bits uint32) (before uint32, first bool) {
	for {
		w := l.word.Load()
		if w&closedBit != 0 {
			return w, false
		}
		if l.word.CompareAndSwap(w, w|bits) {
			l.changed.Fire()
			return w, true
		}
	}
}

// Drain waits after CloseToDrain until no call is in flight.
func (l *Life) Drain() {
	l.changed.Await(nil, func() bool { return l.word.Load() < oneCall })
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

var alreadyClosed = func() <-chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()
