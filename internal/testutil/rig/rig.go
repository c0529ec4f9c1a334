// Package rig sets up a context for a test, on the simulator or on a real GPU, and
// fails the test if it leaks a handle.
package rig

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/kernels"
	"github.com/cuevent/cuevent/tests/cudatest"
)

// A Rig is a context and its kernels. Its methods fail the test on any error, and
// close what they made when the test ends.
type Rig struct {
	kernels.Backend
	T       testing.TB
	Driver  *driver.Driver
	Context *driver.Context
	Sim     *sim.GPU // nil on a real GPU
}

// A Change alters a table before it is used.
type Change func(*driver.API)

// Each runs f as two subtests, "sim" and "gpu".
func Each(t *testing.T, f func(*testing.T, *Rig)) {
	t.Run("sim", func(t *testing.T) { f(t, On(t, sim.New(sim.QueueLimit(1020)))) })
	t.Run("gpu", func(t *testing.T) { f(t, GPU(t, countHandles(t))) })
}

// Sim returns a rig on a new simulated GPU.
func Sim(t testing.TB, changes ...Change) *Rig { return On(t, sim.New(), changes...) }

// On returns a rig on g.
func On(t testing.TB, g *sim.GPU, changes ...Change) *Rig {
	t.Cleanup(func() { assert.NoError(t, g.Check()) })
	r := open(t, g.Driver(), changes)
	r.Sim, r.Backend = g, kernels.Simulate(g)
	return r
}

// GPU returns a rig on the real GPU, or skips the test.
func GPU(t testing.TB, changes ...Change) *Rig {
	r := open(t, cudatest.Require(t).Driver(), changes)
	k, err := kernels.Load(r.Context)
	r.Backend = keep(r, k, err)
	return r
}

func open(t testing.TB, d *driver.Driver, changes []Change) *Rig {
	if len(changes) > 0 {
		api := d.API()
		for _, change := range changes {
			change(&api)
		}
		var err error
		d, err = driver.New(api)
		require.NoError(t, err)
	}
	r := &Rig{T: t, Driver: d}
	c, err := d.Primary(0)
	r.Context = keep(r, c, err)
	return r
}

// countHandles stands in for the simulator's Check. It counts the retains of the
// primary context, since that is released only after every other handle.
func countHandles(t *testing.T) Change {
	var retains atomic.Int64
	t.Cleanup(func() {
		assert.Eventually(t, func() bool { return retains.Load() == 0 }, Patience, time.Millisecond, "a handle has leaked")
	})
	return func(api *driver.API) {
		inner := *api
		api.DevicePrimaryCtxRetain = func(ordinal int) (driver.RawContext, driver.Result) {
			retains.Add(1)
			return inner.DevicePrimaryCtxRetain(ordinal)
		}
		api.DevicePrimaryCtxRelease = func(ordinal int) driver.Result {
			defer retains.Add(-1)
			return inner.DevicePrimaryCtxRelease(ordinal)
		}
	}
}

func keep[C io.Closer](r *Rig, c C, err error) C {
	r.T.Helper()
	require.NoError(r.T, err)
	r.T.Cleanup(func() {
		if err := c.Close(); !errors.Is(err, driver.ErrDeviceFault) {
			assert.NoError(r.T, err)
		}
	})
	return c
}

// Keep takes a constructor's results, and returns a function that treats them as
// the rig's own methods do.
func Keep[C io.Closer](c C, err error) func(*Rig) C {
	return func(r *Rig) C {
		r.T.Helper()
		return keep(r, c, err)
	}
}

// Stream returns a new stream.
func (r *Rig) Stream(opts ...driver.StreamOption) *driver.Stream {
	return Keep(r.Context.NewStream(opts...))(r)
}

// Event returns a new event.
func (r *Rig) Event(flags event.Flags) *event.Event {
	return Keep(event.NewWithFlags(r.Context, flags))(r)
}

// Recorded returns a new timing event that has been recorded on s.
func (r *Rig) Recorded(s *driver.Stream) *event.Event {
	e := r.Event(0)
	require.NoError(r.T, e.Record(s))
	return e
}

// Fence returns a new fence on s.
func (r *Rig) Fence(s *driver.Stream) *event.Fence { return Keep(event.NewFence(s))(r) }

// Hold returns a closed gate on s.
func (r *Rig) Hold(s *driver.Stream) *event.Gate {
	g, err := event.NewGate(s)
	require.NoError(r.T, err)
	r.T.Cleanup(g.Open)
	return g
}

// Work queues work that takes d.
func (r *Rig) Work(s *driver.Stream, d time.Duration) { require.NoError(r.T, r.Spin(s, d)) }

// Patience is how long a test waits for something that should happen at once.
const Patience = 30 * time.Second

// Soon returns a context that ends only if something has hung.
func (r *Rig) Soon() context.Context { return r.After(Patience) }

// Briefly returns a context that lasts long enough for a wait to park.
func (r *Rig) Briefly() context.Context { return r.After(5 * time.Millisecond) }

// After returns a context that ends after d.
func (r *Rig) After(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	r.T.Cleanup(cancel)
	return ctx
}

// Complete returns the answer of a query that must not fail.
func (r *Rig) Complete(q interface{ Query() (bool, error) }) bool {
	r.T.Helper()
	complete, err := q.Query()
	require.NoError(r.T, err)
	return complete
}

// Go calls f on a new goroutine, and returns a function that waits for its result.
func Go(f func() error) (result func() error) {
	done := make(chan error, 1)
	go func() { done <- f() }()
	return func() error { return <-done }
}
