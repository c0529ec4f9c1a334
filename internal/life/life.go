// Package life has what wrappers need to be used from any goroutine: a Life, by which a
// handle is released once, after its last use, and a Signal, a Turn and a DropGuard.
package life

import "sync/atomic"

// A Life is a closed flag and a count of calls in flight. The zero value is open.
//
// Exactly one call of Exit or of a method that closes it is told to release the handle.
type Life struct {
	// Word is open to a user of the spare bits, and to hot paths that would otherwise not be inlined.
	// They spell out Enter and Exit.
	Word    atomic.Uint64
	changed Signal // fires when l is closed, and when it has drained after CloseToDrain
}

// The fields of Life.Word. Its user may keep counts of its own from Spare up.
const (
	ClosedBit = 1 << 0
	drainBit  = 1 << 1 // closed by CloseToDrain
	OneCall   = 1 << 2 // counts the calls in flight, up to 16 million
	Spare     = 1 << 26

	Leave = 1<<64 - OneCall // is added to end a call
	calls = Spare - OneCall
)

// Enter begins a call, unless l is closed.
func (l *Life) Enter() bool {
	_, entered := l.AddUnless(OneCall, ClosedBit)
	return entered
}

// Exit ends a call, and reports whether the caller must release the handle.
func (l *Life) Exit() bool {
	word := l.Word.Add(Leave)
	return word&ClosedBit != 0 && l.LeftClosed(word)
}

// AddUnless adds n unless the word has one of the bits, and returns the word as it then is.
func (l *Life) AddUnless(n, bits uint64) (word uint64, added bool) {
	for {
		w := l.Word.Load()
		if w&bits != 0 {
			return w, false
		}
		if l.Word.CompareAndSwap(w, w+n) {
			return w + n, true
		}
	}
}

// LeftClosed follows the end of a call that left a word with ClosedBit, and reports whether the
// caller must release the handle.
//
//go:noinline
func (l *Life) LeftClosed(word uint64) bool {
	if word%Spare == ClosedBit|drainBit {
		l.changed.Fire()
	}
	return word%Spare == ClosedBit
}

// Close refuses later calls, and reports whether the caller must release the
// handle. If calls are in flight, that falls to the last Exit.
func (l *Life) Close() bool {
	_, release := l.CloseOnce()
	return release
}

// CloseOnce is Close that also reports whether l was open.
func (l *Life) CloseOnce() (first, release bool) {
	w, first := l.close(ClosedBit)
	return first, first && w&calls == 0
}

// CloseIfIdle closes l only if it is open and no call is in flight. If so it reports true,
// and the caller must release the handle.
func (l *Life) CloseIfIdle() bool {
	w := l.Word.Load()
	closed := w%Spare == 0 && l.Word.CompareAndSwap(w, w|ClosedBit)
	if closed {
		l.changed.Fire()
	}
	return closed
}

// CloseToDrain refuses later calls, and reports whether l was open. If so, the caller
// must release the handle, after Drain.
func (l *Life) CloseToDrain() bool {
	_, first := l.close(ClosedBit | drainBit)
	return first
}

func (l *Life) close(bits uint64) (before uint64, first bool) {
	for {
		w := l.Word.Load()
		if w&ClosedBit != 0 {
			return w, false
		}
		if l.Word.CompareAndSwap(w, w|bits) {
			l.changed.Fire()
			return w, true
		}
	}
}

// Drain waits after CloseToDrain until no call is in flight.
func (l *Life) Drain() {
	l.changed.Await(nil, func() bool { return l.Word.Load()&calls == 0 })
}

// Closed reports whether l refuses calls.
func (l *Life) Closed() bool { return l.Word.Load()&ClosedBit != 0 }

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
