package event

import (
	"context"
	"log/slog"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/core"
)

// A Fence is a point in a stream. Any number of goroutines and streams may wait
// for it, and it outlives the Close of its stream and context.
//
// It is pending until it is seen to be reached or to have failed, or is closed.
// Then it gives its event back by itself, and answers from memory ever after.
// Closing it is optional, and dropping it is no leak.
type Fence core.Fence

func (f *Fence) core() *core.Fence { return (*core.Fence)(f).Checked() }

// NewFence returns a fence behind everything queued on s so far. A capturing
// stream gives [driver.ErrCapturing]. It can stall: see [driver.Stream] and
// [driver.Context.Prefill]. A stall blocks one thread for each stream, and one for the
// context if an event must be created; the other callers are parked.
func NewFence(s *driver.Stream) (*Fence, error) {
	f, err := (*core.Stream)(s).NewFence("event.NewFence")
	return (*Fence)(f), err
}

// Query reports whether f has been reached. Pending is false and no error.
func (f *Fence) Query() (bool, error) { return f.core().Query() }

// Err is Query as an error: nil if f has been reached, [driver.ErrNotReady] while
// it is pending, and otherwise why it never will be reached.
func (f *Fence) Err() error {
	reached, err := f.Query()
	if !reached && err == nil {
		return driver.ErrNotReady
	}
	return err
}

// Wait parks the goroutine until f is no longer pending, and returns its Err. If
// ctx ends first it returns ctx's error, and f can be waited for again.
func (f *Fence) Wait(ctx context.Context) error { return f.core().Wait(ctx) }

// Done returns a channel that is closed when f is no longer pending, even if f
// itself has been dropped. That includes failure, so check Err. From this call
// until then, f is polled.
func (f *Fence) Done() <-chan struct{} { return f.core().Done() }

// Synchronize is the driver's own wait. It holds an OS thread, and neither Close
// nor anything else ends it early.
func (f *Fence) Synchronize() error { return f.core().Synchronize() }

// WaitAsync makes later work on s wait for f on the device, and returns at once.
// s may belong to another context or device. It fails if f has failed or was
// closed while pending, or with [driver.ErrCapturing] if f is pending and s is
// capturing.
func (f *Fence) WaitAsync(s *driver.Stream) error { return f.core().WaitAsync((*core.Stream)(s)) }

// Close ends a pending fence with [driver.ErrClosed], which wakes its waiters.
// Streams that already wait for it go on doing so.
func (f *Fence) Close() error { return f.core().Close() }

// AfterFunc calls f once, on its own goroutine, when the work queued on s so far
// has ended. Closing s or its context afterwards does not cancel it. It is how to
// reuse a buffer once its request has been cancelled.
//
// It returns within a few milliseconds even if the driver stalls, or about 20 if stalled
// calls hold every processor. Only in a stall may f also wait for work that is queued later.
// An overloaded host can have the same effect. f is never called early.
//
// Only nil or [driver.ErrDeviceFault] means that the GPU has finished. Any other
// error says why that cannot be known, for example that s was closed or capturing,
// and the work may still be running.
func AfterFunc(s *driver.Stream, f func(error)) {
	if f == nil {
		slog.Error("cuevent: event.AfterFunc: the function is nil")
		return
	}
	(*core.Stream)(s).AfterFunc("event.AfterFunc", f)
}
