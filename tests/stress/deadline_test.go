package stress

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

// inDriver counts the calls that create or record an event, and are in the driver at once.
type inDriver struct{ now, most atomic.Int64 }

func (in *inDriver) count(api *driver.API) {
	inner := *api
	enter := func() (exit func()) {
		now := in.now.Add(1)
		for most := in.most.Load(); now > most && !in.most.CompareAndSwap(most, now); {
			most = in.most.Load()
		}
		return func() { in.now.Add(-1) }
	}
	api.EventRecord = func(c driver.RawContext, e driver.RawEvent, s driver.RawStream) driver.Result {
		defer enter()()
		return inner.EventRecord(c, e, s)
	}
	api.EventCreate = func(c driver.RawContext, flags uint32) (driver.RawEvent, driver.Result) {
		defer enter()()
		return inner.EventCreate(c, flags)
	}
}

func eachSimulatedStall(t *testing.T, f func(*testing.T, *fixture.Fixture, fixture.Cause), changes ...fixture.Change) {
	for _, cause := range fixture.Causes[:len(fixture.Causes)-1] {
		t.Run(string(cause), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { f(t, fixture.On(t, sim.New(sim.QueueLimit(16)), changes...), cause) })
		})
	}
}

// The bubble's clock moves only while every goroutine is blocked, so these times are exact.
func TestWaitsAndAfterFuncAreOnTimeBehindAStall(t *testing.T) {
	eachSimulatedStall(t, func(t *testing.T, r *fixture.Fixture, cause fixture.Cause) {
		held, end := r.Stall(cause)
		for _, d := range []time.Duration{0, time.Microsecond, 50 * time.Millisecond} {
			deadline := time.Now().Add(d)
			assert.ErrorIs(t, held.Wait(r.After(d)), context.DeadlineExceeded)
			assert.WithinRange(t, time.Now(), deadline, deadline.Add(3*time.Millisecond))
		}
		var called atomic.Int64
		start := time.Now()
		for range 100 {
			event.AfterFunc(held, func(err error) {
				assert.NoError(t, err)
				called.Add(1)
			})
		}
		assert.LessOrEqual(t, time.Since(start), 3*time.Millisecond, "all of them together")
		time.Sleep(time.Second)
		assert.Zero(t, called.Load())
		end()
		time.Sleep(time.Second)
		assert.EqualValues(t, 100, called.Load())
	})
}

// goroutines is exact, which runtime.NumGoroutine is not during a garbage collection.
func goroutines() int {
	stacks := make([]byte, 1<<20)
	return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "\n\n")
}

func TestACrowdBehindAStallTakesOneThreadAndLeavesNoGoroutines(t *testing.T) {
	var in inDriver
	eachSimulatedStall(t, func(t *testing.T, r *fixture.Fixture, cause fixture.Cause) {
		require.NoError(t, r.Context.Prefill(4))
		held, end := r.Stall(cause)
		in.most.Store(0)
		before, start := goroutines(), time.Now()
		var group sync.WaitGroup
		for i := range 2000 {
			group.Go(func() {
				time.Sleep(time.Duration(i) * time.Microsecond)
				s := fixture.Keep(r.Context.BorrowStream(held.Raw()))(r)
				assert.ErrorIs(t, s.Wait(r.After(100*time.Millisecond)), context.DeadlineExceeded)
			})
		}
		group.Wait()
		synctest.Wait()
		assert.Less(t, time.Since(start), 103*time.Millisecond)
		assert.Less(t, goroutines(), before+10)
		assert.EqualValues(t, 1, in.most.Load())
		end()
	}, in.count)
}

func TestFencesAndSpansBehindAStallTakeOneThread(t *testing.T) {
	for _, prefill := range []int{0, 8} {
		var in inDriver
		eachSimulatedStall(t, func(t *testing.T, r *fixture.Fixture, cause fixture.Cause) {
			p := fixture.Keep(profile.New(profile.Prefill(r.Context, prefill)), nil)(r)
			require.NoError(t, r.Context.Prefill(prefill))
			held, end := r.Stall(cause)
			var group sync.WaitGroup
			for range 100 {
				group.Go(func() { r.Fence(held) })
				synctest.Wait()
				group.Go(func() { p.Start(t.Context(), held, "k").End() })
			}
			synctest.Wait()
			assert.LessOrEqual(t, in.now.Load(), int64(2), "one for the stream, and one for the profiler's clock")
			end()
			group.Wait()
		}, in.count)
	}
}

func TestAfterFuncCoversNoLaterWorkOnAQuietDriver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		s, start := r.Stream(), time.Now()
		var group sync.WaitGroup
		for i := range 50 { // far more than there are idle events
			r.Work(s, time.Second)
			group.Add(1)
			event.AfterFunc(s, func(err error) {
				defer group.Done()
				due := start.Add(time.Duration(i+1) * time.Second)
				assert.NoError(t, err)
				assert.WithinRange(t, time.Now(), due, due.Add(mostLate))
			})
		}
		group.Wait()
	})
}

func TestOnlyTheLastCloseWaitsForStalledBackgroundWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		trap, change := fixture.NewTrap("StreamCreate")
		r := fixture.Sim(t, change)
		s, p := r.Stream(), fixture.Keep(profile.New(), nil)(r)
		release := trap.Catch(func() error { // the Background queue makes the clock's stream
			p.Start(t.Context(), s, "k").End()
			return nil
		})
		synctest.Wait()
		require.NoError(t, errors.Join(
			fixture.Keep(r.Driver.Primary(0))(r).Close(), fixture.Keep(r.Driver.ContextOf(s.Raw()))(r).Close(), r.Context.Close()))
		_, err := profile.Measure(t.Context(), s, func() error { return nil }, profile.Samples(1))
		require.NoError(t, errors.Join(err, p.Close()))

		var closed atomic.Bool
		last := fixture.Go(func() error { defer closed.Store(true); return s.Close() })
		time.Sleep(time.Second)
		assert.False(t, closed.Load())
		assert.NoError(t, errors.Join(release(), last()))
	})
}

func TestNoCloseWaitsForAStallWhileSomethingElseIsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		owner := fixture.Keep(r.Sim.Driver().Primary(0))(r)
		require.NoError(t, r.Context.Close())
		r.Context = fixture.Keep(r.Driver.BorrowContext(owner.Raw()))(r)
		spare, s, p := fixture.Keep(r.Driver.BorrowContext(owner.Raw()))(r), r.Stream(), profile.New()
		gate, defaultStream := r.Hold(s), spare.DefaultStream()
		e := r.Recorded(s)
		synctest.Wait()
		_, end := r.Stall(fixture.MemFree)
		start := time.Now()

		var group sync.WaitGroup
		for range 20 {
			clone := fixture.Keep(e.Clone())(r)
			group.Go(func() { assert.NoError(t, clone.Synchronize()) })
			group.Go(func() { p.Start(t.Context(), s, "k").End() })
			synctest.Wait()
			require.NoError(t, clone.Close())
		}
		require.ErrorIs(t, defaultStream.Wait(r.Briefly()), context.DeadlineExceeded)
		require.NoError(t, errors.Join(p.Close(), spare.Close()))
		assert.Equal(t, 5*time.Millisecond, time.Since(start))
		gate.Open()
		end()
		group.Wait()
	})
}

func TestAClosedStreamDoesNotTakeTheReserveWithIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.On(t, sim.New(sim.QueueLimit(16)))
		idle := r.Stream()
		var group sync.WaitGroup
		for range 5 {
			s := r.Stream()
			r.Work(s, time.Minute)
			group.Add(1)
			event.AfterFunc(s, func(error) { group.Done() })
			require.NoError(t, s.Close())
		}
		_, end := r.Stall(fixture.FullStream)
		assert.NoError(t, idle.Wait(r.Briefly()))
		end()
		group.Wait()
	})
}
