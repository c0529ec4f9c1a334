package pool_test

import (
	"errors"
	"runtime"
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
	"github.com/cuevent/cuevent/pool"
)

func newPool(r *fixture.Fixture, opts ...pool.Option) *pool.Pool {
	return fixture.Keep(pool.New(r.Context, opts...))(r)
}

func TestPoolKeepsExactlyMaxIdle(t *testing.T) {
	r := fixture.Sim(t)
	for _, limit := range []int{0, 1, 3, 40} {
		p := newPool(r, pool.MaxIdle(limit), pool.Prefill(limit))
		assert.Equal(t, pool.Stats{Idle: limit, Created: int64(limit)}, p.Stats())
		var held []*event.Event
		for range 50 {
			held = append(held, fixture.Keep(p.Acquire())(r))
		}
		assert.Equal(t, pool.Stats{InUse: 50, Created: 50}, p.Stats())
		for _, e := range held {
			require.NoError(t, errors.Join(e.Close(), e.Close()))
		}
		assert.Equal(t, pool.Stats{Idle: limit, Created: 50, Destroyed: int64(50 - limit)}, p.Stats())
	}
	assert.Equal(t, "Pool(2000 idle, 0 in use, 2000 created, 0 destroyed, 0 dropped)", newPool(r, pool.Prefill(2000), nil).String())
}

func TestAnEventNeverHasTwoHolders(t *testing.T) {
	r := fixture.Sim(t)
	p := newPool(r, pool.MaxIdle(4))
	var held sync.Map
	var group sync.WaitGroup
	for range 16 {
		group.Go(func() {
			for range 500 {
				e, err := p.Acquire()
				if !assert.NoError(t, err) {
					return
				}
				_, taken := held.LoadOrStore(e.Raw(), nil)
				assert.False(t, taken)
				runtime.Gosched()
				held.Delete(e.Raw())
				assert.NoError(t, errors.Join(e.Close(), e.Close()))
			}
		})
	}
	group.Wait()
	assert.Zero(t, p.Stats().InUse)
}

func TestNothingOfTheLastHolderShows(t *testing.T) {
	var failing atomic.Bool
	r := fixture.Sim(t, fixture.Failing("EventRecord", 2, &failing))
	s, p := r.Stream(), newPool(r)
	past := fixture.Keep(p.Acquire())(r)
	require.NoError(t, errors.Join(past.Record(s), past.Close()))

	e := fixture.Keep(p.Acquire())(r)
	require.EqualValues(t, 1, p.Stats().Created)
	fixture.AssertUnusable(t, past, "Close")
	require.NoError(t, past.Close())
	assert.Equal(t, 1, p.Stats().InUse)

	failing.Store(true)
	require.Error(t, e.Record(s))
	_, err := e.Elapsed(e)
	assert.ErrorIs(t, err, event.ErrNotRecorded)
	failing.Store(false)
	require.NoError(t, e.Record(s))
	_, err = e.Elapsed(e)
	assert.NoError(t, err)
}

func TestARecycledEventDoesNotHideAKnownFault(t *testing.T) {
	r := fixture.Sim(t)
	s, p := r.Stream(), newPool(r)
	past := fixture.Keep(p.Acquire())(r)
	require.NoError(t, errors.Join(past.Record(s), past.Close()))
	r.Sim.Fault(700)
	require.Error(t, s.Synchronize())
	assert.ErrorIs(t, fixture.Keep(p.Acquire())(r).Wait(r.Soon()), driver.ErrDeviceFault)
}

func TestAnEventComesBackAfterItsLastCloneAndItsLastCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		trap, change := fixture.NewTrap("EventSynchronize")
		r := fixture.Sim(t, change)
		p := newPool(r)
		e := fixture.Keep(p.Acquire())(r)
		_, err := e.Detach()
		assert.ErrorContains(t, err, "pool")
		clone := fixture.Keep(e.Clone())(r)
		release := trap.Catch(clone.Synchronize)
		require.NoError(t, errors.Join(e.Close(), clone.Close()))
		assert.Zero(t, p.Stats().Idle)
		require.NoError(t, release())
		assert.Equal(t, 1, p.Stats().Idle)
	})
}

func TestEventsOutliveTheirPoolAndContext(t *testing.T) {
	r := fixture.Sim(t)
	s, p := r.Stream(), newPool(r, pool.Prefill(3))
	e := fixture.Keep(p.Acquire())(r)
	require.NoError(t, errors.Join(r.Context.Close(), p.Close()))
	fixture.AssertUnusable(t, p, "Close")
	require.NoError(t, errors.Join(e.Record(s), s.Close(), e.Wait(r.Soon()), e.Close()))
	assert.Equal(t, pool.Stats{Created: 3, Destroyed: 3}, p.Stats())
	assert.NoError(t, r.Sim.Check())
}

func TestDroppedEventsComeBackAgainAndAgainAndADroppedPoolIsClosed(t *testing.T) {
	var calls fixture.Calls
	r := fixture.Sim(t, calls.Count)
	p, err := pool.New(r.Context)
	require.NoError(t, err)
	past := fixture.Keep(p.Acquire())(r) // a closed holder that is kept must not hide the drop
	require.NoError(t, past.Close())
	for range 3 {
		_, err := p.Acquire()
		require.NoError(t, err)
		fixture.CollectUntil(t, func() bool { return p.Stats().Idle == 1 })
	}
	assert.Equal(t, pool.Stats{Idle: 1, Created: 1, Dropped: 3}, p.Stats())
	p = nil
	fixture.CollectUntil(t, func() bool { return calls.Of("EventDestroy") == 1 })
}

func TestFlagsApplyAndBadOptionsAreNamed(t *testing.T) {
	r := fixture.Sim(t)
	e := fixture.Keep(newPool(r, pool.Flags(event.NoTiming)).Acquire())(r)
	_, err := e.Elapsed(e)
	assert.ErrorIs(t, err, event.ErrNoTiming)

	for want, opts := range map[string][]pool.Option{
		"interprocess":  {pool.Flags(event.Interprocess)},
		"unknown":       {pool.Flags(64)},
		"MaxIdle is -1": {pool.MaxIdle(-1)},
		"prefill -1":    {pool.Prefill(-1)},
		"limit of 2":    {pool.Prefill(3), pool.MaxIdle(2)},
	} {
		_, err := pool.New(r.Context, opts...)
		assert.ErrorContains(t, err, want)
	}
	_, err = pool.New(nil)
	assert.ErrorIs(t, err, driver.ErrClosed)
	fixture.AssertUnusable(t, (*pool.Pool)(nil))
	fixture.AssertUnusable(t, new(pool.Pool))
}

func TestAcquireAndCloseAllocateOnce(t *testing.T) {
	p := newPool(fixture.Sim(t), pool.Prefill(1))
	assert.Equal(t, 1.0, testing.AllocsPerRun(100, func() {
		e, err := p.Acquire()
		require.True(t, err == nil && e.Close() == nil)
	}))
}

func TestAFailedRecordShowsNothingOfTheLastHolder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failing atomic.Bool
		trap, change := fixture.NewTrap("EventRecord")
		r := fixture.Sim(t, fixture.Failing("EventRecord", 2, &failing), change)
		held, p := r.Stream(), fixture.Keep(pool.New(r.Context))(r)
		r.Hold(held)
		e, raw := r.Recycled(p, held), make(chan driver.RawEvent)
		failing.Store(true)
		release := trap.Catch(func() error { return e.Record(held) })
		go func() { raw <- e.Raw() }()
		synctest.Wait()
		require.Error(t, release())
		assert.Zero(t, r.Sim.API().EventQuery(0, <-raw))
		assert.True(t, r.Complete(e))
	})
}

func TestADroppedEventThatAGraphMayUseIsNotRecycled(t *testing.T) {
	for _, lend := range []func(*event.Event, *driver.Stream) error{
		func(e *event.Event, s *driver.Stream) error { return e.RecordWithFlags(s, event.RecordExternal) },
		func(e *event.Event, s *driver.Stream) error { return e.WaitAsyncWithFlags(s, event.WaitExternal) },
	} {
		log, g := fixture.CaptureLog(t), sim.New()
		r := fixture.Bare(t, g.Driver())
		r.Sim = g
		s, p := r.Stream(), fixture.Keep(pool.New(r.Context))(r)
		_, err := r.Capture(s, func() error {
			e, err := p.Acquire()
			return errors.Join(err, lend(e, s))
		})
		require.NoError(t, err)
		fixture.CollectUntil(t, func() bool { return p.Stats().Idle > 0 || strings.Contains(log.String(), "leaked") })
		assert.Zero(t, p.Stats().Idle)
	}
}
