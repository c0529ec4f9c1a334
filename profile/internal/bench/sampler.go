package bench

import (
	"context"
	"errors"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/conn"
	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/profile/internal/replay"
)

// leastGateTimeout is the shortest time that enqueue is given before its gate is opened anyway. An enqueue that
// waits for its own stream would otherwise never return.
const leastGateTimeout = 200 * time.Millisecond

// A sampler times work on a stream, one window at a time.
type sampler struct {
	ctx          context.Context
	op           string
	stream       *driver.Stream
	first, last  *event.Event
	clock        clockLog
	flusher      *cacheFlusher     // nil unless the cache is to be cold
	stopwatch    *replay.Stopwatch // nil without AsGraph
	replayers    []*replayer
	warmMarkCost time.Duration // what a mark in a graph costs with no flush, once known

	held        bool          // every window so far has been behind a gate until all of it was queued
	gateTimeout time.Duration // how long enqueue may take before its gate is opened anyway
}

func newSampler(ctx context.Context, op string, s *driver.Stream, p Plan) (*sampler, error) {
	state, err := (*core.Stream)(s).EnterUncaptured(op)
	if err != nil {
		return nil, err
	}
	b := &sampler{ctx: ctx, op: op, stream: s, clock: clockLog{c: state}, held: true, gateTimeout: leastGateTimeout}
	b.first, err = b.newEvent()
	if err == nil {
		b.last, err = b.newEvent()
	}
	if err == nil && p.ColdCache {
		b.flusher, err = newCacheFlusher(state)
	}
	if err == nil && p.AsGraph {
		b.stopwatch, err = replay.NewStopwatch(op, state, marksInWindow*mostRuns)
	}
	b.core().Exit()
	if err != nil {
		return nil, errors.Join(err, b.close(core.Now))
	}
	return b, nil
}

func (b *sampler) core() *core.Stream { return (*core.Stream)(b.stream) }

// newEvent creates a timing event in the stream's context. The caller must have entered the stream. event.New
// would not do, since the user may have closed the driver.Context and kept the stream.
func (b *sampler) newEvent() (*event.Event, error) {
	e, err := core.NewEvent(b.op, b.core().Context(), core.Created, 0, func(c *conn.Conn) (uintptr, error) { return c.EventCreate(0) })
	return (*event.Event)(e), err
}

func (b *sampler) close(mode core.ReleaseMode) (err error) {
	for _, e := range []*event.Event{b.first, b.last} {
		if e != nil {
			err = errors.Join(err, e.Close())
		}
	}
	for _, r := range b.replayers {
		err = errors.Join(err, r.dropGraph())
	}
	if b.flusher != nil {
		err = errors.Join(err, b.flusher.close(mode))
	}
	if b.stopwatch != nil {
		err = errors.Join(err, b.stopwatch.Close(mode))
	}
	return err
}

// warmUp runs the work with no gate, and sets b.gateTimeout from how long the host takes to queue it.
func (b *sampler) warmUp(runs int, enqueue func() error) error {
	defer func(held bool) { b.held = held }(b.held)
	b.held = false
	for run := range runs {
		_, err := b.eventTrial(func() error {
			start := time.Now()
			err := enqueue()
			if run > 0 { // the first may load a module
				b.gateTimeout = max(b.gateTimeout, 3*time.Since(start))
			}
			return err
		})()
		if err != nil {
			return err
		}
	}
	return nil
}

// eventTrial returns the trial that times one run between two events.
func (b *sampler) eventTrial(enqueue func() error) trial {
	return func() (time.Duration, error) {
		// The flush goes ahead of the gate, since its first run may load a kernel.
		if err := b.flush(); err != nil {
			return 0, err
		}
		return b.timeWindow(enqueue)
	}
}

func (b *sampler) flush() error {
	if b.flusher == nil {
		return nil
	}
	return b.flusher.flush(b.op, b.core())
}

// timeWindow returns the device time between two events around some work. If the stream cannot be
// held for it, b.held becomes false.
func (b *sampler) timeWindow(enqueue func() error) (time.Duration, error) {
	if err := b.ctx.Err(); err != nil {
		return 0, err
	}
	if err := b.queue(enqueue); err != nil {
		return 0, err
	}
	b.clock.readIfDue() // while the work runs
	if err := b.last.Wait(b.ctx); err != nil {
		return 0, err
	}
	return b.first.Elapsed(b.last)
}

// queue queues the two events with the work between them, behind a gate unless that has failed before.
func (b *sampler) queue(enqueue func() error) error {
	if b.held {
		switch gate, err := event.NewGate(b.stream); {
		case errors.Is(err, driver.ErrUnsupported):
			b.held = false
		case err != nil:
			return err
		default:
			watchdog := time.AfterFunc(b.gateTimeout, gate.Open)
			stop := context.AfterFunc(b.ctx, gate.Open)
			defer func() {
				// The gate is opened before the watchdog is stopped. If Stop then succeeds, the watchdog cannot
				// have opened the gate early.
				gate.Open()
				b.held = watchdog.Stop()
				stop()
			}()
		}
	}
	return b.core().Use(b.op, func(_, _ uintptr) error {
		return b.core().ContextState().Do(func() error {
			if err := b.first.Record(b.stream); err != nil {
				return err
			}
			if err := enqueue(); err != nil {
				return err
			}
			return b.last.Record(b.stream)
		})
	})
}
