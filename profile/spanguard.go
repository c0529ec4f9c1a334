package profile

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"weak"

	"github.com/cuevent/cuevent/internal/life"
)

// A spanGuard finds a Span that is dropped without End. Until then it also keeps the caller's
// values for the span. They may point to the Span, so if the profiler kept them it would never
// become unreachable. Only the Span refers to its guard.
type spanGuard struct {
	drop *life.DropGuard[spanState]
	self weak.Pointer[spanGuard]
	spanValues
}

type spanValues struct {
	ctx   context.Context
	attrs []slog.Attr
}

// guards are recycled, since making one costs more than the rest of a span.
var guards = sync.Pool{New: func() any {
	g := &spanGuard{drop: life.NewDropGuard(func(sp *spanState) { sp.fail(errNeverEnded) })}
	g.self = weak.Make(g)
	return g
}}

// guardedValues are a span's values, which its guard may have for a time.
type guardedValues struct {
	mu    sync.Mutex
	own   spanValues              // while guard has them, only those that can point to nothing
	guard weak.Pointer[spanGuard] // zero if no guard has them
}

// newGuard returns a guard of sp, which has its values until release.
func (sp *spanState) newGuard() *spanGuard {
	g, v := guards.Get().(*spanGuard), &sp.values
	v.mu.Lock()
	defer v.mu.Unlock()
	if g.spanValues = v.own; sp.decided.Load() {
		return g // its result needs the values now
	}
	g.drop.Guard(sp)
	v.guard, v.own.ctx = g.self, nil
	if slices.ContainsFunc(g.attrs, canPoint) {
		v.own.attrs = slices.DeleteFunc(slices.Clone(g.attrs), canPoint)
	}
	return g
}

func canPoint(a slog.Attr) bool {
	kind := a.Value.Kind()
	return kind == slog.KindAny || kind == slog.KindLogValuer || kind == slog.KindGroup && slices.ContainsFunc(a.Value.Group(), canPoint)
}

// release gives sp its values back, and recycles g.
func (g *spanGuard) release(sp *spanState) {
	v := &sp.values
	v.mu.Lock()
	v.own, v.guard, g.spanValues = g.spanValues, weak.Pointer[spanGuard]{}, spanValues{}
	v.mu.Unlock()
	g.drop.Guard(nil)
	guards.Put(g)
}

// reclaim keeps the values for a span's result, or what is left of them if the Span has been dropped.
func (v *guardedValues) reclaim() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if g := v.guard.Value(); g != nil {
		g.drop.Guard(nil) // or its target would lead back to it, through these values
		v.own, v.guard = g.spanValues, weak.Pointer[spanGuard]{}
	}
}

// peek returns the values, wherever they are.
func (v *guardedValues) peek() spanValues {
	v.mu.Lock()
	defer v.mu.Unlock()
	if g := v.guard.Value(); g != nil {
		return g.spanValues
	}
	return v.own
}
