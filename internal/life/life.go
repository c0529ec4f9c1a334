// Package life has what a value needs to be used from any goroutine: a Life, by which a handle is
// released once, after its last use, and a Signal, a Turn and a DropGuard.
package life

import (
	"context"
	"sync/atomic"
)

// A Life is a closed flag and a count of calls in flight, in one word, so that no call can begin
// once it is closed. The zero value is open.
//
// It decides who releases the thing that it guards. That is whoever closes it if no call is in
// flight then, and otherwise the last call to exit. Exactly one caller is told to.
type Life struct {
	word    atomic.Uint64
	changed Signal // fires when l is closed, and when the last call exits after CloseToDrain
}

// The parts of Life.word.
const (
	closedBit = 1 << 0
	drainBit  = 1 << 1 // it was closed by CloseToDrain, whose caller does the releasing
	oneCall   = 1 << 2 // the other bits count the calls in flight
)

// Enter begins a call and reports true, unless l is closed.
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
func (l *Life) Exit() (release bool) {
	return l.word.Add(^uint64(oneCall-1))&^drainBit == closedBit && l.lastExit()
}

// lastExit follows the exit of the last call on a closed Life. If that is being drained, it wakes Drain instead of releasing.
func (l *Life) lastExit() (release bool) {
	draining := l.word.Load()&drainBit != 0
	if draining {
		l.changed.Fire()
	}
	return !draining
}

// Close refuses later calls, and reports whether the caller must release the
// handle. If calls are in flight, that falls to the last Exit.
func (l *Life) Close() (release bool) {
	_, release = l.CloseOnce()
	return release
}

// CloseOnce is Close that also reports whether l was open.
func (l *Life) CloseOnce() (first, release bool) {
	w, first := l.close(closedBit)
	return first, w == 0
}

// CloseIfIdle closes l only if it is open and no call is in flight. If so it reports true,
// and the caller must release the handle.
func (l *Life) CloseIfIdle() (release bool) {
	if !l.word.CompareAndSwap(0, closedBit) {
		return false
	}
	l.changed.Fire()
	return true
}

// CloseToDrain refuses later calls, and reports whether l was open. If so, the caller
// must call Drain and then release the handle.
func (l *Life) CloseToDrain() (first bool) {
	_, first = l.close(closedBit | drainBit)
	return first
}

func (l *Life) close(bits uint64) (before uint64, first bool) {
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

// Drain waits, after CloseToDrain, until no call is in flight.
func (l *Life) Drain() {
	l.changed.Await(nil, func() bool { return l.word.Load() < oneCall })
}

// Closed reports whether l refuses calls.
func (l *Life) Closed() bool { return l.word.Load()&closedBit != 0 }

// Done returns a channel that is closed when l is.
func (l *Life) Done() <-chan struct{} {
	if l.Closed() {
		return alreadyClosed
	}
	next := l.changed.Next()
	if l.Closed() { // it may have fired just before Next
		return alreadyClosed
	}
	return next
}

// AwaitClosed blocks until l is closed, or else returns the error of ctx. If both have happened, it returns nil.
func (l *Life) AwaitClosed(ctx context.Context) error {
	if l.Closed() {
		return nil
	}
	select {
	case <-l.Done():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

var alreadyClosed = func() <-chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// IsClosed reports whether a channel that is never sent to has been closed.
func IsClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
