package event_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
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

func TestAWaitIsNeverEarlyAndOnlySlightlyLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		s := r.Stream()
		for d := 7 * time.Microsecond; d < time.Hour; d = d * 7 / 3 {
			start := time.Now()
			r.Work(s, d)
			require.NoError(t, r.Recorded(s).Wait(t.Context()))
			allowed := max(32*time.Microsecond, d/16)
			if d >= time.Second {
				allowed = min(d/100, 66*time.Millisecond)
			}
			assert.WithinRange(t, time.Now(), start.Add(d), start.Add(d+allowed), d)
		}
	})
}

func TestAnEndedContextLosesToWorkThatIsAlreadyDone(t *testing.T) {
	r := fixture.Sim(t)
	s := r.Stream()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.NoError(t, errors.Join(r.Recorded(s).Wait(ctx), r.Fence(s).Wait(ctx), s.Wait(ctx)))
	r.Hold(s)
	for _, w := range []event.Waiter{r.Recorded(s), r.Fence(s), s} {
		assert.Equal(t, context.Canceled, w.Wait(ctx))
	}
}

func TestACancelledWaitLeavesNothingRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls fixture.Calls
		r := fixture.Sim(t, calls.Count)
		s, start := r.Stream(), time.Now()
		r.Hold(s)
		err := event.WaitAll[event.Waiter](r.After(time.Minute), r.Recorded(s), r.Fence(s), s)
		assert.Equal(t, context.DeadlineExceeded, err)
		assert.Equal(t, time.Minute, time.Since(start))
		synctest.Wait()
		before := calls.Of("")
		time.Sleep(time.Hour)
		assert.Equal(t, before, calls.Of(""))
	})
}

func TestRecordingAgainEndsAWaitWithAnError(t *testing.T) {
	for _, inQuery := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			trap, change := fixture.NewTrap("EventQuery")
			r := fixture.Sim(t, change)
			held, idle := r.Stream(), r.Stream()
			r.Hold(held)
			e := r.Recorded(held)
			wait, start := func() error { return e.Wait(t.Context()) }, fixture.Go
			if inQuery { // which then answers for the new, complete recording
				start = trap.Catch
			}
			result := start(wait)
			synctest.Wait()
			require.NoError(t, fixture.Keep(e.Clone())(r).Record(idle))
			assert.ErrorIs(t, result(), event.ErrRerecorded)
			assert.NoError(t, wait())
		})
	}
}

func TestClosingAHolderWakesOnlyItsOwnWaiters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		s := r.Stream()
		r.Work(s, time.Minute)
		e := r.Recorded(s)
		clone := fixture.Keep(e.Clone())(r)
		first, second := fixture.Go(func() error { return e.Wait(t.Context()) }), fixture.Go(func() error { return clone.Wait(t.Context()) })
		synctest.Wait()
		require.NoError(t, e.Close())
		assert.ErrorIs(t, first(), driver.ErrClosed)
		assert.NoError(t, second())
	})
}

func TestPollingCostsByTheStreamAndWakesWaitersInAnyOrderOfArrival(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls fixture.Calls
		r := fixture.Sim(t, calls.Count)
		s, start := r.Stream(), time.Now()
		r.Work(s, time.Second)
		waiters := make([]event.Waiter, 2000)
		for i := range waiters {
			r.Work(s, time.Millisecond)
			if waiters[i] = r.Fence(s); i%2 == 0 {
				waiters[i] = r.Recorded(s)
			}
		}
		var group sync.WaitGroup
		for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(len(waiters)) {
			group.Go(func() {
				assert.NoError(t, waiters[i].Wait(t.Context()))
				due := start.Add(time.Second + time.Duration(i+1)*time.Millisecond)
				assert.WithinRange(t, time.Now(), due, due.Add(9*time.Millisecond))
			})
		}
		synctest.Wait()
		before := calls.Of("EventQuery")
		time.Sleep(time.Second)
		assert.Less(t, calls.Of("EventQuery")-before, len(waiters))
		group.Wait()
	})
}

func TestWaitAnyReturnsTheFirstToFinishOrFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		var fences []*event.Fence
		for _, minutes := range []time.Duration{4, 2, 3} {
			s := r.Stream()
			r.Work(s, minutes*time.Minute)
			fences = append(fences, r.Fence(s))
		}
		expect := func(ctx context.Context, index int, want error, fences ...*event.Fence) {
			t.Helper()
			i, err := event.WaitAny(ctx, fences...)
			assert.Equal(t, index, i)
			assert.ErrorIs(t, err, want)
		}
		expect(r.After(time.Minute), -1, context.DeadlineExceeded, fences...)
		expect(t.Context(), 1, nil, fences...)
		time.AfterFunc(time.Second, func() { assert.NoError(t, fences[2].Close()) })
		expect(t.Context(), 1, driver.ErrClosed, fences[0], fences[2])
		expect(t.Context(), 1, driver.ErrClosed, fences[0], nil)
		time.Sleep(time.Hour)
		expect(t.Context(), 0, nil, fences...)

		i, err := event.WaitAny[*event.Fence](t.Context())
		assert.Equal(t, -1, i)
		assert.ErrorContains(t, err, "nothing to wait for")
	})
}

func TestWaitAllWaitsForTheLastButReturnsAnErrorAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		slow, quick, start := r.Stream(), r.Stream(), time.Now()
		r.Work(slow, time.Hour)
		r.Work(quick, time.Minute)
		doomed := r.Recorded(quick)
		time.AfterFunc(time.Second, func() { assert.NoError(t, doomed.Close()) })
		assert.ErrorIs(t, event.WaitAll[event.Waiter](t.Context(), slow, doomed), driver.ErrClosed)
		assert.Equal(t, time.Second, time.Since(start))
		assert.ErrorContains(t, event.WaitAll[event.Waiter](t.Context(), slow, nil), "waiter 1 is nil")

		assert.NoError(t, event.WaitAll(t.Context(), quick, slow))
		assert.GreaterOrEqual(t, time.Since(start), time.Hour)
		assert.NoError(t, event.WaitAll[event.Waiter](t.Context()))
	})
}

func TestAWaitThatBeginsDuringARecordAnswersForNeitherRecording(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls fixture.Calls
		trap, change := fixture.NewTrap("EventRecord")
		r := fixture.Sim(t, change, calls.Count)
		held, idle := r.Stream(), r.Stream()
		r.Hold(held)
		e := r.Recorded(held)
		release := trap.Catch(func() error { return e.Record(idle) })
		wait := fixture.Go(func() error { return e.Wait(t.Context()) })
		assert.ErrorIs(t, e.Wait(r.After(time.Second)), context.DeadlineExceeded)
		assert.False(t, r.Complete(e))
		assert.Zero(t, calls.Of("EventQuery"), "the record may turn out to be in a capture")
		require.NoError(t, release())
		assert.ErrorIs(t, wait(), event.ErrRerecorded)
	})
}

func TestSynchronizeWaitsForARecordThatMayBeInACapture(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		trap, change := fixture.NewTrap("StreamIsCapturing") // which follows the record
		r := fixture.Sim(t, change)
		s, e := r.Stream(), r.Event(0)
		_, err := r.Capture(s, func() error {
			release := trap.Catch(func() error { return e.Record(s) })
			synchronize := fixture.Go(e.Synchronize)
			synctest.Wait()
			defer func() { assert.ErrorIs(t, synchronize(), driver.ErrCapturing) }()
			return release()
		})
		assert.NoError(t, err)
	})
}

func TestARecordInACaptureWaitsForAQueryOfItsEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		trap, change := fixture.NewTrap("EventQuery")
		r := fixture.Sim(t, change)
		held, s := r.Stream(), r.Stream()
		r.Hold(held)
		e := r.Recorded(held)
		release := trap.Catch(func() error { return e.Wait(t.Context()) })
		_, err := r.Capture(s, func() error {
			record := fixture.Go(func() error { return e.Record(s) })
			time.Sleep(time.Second)
			assert.ErrorIs(t, release(), event.ErrRerecorded)
			return record()
		})
		assert.NoError(t, err)
	})
}

// The simulator has no green contexts, so this table passes events off as the stream's own.
func TestTheDriverDecidesWhichContextsOfADeviceShareEvents(t *testing.T) {
	var recordedIn driver.RawContext
	r := fixture.On(t, sim.New(sim.Devices(2)), func(api *driver.API) {
		api.EventRecord = func(c driver.RawContext, _ driver.RawEvent, _ driver.RawStream) driver.Result {
			recordedIn = c
			return 0
		}
		api.EventElapsedTime = func(driver.RawContext, driver.RawEvent, driver.RawEvent) (float32, driver.Result) { return 2, 0 }
	})
	green, otherDevice := fixture.Keep(r.Driver.NewContext(0))(r), fixture.Keep(r.Driver.Primary(1))(r)
	ours, theirs := r.Event(0), fixture.Keep(event.New(green))(r)
	require.NoError(t, errors.Join(theirs.Record(r.Stream()), ours.Record(green.DefaultStream())))
	assert.Equal(t, green.Raw(), recordedIn, "a default stream is that of the current context")
	d, err := ours.Elapsed(theirs)
	assert.NoError(t, err)
	assert.Equal(t, 2*time.Millisecond, d)
	assert.ErrorIs(t, ours.Record(otherDevice.DefaultStream()), driver.ErrWrongContext)
}

func TestARecordThatFailsEndsNoWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		s, start := r.Stream(), time.Now()
		r.Work(s, time.Minute)
		e := r.Recorded(s)
		wait := fixture.Go(func() error { return e.Wait(t.Context()) })
		synctest.Wait()
		assert.ErrorIs(t, e.Record(fixture.Keep(r.Driver.NewContext(0))(r).DefaultStream()), driver.ErrWrongContext)
		assert.NoError(t, wait())
		assert.GreaterOrEqual(t, time.Since(start), time.Minute)
	})
}

// An event's counts have room for 64 of each. The rest wait for their turn.
func TestHundredsOfRecordsOrQueriesMayBeInFlightOnOneEvent(t *testing.T) {
	for entry, call := range map[string]func(*event.Event, *driver.Stream) error{
		"EventRecord": (*event.Event).Record,
		"EventQuery": func(e *event.Event, _ *driver.Stream) error {
			complete, err := e.Query()
			assert.True(t, complete)
			return err
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := fixture.Sim(t, fixture.Intercept(func(called string) driver.Result {
				if called == entry {
					time.Sleep(time.Second)
				}
				return 0
			}))
			s := r.Stream()
			e := r.Recorded(s)
			holders := []*event.Event{e, fixture.Keep(e.Clone())(r)}
			var group sync.WaitGroup
			for i := range 300 {
				group.Go(func() { assert.NoError(t, call(holders[i%2], s), entry) })
			}
			group.Wait()
			assert.NoError(t, errors.Join(e.Close(), holders[1].Wait(t.Context())))
		})
	}
}

func TestAPanicInTheTableEndsTheRecord(t *testing.T) {
	r := fixture.Sim(t, func(api *driver.API) {
		api.EventRecord = func(driver.RawContext, driver.RawEvent, driver.RawStream) driver.Result { panic("in the table") }
	})
	s, e := r.Stream(), r.Event(0)
	assert.Panics(t, func() { _ = e.Record(s) })
	assert.True(t, r.Complete(e))
}

func TestALateFenceAnswersForTheCrowdBeforeItAndNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls fixture.Calls
		r := fixture.Sim(t, calls.Count)
		s := r.Stream()
		r.Work(s, time.Minute)
		// Each call of Done may make a query, so the channels are kept.
		watched := func(n int) (done []<-chan struct{}) {
			for range n {
				done = append(done, r.Fence(s).Done())
			}
			return done
		}
		crowd := watched(1000)
		time.Sleep(time.Minute - time.Millisecond)
		before := calls.Of("EventQuery")
		for _, done := range crowd {
			<-done
		}
		assert.Less(t, calls.Of("EventQuery")-before, 50)

		r.Work(s, time.Minute)
		first := watched(100)
		r.Hold(s)
		held := watched(100)
		<-first[99]
		time.Sleep(time.Minute)
		select {
		case <-held[0]:
			t.Error("a fence behind a closed gate was reached")
		default:
		}
	})
}
