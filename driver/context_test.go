package driver_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

func TestUsingOnlyDevice1NeverTouchesDevice0(t *testing.T) {
	g := sim.New(sim.Devices(2))
	api, touched := g.API(), map[int]bool{}
	inner := api
	api.DeviceGet = func(i int) (driver.Device, driver.Result) { touched[i] = true; return inner.DeviceGet(i) }
	api.DevicePrimaryCtxRetain = func(i int) (driver.RawContext, driver.Result) {
		touched[i] = true
		return inner.DevicePrimaryCtxRetain(i)
	}
	d, err := driver.New(api)
	require.NoError(t, err)
	c, err := d.Primary(1)
	require.NoError(t, err)
	s, err := c.NewStream()
	require.NoError(t, err)
	same, err := d.ContextOf(s.Raw())
	require.NoError(t, err)

	assert.Equal(t, 1, same.Device().Ordinal)
	assert.NoError(t, errors.Join(s.Wait(t.Context()), c.DefaultStream().Wait(t.Context()), s.Close(), same.Close(), c.Close(), g.Check()))
	assert.Equal(t, map[int]bool{1: true}, touched)
}

func TestAClosedContextRefusesCallsAndSoDoesItsDefaultStream(t *testing.T) {
	var calls fixture.Calls
	r := fixture.Sim(t, calls.Count)
	s := r.Context.DefaultStream()
	require.NoError(t, r.Context.Close())
	assert.Equal(t, 1, calls.Of("DevicePrimaryCtxRelease"), "the default stream needs no Close")

	before := calls.Of("")
	fixture.AssertUnusable(t, r.Context, "Close")
	fixture.AssertUnusable(t, s, "Close", "Detach")
	assert.Zero(t, r.Context.Raw())
	assert.Equal(t, before, calls.Of(""))
}

func TestClosingAContextInsideDoReleasesItAfterwards(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls fixture.Calls
		r := fixture.Sim(t, calls.Count)
		require.NoError(t, r.Context.Do(func() error {
			err := r.Context.Close()
			synctest.Wait()
			assert.Zero(t, calls.Of("DevicePrimaryCtxRelease"))
			return err
		}))
		synctest.Wait()
		assert.Equal(t, 1, calls.Of("DevicePrimaryCtxRelease"))
	})
}

// foreignContext returns a fixture, and a context that it knows nothing of.
func foreignContext(t *testing.T, changes ...fixture.Change) (*fixture.Fixture, driver.RawContext) {
	r := fixture.Sim(t, changes...)
	raw, result := r.Sim.API().CtxCreate(0)
	require.Zero(t, result)
	return r, raw
}

func TestABorrowedContextIsCleanAsSoonAsItIsClosed(t *testing.T) {
	r, raw := foreignContext(t)
	c := fixture.Keep(r.Driver.BorrowContext(raw))(r)
	assert.False(t, c.Owned())
	s := fixture.Keep(c.NewStream())(r)
	r.Hold(s).Open()
	r.Fence(s)
	require.NoError(t, errors.Join(c.Prefill(5), s.Wait(r.Soon()), s.Close(), c.Close()))
	assert.Zero(t, r.Sim.API().CtxDestroy(raw), "and the fixture's check finds nothing left in it")
}

func TestFencesOutliveTheLastWrapperOfABorrowedContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls fixture.Calls
		r, raw := foreignContext(t, calls.Count)
		c := fixture.Keep(r.Driver.BorrowContext(raw))(r)
		s := fixture.Keep(c.NewStream())(r)
		r.Work(s, time.Second)
		held := r.Fence(s)
		_, err := event.NewFence(s)
		require.NoError(t, errors.Join(err, s.Close(), c.Close()))

		before := calls.Of("")
		time.Sleep(time.Minute)
		assert.Equal(t, before, calls.Of(""), "its owner may have destroyed it")
		before = calls.Of("EventDestroy")
		assert.NoError(t, held.Wait(r.Soon()))
		synctest.Wait()
		assert.Equal(t, before, calls.Of("EventDestroy"), "that could stall until after the wait")

		require.NoError(t, fixture.Keep(r.Driver.BorrowContext(raw))(r).Close())
		assert.Equal(t, before+2, calls.Of("EventDestroy"), "borrowing it again found both fences")
		assert.Zero(t, r.Sim.API().CtxDestroy(raw))
	})
}

func TestANewContextAtAnOldAddressInheritsNothing(t *testing.T) {
	g := sim.New()
	d, api := g.Driver(), g.API()
	raw, _ := api.CtxCreate(0)
	c, err := d.BorrowContext(raw)
	require.NoError(t, err)
	require.NoError(t, g.Run(c.DefaultStream(), time.Hour))
	_, err = event.NewFence(c.DefaultStream())
	require.NoError(t, errors.Join(err, c.Close(), api.CtxDestroy(raw).Err()))

	c, err = d.NewContext(0)
	require.NoError(t, err)
	require.Equal(t, raw, c.Raw())
	require.NoError(t, errors.Join(c.DefaultStream().Wait(t.Context()), c.Close()))
	assert.NotContains(t, g.Check().Error(), "misuse")
}

func TestDroppedOwnersAreReleasedUnlessTheirHandleIsOut(t *testing.T) {
	log, g := fixture.CaptureLog(t), sim.New()
	var calls fixture.Calls
	api := g.API()
	calls.Count(&api)
	d, err := driver.New(api)
	require.NoError(t, err)
	drop := func(ordinal int, expose bool) {
		c, err := d.NewContext(ordinal)
		require.NoError(t, err)
		s, err := c.NewStream()
		require.NoError(t, err)
		if expose {
			s.Raw()
		}
	}

	drop(0, false)
	fixture.CollectUntil(t, func() bool { return calls.Of("CtxDestroy") == 1 })
	assert.NoError(t, g.Check())
	assert.Empty(t, log.String())

	drop(0, true)
	fixture.CollectUntil(t, func() bool { return strings.Contains(log.String(), "leaked a stream") })
	assert.Equal(t, []int{1, 1}, []int{calls.Of("StreamDestroy"), calls.Of("CtxDestroy")})
}

func TestADroppedContextKeepsWhatDoAllocatedInIt(t *testing.T) {
	log, g := fixture.CaptureLog(t), sim.New()
	var calls fixture.Calls
	api := g.API()
	calls.Count(&api)
	d, err := driver.New(api)
	require.NoError(t, err)
	c, err := d.Primary(0)
	require.NoError(t, err)
	require.NoError(t, c.Do(func() error { return nil }))

	fixture.CollectUntil(t, func() bool {
		return calls.Of("DevicePrimaryCtxRelease") > 0 || strings.Contains(log.String(), "leaked a context")
	})
	assert.Zero(t, calls.Of("DevicePrimaryCtxRelease"))
}

func TestBadContextArgumentsAreNamed(t *testing.T) {
	r := fixture.Sim(t)
	_, err := r.Driver.Primary(-1)
	assert.ErrorContains(t, err, "no device -1")
	_, err = r.Driver.BorrowContext(0)
	assert.ErrorContains(t, err, "NULL")
	for raw := range driver.RawStream(3) {
		_, err = r.Driver.ContextOf(raw)
		assert.ErrorContains(t, err, "default stream")
	}
	assert.ErrorContains(t, r.Context.Prefill(-1), "-1")
	assert.ErrorContains(t, r.Context.Prefill(16385), "16384")
}

func TestTheHandlesOfAContextThatIsGoneCanBeAdopted(t *testing.T) {
	for name, lose := range map[string]func(*sim.GPU, *driver.Context){
		"handed back": func(g *sim.GPU, c *driver.Context) {
			require.NoError(t, errors.Join(c.Close(), g.API().DevicePrimaryCtxRelease(0).Err()))
		},
		"reset": func(g *sim.GPU, _ *driver.Context) { g.Reset() },
	} {
		g := sim.New()
		d, api := g.Driver(), g.API()
		raw, _ := api.DevicePrimaryCtxRetain(0)
		c, err := d.BorrowContext(raw)
		require.NoError(t, err)
		s, err := c.NewStream()
		require.NoError(t, errors.Join(err, g.Run(s, time.Hour)))
		_, err = event.NewFence(s)
		require.NoError(t, errors.Join(err, s.Close()))
		lose(g, c)

		next, err := d.NewContext(0)
		require.NoError(t, err)
		for range 4 {
			theirs, _ := api.EventCreate(next.Raw(), 0)
			e, err := event.FromRaw(next, theirs)
			require.NoError(t, err, name)
			defer e.Close()
		}
		require.NoError(t, errors.Join(next.Close(), c.Close()))
	}
}

func TestABubbleMayEndWithADroppedFence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := sim.New()
		c, err := g.Driver().Primary(0)
		require.NoError(t, errors.Join(err, g.Run(c.DefaultStream(), time.Hour)))
		_, err = event.NewFence(c.DefaultStream())
		assert.NoError(t, errors.Join(err, c.Close()))
	})
}

func TestAResetEndsWaitsAndLeavesAGateHarmless(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		s := r.Stream()
		gate := r.Hold(s)
		e := r.Recorded(s)
		var waits []func() error
		for _, w := range []event.Waiter{s, e, r.Fence(s)} {
			waits = append(waits, fixture.Go(func() error { return w.Wait(t.Context()) }))
		}
		waits = append(waits, fixture.Go(e.Synchronize))
		synctest.Wait()
		r.Sim.Reset()
		for _, wait := range waits {
			assert.ErrorIs(t, wait(), driver.Result(709))
		}
		gate.Open()
		assert.ErrorIs(t, r.Spin(s, 0), driver.Result(709))
	})
}
