package core

import (
	"io"

	"github.com/cuevent/cuevent/internal/errs"
)

// A PerContext gives each context one value that belongs to a package above core. The value is made on first
// use, and closed as the context ends. Those closed first are the spans' events and the clocks, and those closed last
// are the host memory of gates, breadcrumbs and stamps.
type PerContext[T io.Closer] struct {
	// New must not call the driver, since its result is dropped if two goroutines race.
	New func(*ContextState) T
	// CloseLast closes the value in the second step of the context's end, and not in the first. It is for
	// a Close that waits for the device. If the raw context is wrapped again before that, its new state takes the value over.
	CloseLast bool
}

// An extra is the value of one PerContext in one context.
type extra struct {
	io.Closer
	closeLast bool
}

// Of returns c's value. The caller must be using the context.
func (p *PerContext[T]) Of(c *ContextState) T {
	value, ok := c.extras.Load(p)
	if !ok {
		value, _ = c.extras.LoadOrStore(p, extra{p.New(c), p.CloseLast})
	}
	return value.(extra).Closer.(T)
}

// A Settler is a PerContext value that can hold references for work that has ended, until it next looks.
type Settler interface {
	// Settle looks now, so that a Close that follows the end of that work is not taken for an early one. It must not stall.
	Settle()
}

func (c *ContextState) settleExtras() {
	for _, value := range c.extras.Range {
		if settler, ok := value.(extra).Closer.(Settler); ok {
			settler.Settle()
		}
	}
}

// The arguments of closeExtras and takeExtras.
const closedFirst, closedLast = false, true

func (c *ContextState) closeExtras(closeLast bool) (err error) {
	c.takeExtras(closeLast, func(_ any, value extra) { err = errs.Join(err, value.Close()) })
	return err
}

// takeExtras removes the values that are closed last, or else the others. No value goes to two callers.
func (c *ContextState) takeExtras(closeLast bool, take func(key any, value extra)) {
	for key, value := range c.extras.Range {
		if value := value.(extra); value.closeLast == closeLast {
			if _, mine := c.extras.LoadAndDelete(key); mine {
				take(key, value)
			}
		}
	}
}
