package life

import (
	"runtime"
	"sync/atomic"
)

// A Tether notices that its holders have all been dropped. Passing one tether from
// holder to holder is much cheaper than giving each a cleanup of its own.
type Tether[T any] struct {
	target  *atomic.Pointer[T]
	cleanup runtime.Cleanup
}

// NewTether returns a tether that, if it becomes unreachable while it has a
// target, calls dropped with it. That call is a runtime cleanup and must not block.
func NewTether[T any](dropped func(*T)) *Tether[T] {
	t := &Tether[T]{target: new(atomic.Pointer[T])}
	t.cleanup = runtime.AddCleanup(t, func(target *atomic.Pointer[T]) {
		if v := target.Load(); v != nil {
			dropped(v)
		}
	}, t.target)
	return t
}

// Tie sets the target, which may be nil. While the target refers to t, t is never
// unreachable.
func (t *Tether[T]) Tie(target *T) {
	t.target.Store(target)
	runtime.KeepAlive(t)
}

// Cut ends t's use.
func (t *Tether[T]) Cut() {
	t.cleanup.Stop()
	t.Tie(nil)
}
