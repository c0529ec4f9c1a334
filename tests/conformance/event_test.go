package conformance

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/pool"
)

func TestEventIsPendingOnlyFromRecordUntilItsWorkEnds(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		s := r.Stream()
		for _, flags := range []event.Flags{0, event.NoTiming, event.BlockingSync, event.Interprocess} {
			e := r.Event(flags)
			assert.True(t, r.Complete(e))
			require.NoError(t, e.Synchronize())
			require.NoError(t, e.WaitAsync(s))
			require.NoError(t, s.Wait(r.Soon()))

			gate := r.Hold(s)
			require.NoError(t, e.Record(s))
			assert.False(t, r.Complete(e))
			assert.ErrorIs(t, e.Wait(r.Briefly()), context.DeadlineExceeded)
			blocked := fixture.Go(e.Synchronize)
			gate.Open()
			assert.NoError(t, e.Wait(r.Soon()))
			assert.NoError(t, blocked())
			assert.True(t, r.Complete(e))
		}
		_, err := event.NewWithFlags(r.Context, 1<<20)
		assert.ErrorIs(t, err, driver.Result(1))
	})
}

func TestElapsedIsTheTimeBetweenTwoEvents(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		s := r.Stream()
		gate := r.Hold(s)
		start := r.Recorded(s)
		r.Work(s, 2*time.Millisecond)
		end := r.Recorded(s)
		_, err := start.Elapsed(end)
		assert.ErrorIs(t, err, driver.ErrNotReady)

		opened := time.Now()
		gate.Open()
		require.NoError(t, end.Wait(r.Soon()))
		d, err := start.Elapsed(end)
		require.NoError(t, err)
		assert.GreaterOrEqual(t, d, 1990*time.Microsecond)
		assert.LessOrEqual(t, d, time.Since(opened))
		back, err := end.Elapsed(start)
		require.NoError(t, err)
		assert.InDelta(t, -d, back, 10)
	})
}

func TestElapsedSaysWhyItHasNoTime(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		s := r.Stream()
		good, fresh, untimed := r.Recorded(s), r.Event(0), r.Event(event.NoTiming)
		require.NoError(t, untimed.Record(s))
		require.NoError(t, s.Wait(r.Soon()))
		elapsed := func(e *event.Event) error {
			_, err := good.Elapsed(e)
			return err
		}
		for range 2 { // the second time, it is the driver that is asked
			assert.ErrorIs(t, elapsed(fresh), event.ErrNotRecorded)
			assert.NotErrorIs(t, elapsed(fresh), event.ErrNoTiming)
			assert.ErrorIs(t, elapsed(untimed), event.ErrNoTiming)
			assert.NotErrorIs(t, elapsed(untimed), event.ErrNotRecorded)
			assert.ErrorIs(t, elapsed(fixture.Keep(event.BorrowRaw(r.Context, fresh.Raw()))(r)), event.ErrNotRecorded)
			assert.ErrorIs(t, elapsed(fixture.Keep(event.BorrowRaw(r.Context, untimed.Raw()))(r)), event.ErrNoTiming)
		}
	})
}

func TestStreamWaitIsBoundToTheRecordingAtTheCall(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		held, waiting, idle := r.Stream(), r.Stream(), r.Stream()
		gate := r.Hold(held)
		e := r.Recorded(held)
		require.NoError(t, e.WaitAsync(waiting))
		require.NoError(t, e.Record(idle))
		require.NoError(t, e.Wait(r.Soon()))
		require.NoError(t, e.Record(held))
		require.NoError(t, e.Close(), "destroying a pending event does not wait")

		assert.ErrorIs(t, waiting.Wait(r.Briefly()), context.DeadlineExceeded)
		gate.Open()
		assert.NoError(t, waiting.Wait(r.Soon()))
	})
}

func TestARecordingThroughTheRawHandleIsSeen(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		s, e := r.Stream(), r.Event(0)
		gate := r.Hold(s)
		require.Zero(t, r.Driver.API().EventRecord(r.Context.Raw(), e.Raw(), s.Raw()))
		assert.False(t, r.Complete(e))
		gate.Open()
		require.NoError(t, e.Wait(r.Soon()))
		d, err := e.Elapsed(e)
		assert.NoError(t, err)
		assert.Zero(t, d)
	})
}

func TestARecycledEventActsLikeANewOne(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		held, s := r.Stream(), r.Stream()
		good := r.Recorded(s)
		p := fixture.Keep(pool.New(r.Context))(r)
		gate := r.Hold(held)
		past := fixture.Keep(p.Acquire())(r)
		require.NoError(t, past.Record(held))
		require.NoError(t, past.Close())

		e := fixture.Keep(p.Acquire())(r)
		require.EqualValues(t, 1, p.Stats().Created)
		assert.True(t, r.Complete(e))
		assert.NoError(t, e.Wait(r.Soon()))
		assert.NoError(t, e.Synchronize())
		assert.NoError(t, e.WaitAsync(s))
		assert.NoError(t, s.Wait(r.Soon()))
		assert.Zero(t, r.Driver.API().EventQuery(r.Context.Raw(), e.Raw()), "nor does the raw handle show the past")
		gate.Open()
		require.NoError(t, held.Wait(r.Soon()))
		_, err := good.Elapsed(e)
		assert.ErrorIs(t, err, event.ErrNotRecorded)
	})
}

func TestAnEventCannotBeImportedWhereItWasExported(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		h, err := r.Event(event.Interprocess).Export()
		require.NoError(t, err)
		for _, c := range []*driver.Context{r.Context, fixture.Keep(r.Driver.NewContext(0))(r)} {
			_, err = event.Import(c, h)
			assert.ErrorContains(t, err, "exported by this process")
		}
		_, result := r.Driver.API().IpcOpenEventHandle(r.Context.Raw(), h)
		assert.Equal(t, driver.Result(201), result)

		_, err = event.Import(r.Context, event.IPCHandle{})
		assert.ErrorContains(t, err, "all zeros")
		local := r.Event(event.NoTiming)
		_, err = local.Export()
		assert.ErrorContains(t, err, "Interprocess")
		_, err = fixture.Keep(event.BorrowRaw(r.Context, local.Raw()))(r).Export()
		assert.ErrorIs(t, err, driver.Result(400))
	})
}

// The poller asks only about the first wait on a stream, and takes its answer for the rest.
func TestRecordsOfEveryKindAreReachedInTheOrderInWhichTheyWereMade(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		kinds := []event.Flags{event.NoTiming, 0, event.NoTiming, event.NoTiming, event.BlockingSync, 0, event.Interprocess}
		events := make([]*event.Event, 60)
		for i := range events {
			events[i] = r.Event(kinds[i%len(kinds)])
		}
		for _, s := range []*driver.Stream{r.Stream(), r.Context.DefaultStream()} {
			for i, e := range events {
				if i%3 == 0 {
					r.Work(s, 200*time.Microsecond)
				}
				require.NoError(t, e.Record(s))
			}
			for next := 0; next < len(events); {
				if last := min(next+4, len(events)-1); r.Complete(events[last]) {
					for ; next <= last; next++ {
						require.True(t, r.Complete(events[next]), "%d is pending, although %d was reached", next, last)
					}
				}
			}
		}
	})
}
