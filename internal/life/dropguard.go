package life

import (
	"runtime"
	"sync/atomic"
)

// A DropGuard notices that its holders have all been dropped. Passing one guard from
// holder to holder is much cheaper than giving each a cleanup of its own.
type DropGuard[T any] struct {
	target  *atomic.Pointer[T]
	cleanup runtime.Cleanup
}

// NewDropGuard returns a guard that, if it becomes unreachable while it has a
// target, calls dropped with it. That call is a runtime cleanup and must not block.
func NewDropGuard[T any](dropped func(*T)) *DropGuard[T] {
	g := &DropGuard[T]{target: new(atomic.Pointer[T])}
	g.cleanup = runtime.AddCleanup(g, func(target *atomic.Pointer[T]) {
		if v := target.Load(); v != nil {
			dropped(v)
		}
	}, g.target)
	return g
}

// Guard sets the target, which may be nil. While the target refers to g, g is never
// unreachable.
func (g *DropGuard[T]) Guard(target *T) {
	g.target.Store(target)
	runtime.KeepAlive(g)
}

// Stop ends g's use.
func (g *DropGuard[T]) Stop() {
	g.cleanup.Stop()
	g.Guard(nil)
}
