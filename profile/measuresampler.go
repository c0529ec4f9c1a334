package profile

import (
	"context"
	"errors"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/cuda"
)

// leastPatience is the shortest time that the watchdog gives enqueue.
const leastPatience = 200 * time.Millisecond

// A sampler times work on a stream, one window at a time.
type sampler struct {
	ctx         context.Context
	stream      *driver.Stream
	first, last *event.Event
	flusher     *cacheFlusher // nil unless the cache is to be cold

	held     bool
	patience time.Duration
}

func newSampler(ctx context.Context, s *driver.Stream, cold bool) (*sampler, error) {
	state, err := (*core.Stream)(s).EnterUncaptured(measureOp)
	if err != nil {
		return nil, err
	}
	b := &sampler{ctx: ctx, stream: s, held: true, patience: leastPatience}
	if b.first, err = newEventFor((*core.Stream)(s)); err == nil {
		b.last, err = newEventFor((*core.Stream)(s))
	}
	if err == nil && cold {
		b.flusher, err = newCacheFlusher(state)
	}
	(*core.Stream)(s).Exit()
	if err != nil {
		return nil, errors.Join(err, b.close(core.Now))
	}
	return b, nil
}

// newEventFor is event.New for an entered stream, whose context's wrapper may be closed.
func newEventFor(s *core.Stream) (*event.Event, error) {
	e, err := core.NewEvent(measureOp, s.Context(), core.Created, 0, func() (uintptr, error) {
		return s.ContextState().Calls.EventCreate(0)
	})
	return (*event.Event)(e), err
}

func (b *sampler) close(mode core.ReleaseMode) (err error) {
	for _, e := range []*event.Event{b.first, b.last} {
		if e != nil {
			err = errors.Join(err, e.Close())
		}
	}
	if b.flusher != nil {
		err = errors.Join(err, b.flusher.close(mode))
	}
	return err
}

// warmUp runs the work unheld, and learns how long the host takes to queue it.
func (b *sampler) warmUp(runs int, enqueue func() error) error {
	b.held = false
	defer func() { b.held = true }()
	for run := range runs {
		_, err := b.time(func() error {
			start := time.Now()
			err := enqueue()
			if run > 0 { // the first may load a module
				b.patience = max(b.patience, 3*time.Since(start))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// time returns the device time of one run. If the stream cannot be held for it,
// b.held becomes false.
func (b *sampler) time(enqueue func() error) (time.Duration, error) {
	if err := b.ctx.Err(); err != nil {
		return 0, err
	}
	// The flush goes ahead of the gate, since its first run may load a kernel.
	if b.flusher != nil {
		if err := b.flusher.flush((*core.Stream)(b.stream)); err != nil {
			return 0, err
		}
	}
	if err := b.queue(enqueue); err != nil {
		return 0, err
	}
	if err := b.last.Wait(b.ctx); err != nil {
		return 0, err
	}
	return b.first.Elapsed(b.last)
}

func (b *sampler) queue(enqueue func() error) error {
	if b.held {
		switch gate, err := event.NewGate(b.stream); {
		case errors.Is(err, driver.ErrUnsupported):
			b.held = false
		case err != nil:
			return err
		default:
			watchdog := time.AfterFunc(b.patience, gate.Open)
			stop := context.AfterFunc(b.ctx, gate.Open)
			defer func() {
				// Open before looking, so that a late watchdog cannot go unseen.
				gate.Open()
				b.held = watchdog.Stop()
				stop()
			}()
		}
	}
	s := (*core.Stream)(b.stream)
	return s.Use(measureOp, func(_, _ uintptr) error {
		return s.ContextState().Do(func() error {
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

// A cacheFlusher empties a device's L2 cache by writing twice its size.
type cacheFlusher struct {
	c       *core.ContextState
	address uint64
	size    int
}

// newCacheFlusher allocates the memory to write. The caller must be a user of c.
func newCacheFlusher(c *core.ContextState) (*cacheFlusher, error) {
	size, err := c.Calls.DeviceGetAttribute(c.Device, cuda.DeviceAttributeL2CacheSize)
	if err != nil {
		return nil, err
	}
	size = max(2*size, 1)
	address, err := c.Calls.MemAlloc(size)
	if err != nil {
		return nil, err
	}
	c.AddUser()
	return &cacheFlusher{c, address, size}, nil
}

// flush queues the write on s.
func (f *cacheFlusher) flush(s *core.Stream) error {
	return s.Use(measureOp, func(_, stream uintptr) error { return f.c.Calls.MemsetD8Async(stream, f.address, 0, f.size) })
}

// close frees the memory. The driver first waits for the device to be idle.
func (f *cacheFlusher) close(mode core.ReleaseMode) error {
	return f.c.Dispose(mode, func(mode core.ReleaseMode) error {
		return core.Join(f.c.Calls.MemFree(f.address), f.c.RemoveUser(mode))
	})
}
