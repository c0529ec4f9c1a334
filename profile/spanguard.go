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
// From Start to End the guard also holds the caller's context, whose values may point back to the
// Span. If the profiler held it, the Span would never be unreachable.
type spanGuard struct {
	drop *life.DropGuard[spanState]
	self weak.Pointer[spanGuard]
	ctx  context.Context
}

// guards are recycled, since making one costs more than the rest of a span.
var guards = sync.Pool{New: func() any {
	g := &spanGuard{drop: life.NewDropGuard(func(sp *spanState) { sp.fail(errNeverEnded) })}
	g.self = weak.Make(g)
	return g
}}

// spanValues are what the caller gave to a span.
type spanValues struct {
	mu      sync.Mutex
	ctx     context.Context         // nil while a guard has it
	guard   weak.Pointer[spanGuard] // zero unless it has
	attrs   []slog.Attr             // frozen; replaced and never changed, since records share them
	links   []uint64
	failure *error // from Span.Fail, or nil
	cut     bool   // the span has been counted as truncated
}

// newGuard returns a guard of sp, which has its context until giveBack.
func (sp *spanState) newGuard() *spanGuard {
	g, v := guards.Get().(*spanGuard), &sp.values
	v.mu.Lock()
	defer v.mu.Unlock()
	if sp.hasResult.Load() {
		return g // its result needs the context now
	}
	g.drop.Guard(sp)
	g.ctx, v.guard, v.ctx = v.ctx, g.self, nil
	return g
}

// giveBack gives sp its context back, and recycles g.
func (g *spanGuard) giveBack(sp *spanState) {
	v := &sp.values
	v.mu.Lock()
	if v.guard == g.self {
		v.ctx, v.guard = g.ctx, weak.Pointer[spanGuard]{}
	}
	g.ctx = nil
	v.mu.Unlock()
	g.drop.Guard(nil)
	guards.Put(g)
}

// finish is called as the span gets its result, and returns any error that Span.Fail has given it. If the result comes
// before End, it takes the context back from the guard, unless the Span has been dropped and both have gone with it.
func (v *spanValues) finish() (failure *error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if g := v.guard.Value(); g != nil {
		g.drop.Guard(nil) // or its target would lead back to it, through this context
		v.ctx, v.guard = g.ctx, weak.Pointer[spanGuard]{}
	}
	return v.failure
}

// context returns the caller's context, wherever it is, or nil.
func (v *spanValues) context() context.Context {
	v.mu.Lock()
	defer v.mu.Unlock()
	if g := v.guard.Value(); g != nil {
		return g.ctx
	}
	return v.ctx
}

// annotations returns the attributes and the links so far. They have no spare room, so each sink may append to them.
func (v *spanValues) annotations() ([]slog.Attr, []uint64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clip(v.attrs), slices.Clip(v.links)
}
