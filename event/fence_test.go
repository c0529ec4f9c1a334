package event_test

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"strings"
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
)

// answers returns what each way of asking a fence gives.
func answers(r *fixture.Fixture, f *event.Fence, s *driver.Stream) []error {
	<-f.Done()
	reached, err := f.Query()
	assert.Equal(r.T, err == nil, reached)
	return []error{err, f.Err(), f.Wait(r.Soon()), f.Synchronize(), f.WaitAsync(s)}
}

func TestAFinishedFenceAnswersFromMemoryAndItsEventIsReused(t *testing.T) {
	var calls fixture.Calls
	var failing atomic.Bool
	r := fixture.Sim(t, fixture.Failing("EventQuery", 999, &failing), calls.Count)
	s := r.Stream()
	reached := r.Fence(s)
	require.NoError(t, errors.Join(reached.Err(), reached.Close()))
	r.Work(s, time.Hour)
	closed := r.Fence(s)
	require.NoError(t, closed.Close())
	failed := r.Fence(s)
	failing.Store(true)
	require.Error(t, failed.Err())
	failing.Store(false)
	r.Fence(s)
	assert.Equal(t, 2, calls.Of("EventCreate"), "one is the stream's reserve")

	before := calls.Of("")
	for f, want := range map[*event.Fence]error{reached: nil, closed: driver.ErrClosed, failed: driver.Result(999)} {
		for i, err := range answers(r, f, s) {
			assert.ErrorIs(t, err, want, i)
		}
	}
	assert.Equal(t, before, calls.Of(""))
}

func TestAFenceWhoseRecordFailedIsNoFence(t *testing.T) {
	var failing atomic.Bool
	r := fixture.Sim(t, fixture.Failing("EventRecord", 2, &failing))
	s := r.Stream()
	failing.Store(true)
	f, fence := event.NewFence(s)
	assert.Nil(t, f)
	after := make(chan error)
	event.AfterFunc(s, func(err error) { after <- err })
	for _, err := range []error{fence, <-after} {
		assert.ErrorContains(t, err, "cuEventRecord: CUDA_ERROR_OUT_OF_MEMORY")
	}
}

func TestClosingAFenceWakesAllItsWaiters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		s := r.Stream()
		r.Work(s, time.Hour)
		f := r.Fence(s)
		wait := func() error { return f.Wait(t.Context()) }
		first, second, done := fixture.Go(wait), fixture.Go(wait), f.Done()
		assert.Error(t, f.Wait(r.After(time.Second)), "one that gives up takes nothing from the others")
		require.NoError(t, f.Close())
		<-done
		assert.ErrorIs(t, first(), driver.ErrClosed)
		assert.ErrorIs(t, second(), driver.ErrClosed)
	})
}

func TestDroppedFencesAreReusedWithoutTheGarbageCollector(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls fixture.Calls
		r := fixture.Sim(t, calls.Count)
		s := r.Stream()
		r.Work(s, 10*time.Millisecond) // so that ten are always pending
		for range 5000 {
			r.Work(s, time.Millisecond)
			_, err := event.NewFence(s)
			require.NoError(t, err)
			time.Sleep(time.Millisecond)
		}
		assert.LessOrEqual(t, calls.Of("EventCreate"), 30)
	})
}

func TestEventsForDroppedFencesStopGrowing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls fixture.Calls
		r, random := fixture.Sim(t, calls.Count), rand.New(rand.NewPCG(1, 2))
		streams := make([]*driver.Stream, 40)
		for i := range streams {
			streams[i] = r.Stream()
		}
		for range 40_000 {
			s := streams[random.IntN(len(streams))]
			if r.Complete(s) { // so each stream has at most one fence pending
				r.Work(s, time.Duration(1<<random.IntN(14))*time.Millisecond)
				_, err := event.NewFence(s)
				require.NoError(t, err)
			}
			time.Sleep(10 * time.Millisecond)
		}
		assert.LessOrEqual(t, calls.Of("EventCreate"), 3*len(streams), "with one in reserve for each")
		time.Sleep(time.Minute) // for the work to end
	})
}

func TestDoneAndAfterFuncOutliveEverythingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		s, start := r.Stream(), time.Now()
		r.Work(s, time.Minute)
		f, err := event.NewFence(s)
		require.NoError(t, err)
		done, after := f.Done(), make(chan error)
		event.AfterFunc(s, func(err error) { after <- err })
		require.NoError(t, errors.Join(s.Close(), r.Context.Close()))
		runtime.GC()

		<-done
		assert.GreaterOrEqual(t, time.Since(start), time.Minute)
		assert.NoError(t, <-after)
		event.AfterFunc(s, func(err error) { after <- err })
		assert.ErrorIs(t, <-after, driver.ErrClosed)
	})
}

func TestPrefilledFencesCreateNoEvent(t *testing.T) {
	var calls fixture.Calls
	r := fixture.Sim(t, calls.Count)
	s := r.Stream()
	reserve := calls.Of("EventCreate")
	require.NoError(t, errors.Join(r.Context.Prefill(10), r.Context.Prefill(10)))
	assert.Equal(t, reserve+10, calls.Of("EventCreate"))
	r.Hold(s)
	for range 10 {
		r.Fence(s)
	}
	assert.Equal(t, reserve+10, calls.Of("EventCreate"))
}

func TestADroppedGateIsOpenedAndLogged(t *testing.T) {
	log, r := fixture.CaptureLog(t), fixture.Sim(t)
	s := r.Stream()
	_, err := event.NewGate(s)
	require.NoError(t, err)
	fixture.CollectUntil(t, func() bool { return strings.Contains(log.String(), "dropped without Open") })
	assert.True(t, r.Complete(s))
}

func TestNewGateNeverWaitsBehindItsOwnGate(t *testing.T) {
	var last string
	r := fixture.On(t, sim.New(sim.QueueLimit(1)), fixture.Intercept(func(entry string) driver.Result {
		last = entry
		return 0
	}))
	r.Hold(r.Stream())
	assert.Equal(t, "StreamWaitValue64", last)
}

func TestGatesHaveALimitThatOpeningOneLifts(t *testing.T) {
	r := fixture.Sim(t)
	s := r.Stream()
	var last *event.Gate
	for range 4096 {
		last = r.Hold(s)
	}
	_, err := event.NewGate(s)
	assert.ErrorContains(t, err, "4096 gates")
	last.Open()
	r.Hold(s)
}

func TestAReserveThatCouldNotGrowIsMadeGoodByTheNextStreams(t *testing.T) {
	var (
		calls   fixture.Calls
		failing atomic.Bool
	)
	r := fixture.Sim(t, fixture.Failing("EventCreate", 2, &failing), calls.Count)
	failing.Store(true)
	require.NoError(t, r.Stream().Close())
	failing.Store(false)
	before := calls.Of("EventCreate")
	r.Stream()
	assert.Equal(t, before+1, calls.Of("EventCreate"))
}
