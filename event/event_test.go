package event_test

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

func TestNilAndZeroValuesGiveErrors(t *testing.T) {
	for _, v := range []any{
		(*event.Event)(nil), new(event.Event), (*event.Fence)(nil), new(event.Fence), (*event.Gate)(nil), new(event.Gate),
	} {
		fixture.AssertUnusable(t, v)
	}
	<-new(event.Fence).Done()

	r := fixture.Sim(t)
	e, f := r.Event(0), r.Fence(r.Stream())
	_, create := event.New(nil)
	_, adopt := event.FromRaw(nil, 1)
	_, fence := event.NewFence(nil)
	_, gate := event.NewGate(nil)
	_, elapsed := e.Elapsed(nil)
	for i, err := range []error{create, adopt, fence, gate, elapsed, e.Record(nil), e.WaitAsync(nil), f.WaitAsync(nil)} {
		assert.ErrorIs(t, err, driver.ErrClosed, i)
		assert.ErrorContains(t, err, "nil", i)
	}
	_, err := event.BorrowRaw(r.Context, 0)
	assert.ErrorContains(t, err, "NULL")
	for _, err := range []error{e.Wait(nil), f.Wait(nil), event.WaitAll(nil, f)} { //nolint:staticcheck // the mistake under test
		assert.ErrorContains(t, err, "context.Context is nil")
	}
}

func TestClosingTwiceAndAtOnceDestroysOnce(t *testing.T) {
	var calls fixture.Calls
	r := fixture.Sim(t, calls.Count)
	s := r.Stream()
	for range 100 {
		e := r.Event(0)
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() { assert.NoError(t, e.Close()) })
			group.Go(func() {
				if err := errors.Join(e.Record(s), e.Synchronize()); err != nil {
					assert.ErrorIs(t, err, driver.ErrClosed)
				}
			})
		}
		group.Wait()
	}
	require.NoError(t, errors.Join(s.Close(), r.Context.Close()))
	assert.Equal(t, calls.Of("EventCreate"), calls.Of("EventDestroy"))
}

func TestAClosedEventNeverReachesTheOneThatTookItsAddress(t *testing.T) {
	var calls fixture.Calls
	r := fixture.Sim(t, calls.Count)
	old := r.Event(0)
	raw := old.Raw()
	require.NoError(t, old.Close())
	require.Equal(t, raw, r.Event(0).Raw())

	before := calls.Of("")
	fixture.AssertUnusable(t, old, "Close")
	assert.NoError(t, old.Close())
	assert.Zero(t, old.Raw())
	assert.Contains(t, old.String(), "closed")
	assert.Equal(t, before, calls.Of(""))
}

func TestOnlyTheLastOwnerDestroys(t *testing.T) {
	var calls fixture.Calls
	r := fixture.Sim(t, calls.Count)
	e := r.Event(0)
	clone := fixture.Keep(e.Clone())(r)
	borrowed := fixture.Keep(event.BorrowRaw(r.Context, e.Raw()))(r)
	assert.Equal(t, []bool{true, true, false}, []bool{e.Owned(), clone.Owned(), borrowed.Owned()})
	assert.Same(t, r.Context, clone.Context())

	_, err := event.FromRaw(r.Context, e.Raw())
	assert.ErrorContains(t, err, "already has an owner")
	_, err = borrowed.Detach()
	assert.ErrorContains(t, err, "borrowed")
	_, err = e.Detach()
	assert.ErrorContains(t, err, "cloned")
	require.NoError(t, errors.Join(fixture.Keep(borrowed.Clone())(r).Close(), borrowed.Close(), e.Close()))
	assert.True(t, r.Complete(clone))

	raw, err := clone.Detach()
	require.NoError(t, errors.Join(err, clone.Close()))
	assert.Zero(t, calls.Of("EventDestroy"))
	require.NoError(t, fixture.Keep(event.FromRaw(r.Context, raw))(r).Close())
	assert.Equal(t, 1, calls.Of("EventDestroy"))
}

func TestAnEventOutlivesThePollersQuery(t *testing.T) {
	for _, how := range []string{"close", "close borrowed", "detach"} {
		synctest.Test(t, func(t *testing.T) {
			var calls fixture.Calls
			trap, change := fixture.NewTrap("EventQuery")
			r := fixture.Sim(t, calls.Count, change)
			s := r.Stream()
			r.Hold(s)
			e := r.Recorded(s)
			end, returned := e.Close, false
			switch how {
			case "close borrowed":
				e = fixture.Keep(event.BorrowRaw(r.Context, e.Raw()))(r)
				end = e.Close
			case "detach":
				end = func() error {
					raw, err := e.Detach()
					return errors.Join(err, r.Sim.API().EventDestroy(0, raw).Err())
				}
			}
			waiter := fixture.Go(func() error { return e.Wait(t.Context()) })
			synctest.Wait()
			release := trap.Catch(func() error { return nil })

			ended := fixture.Go(func() error { defer func() { returned = true }(); return end() })
			assert.ErrorIs(t, waiter(), driver.ErrClosed, how)
			synctest.Wait()
			assert.Equal(t, how == "close", returned, how)
			assert.Zero(t, calls.Of("EventDestroy"), how)
			assert.NoError(t, errors.Join(release(), ended()), how)
		})
	}
}

func TestADroppedEventIsDestroyedUnlessItsHandleIsOut(t *testing.T) {
	var calls fixture.Calls
	var failing atomic.Bool
	log := fixture.CaptureLog(t)
	r := fixture.Sim(t, calls.Count, func(api *driver.API) {
		inner := api.EventDestroy
		api.EventDestroy = func(c driver.RawContext, e driver.RawEvent) driver.Result {
			if r := inner(c, e); !failing.Load() {
				return r
			}
			return 999
		}
	})
	create := func() *event.Event {
		e, err := event.New(r.Context)
		require.NoError(t, err)
		return e
	}
	logged := func(text string) func() bool { return func() bool { return strings.Contains(log.String(), text) } }

	kept := fixture.Keep(create().Clone())(r)
	create()
	fixture.CollectUntil(t, func() bool { return calls.Of("EventDestroy") == 1 })
	assert.True(t, r.Complete(kept), "its first holder was dropped, but not the clone")
	require.NoError(t, kept.Close())
	fixture.CollectUntil(t, func() bool { return calls.Of("EventDestroy") == 2 })
	assert.Empty(t, log.String())

	failing.Store(true)
	create()
	fixture.CollectUntil(t, logged("cuEventDestroy_v2: CUDA_ERROR_UNKNOWN"))
	failing.Store(false)

	// On another GPU, since the leak keeps its context alive.
	g := sim.New()
	c, err := g.Driver().Primary(0)
	require.NoError(t, err)
	e, err := event.New(c)
	require.NoError(t, err)
	raw := e.Raw()
	fixture.CollectUntil(t, logged("leaked"))
	e, err = event.FromRaw(c, raw)
	require.NoError(t, err)
	assert.NoError(t, errors.Join(e.Synchronize(), e.Close(), c.Close()))
}

func TestHotCallsAllocateLittle(t *testing.T) {
	r := fixture.Sim(t, func(api *driver.API) { // the simulator's own record allocates
		api.EventRecord = func(driver.RawContext, driver.RawEvent, driver.RawStream) driver.Result { return 0 }
		api.EventElapsedTime = func(driver.RawContext, driver.RawEvent, driver.RawEvent) (float32, driver.Result) { return 1, 0 }
	})
	s := r.Stream()
	e, f := r.Recorded(s), r.Fence(s)
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		_, query := e.Query()
		_, elapsed := e.Elapsed(e)
		require.True(t, query == nil && elapsed == nil && e.Record(s) == nil && f.Err() == nil)
	}))
	assert.Equal(t, 1.0, testing.AllocsPerRun(100, func() {
		f, err := event.NewFence(s)
		require.True(t, err == nil && f.Close() == nil)
	}))
}

func TestAFaultIsLoggedOnceHoweverManyHandlesAreDropped(t *testing.T) {
	var calls fixture.Calls
	log, r := fixture.CaptureLog(t), fixture.Sim(t, calls.Count)
	events := make([]*event.Event, 10)
	for i := range events {
		var err error
		events[i], err = event.New(r.Context)
		require.NoError(t, err)
	}
	r.Sim.Fault(700)
	clear(events)
	fixture.CollectUntil(t, func() bool { return calls.Of("EventDestroy") == 10 })
	assert.Equal(t, 1, strings.Count(log.String(), "device fault"))
}
