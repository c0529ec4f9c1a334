package profile

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"weak"

	"github.com/cuevent/cuevent/internal/life"
)

// A spanGuard fails a span that the program drops without End, which would otherwise stay in flight
// for ever. Only the Span refers to its guard, so the garbage collector finds both unreachable together.
//
// From Start to End the guard also holds the caller's context and attributes. Those may point back to the
// Span, as a context that carries it does. If the profiler held them, the Span would never be unreachable.
type spanGuard struct {
	drop *life.DropGuard[spanState]
	self weak.Pointer[spanGuard]
	spanValues
}

// spanValues are what the caller gave to a span.
type spanValues struct {
	ctx   context.Context
	attrs []slog.Attr // replaced and never changed, since records share them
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
	own   spanValues              // while a guard has them, a copy of the attributes that hold no pointer
	guard weak.Pointer[spanGuard] // zero if no guard has them
	links []uint64
	cut   bool // the span has been counted as truncated
}

// newGuard returns a guard of sp, which has its values until giveBack.
func (sp *spanState) newGuard() *spanGuard {
	g, v := guards.Get().(*spanGuard), &sp.values
	v.mu.Lock()
	defer v.mu.Unlock()
	if sp.hasResult.Load() {
		return g // its result needs the values now
	}
	g.drop.Guard(sp)
	g.spanValues, v.guard, v.own = v.own, g.self, spanValues{attrs: withoutPointers(v.own.attrs)}
	return g
}

func withoutPointers(attrs []slog.Attr) []slog.Attr {
	if slices.ContainsFunc(attrs, canPoint) {
		return slices.DeleteFunc(slices.Clone(attrs), canPoint)
	}
	return attrs
}

func canPoint(a slog.Attr) bool {
	kind := a.Value.Kind()
	return kind == slog.KindAny || kind == slog.KindLogValuer || kind == slog.KindGroup && slices.ContainsFunc(a.Value.Group(), canPoint)
}

// giveBack gives sp its values back, and recycles g.
func (g *spanGuard) giveBack(sp *spanState) {
	v := &sp.values
	v.mu.Lock()
	if v.guard == g.self {
		v.own, v.guard = g.spanValues, weak.Pointer[spanGuard]{}
	}
	g.spanValues = spanValues{}
	v.mu.Unlock()
	g.drop.Guard(nil)
	guards.Put(g)
}

// takeFromGuard takes the values back for a result that comes before End. If the Span has been dropped, they
// have gone with it, and only the plain attributes are left.
func (v *guardedValues) takeFromGuard() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if g := v.guard.Value(); g != nil {
		g.drop.Guard(nil) // or its target would lead back to it, through these values
		v.own, v.guard = g.spanValues, weak.Pointer[spanGuard]{}
	}
}

// peek returns the values, wherever they are, and the links.
func (v *guardedValues) peek() (spanValues, []uint64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return *v.current(), slices.Clip(v.links)
}

// current is called with v.mu held.
func (v *guardedValues) current() *spanValues {
	if g := v.guard.Value(); g != nil {
		return &g.spanValues
	}
	return &v.own
}

// setAttrs is called with v.mu held.
func (v *guardedValues) setAttrs(attrs []slog.Attr) {
	v.own.attrs = attrs
	if g := v.guard.Value(); g != nil {
		g.attrs, v.own.attrs = attrs, withoutPointers(attrs)
	}
}
