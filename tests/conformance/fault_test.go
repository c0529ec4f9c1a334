package conformance

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/pool"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/tests/cudatest"
)

func TestFaultReachesEveryWaiter(t *testing.T) {
	t.Run("sim", func(t *testing.T) { fault(t, fixture.Sim(t)) })
	t.Run("gpu", func(t *testing.T) {
		cudatest.Require(t)
		fixture.InChild(t, func() { fault(t, fixture.GPU(t)) })
	})
}

func fault(t *testing.T, r *fixture.Fixture) {
	crashing, s := r.Stream(), r.Stream()
	events, p := fixture.Keep(pool.New(r.Context, pool.Prefill(2)))(r), fixture.Keep(profile.New(), nil)(r)
	old, reached := r.Recorded(s), r.Fence(s)
	require.NoError(t, reached.Wait(r.Soon()))

	gate := r.Hold(s)
	ended, open, host := p.Start(t.Context(), s, "ended"), p.Start(t.Context(), s, "open"), p.StartHost(t.Context(), "host")
	ended.End()
	e, f, selected := r.Recorded(s), r.Fence(s), r.Fence(s)
	done := selected.Done()
	after := make(chan error, 1)
	event.AfterFunc(s, func(err error) { after <- err })
	result := func(span *profile.Span) func() error {
		return func() error {
			rec, err := span.Result(r.Soon())
			assert.Zero(t, rec.Duration)
			return err
		}
	}
	var waiters []func() error
	for _, wait := range []func() error{
		func() error { return e.Wait(r.Soon()) },
		func() error { return f.Wait(r.Soon()) },
		func() error { return s.Wait(r.Soon()) },
		func() error { <-done; return selected.Err() },
		func() error { return <-after },
		e.Synchronize, result(ended), result(open), result(host),
	} {
		waiters = append(waiters, fixture.Go(wait))
	}
	fixture.Settle()
	require.NoError(t, r.Crash(crashing))

	for i, wait := range waiters {
		err := wait()
		assert.ErrorIs(t, err, driver.ErrDeviceFault, "waiter %d", i)
		assert.ErrorIs(t, err, driver.Result(700), "waiter %d", i)
	}
	complete, err := old.Query()
	assert.False(t, complete)
	assert.ErrorIs(t, err, driver.ErrDeviceFault)
	_, err = event.NewFence(s)
	assert.ErrorIs(t, err, driver.ErrDeviceFault)
	_, _, err = r.Context.Priorities()
	assert.ErrorIs(t, err, driver.ErrDeviceFault, "this is the call that tells a lasting error from a passing one")
	assert.NoError(t, reached.Err(), "it was seen reached before the fault")

	gate.Open()
	if err := errors.Join(p.Close(), events.Close(), e.Close(), f.Close(), s.Close(), r.Context.Close()); err != nil {
		assert.ErrorIs(t, err, driver.ErrDeviceFault)
	}
}
