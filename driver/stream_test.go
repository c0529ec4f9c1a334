package driver_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

func TestStreamOptionsReachTheDriver(t *testing.T) {
	var got [][2]int
	r := fixture.Sim(t, func(api *driver.API) {
		inner := api.StreamCreate
		api.StreamCreate = func(c driver.RawContext, flags uint32, priority int) (driver.RawStream, driver.Result) {
			got = append(got, [2]int{int(flags), priority})
			return inner(c, flags, priority)
		}
	})
	r.Stream()
	r.Stream(driver.Blocking(), driver.Priority(-2))
	s := r.Stream(driver.Priority(math.MinInt), driver.Name("up\x1b\n"))
	assert.Equal(t, [][2]int{{1, 0}, {0, -2}, {1, math.MinInt32}}, got)
	assert.Equal(t, fmt.Sprintf(`Stream("up\x1b\n", %#x, device 0, owned)`, uintptr(s.Raw())), s.String())
	assert.Same(t, r.Context, s.Context())
	assert.Same(t, r.Driver, s.Context().Driver())
}

func TestDefaultStreamsCanOnlyBeBorrowedAndNotThePerThreadOne(t *testing.T) {
	var calls fixture.Calls
	r := fixture.Sim(t, calls.Count)
	for raw := range driver.RawStream(2) {
		_, err := r.Context.StreamFromRaw(raw)
		assert.ErrorContains(t, err, "cannot be owned")
		s := fixture.Keep(r.Context.BorrowStream(raw))(r)
		_, err = s.Detach()
		assert.ErrorContains(t, err, "borrowed")
		assert.NoError(t, errors.Join(s.Wait(r.Soon()), s.Close()))
	}
	_, err := r.Context.BorrowStream(2)
	assert.ErrorContains(t, err, "different stream on each OS thread")
	assert.Zero(t, calls.Of("StreamDestroy"))
}

func TestAClosedStreamNeverReachesTheOneThatTookItsAddress(t *testing.T) {
	var calls fixture.Calls
	r := fixture.Sim(t, calls.Count)
	old := r.Stream()
	raw := old.Raw()
	require.NoError(t, old.Close())
	require.Equal(t, raw, r.Stream().Raw())

	before := calls.Of("")
	fixture.AssertUnusable(t, old, "Close")
	assert.NoError(t, old.Close())
	assert.Equal(t, before, calls.Of(""))
}

func TestWaitCoversOnlyEarlierWorkAndEndsWithTheStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		s, start := r.Stream(), time.Now()
		r.Work(s, time.Second)
		first := fixture.Go(func() error { return s.Wait(t.Context()) })
		synctest.Wait()
		r.Work(s, time.Hour)
		require.NoError(t, first())
		assert.WithinRange(t, time.Now(), start.Add(time.Second), start.Add(1010*time.Millisecond))

		second := fixture.Go(func() error { return s.Wait(t.Context()) })
		synctest.Wait()
		require.NoError(t, s.Close())
		assert.ErrorIs(t, second(), driver.ErrClosed)
	})
}

func TestAStreamOutlivesItsCallsInFlight(t *testing.T) {
	for _, how := range []string{"close", "close borrowed", "detach"} {
		synctest.Test(t, func(t *testing.T) {
			var calls fixture.Calls
			trap, change := fixture.NewTrap("StreamSynchronize")
			r := fixture.Sim(t, calls.Count, change)
			s := r.Stream()
			end, returned := s.Close, false
			switch how {
			case "close borrowed":
				s = fixture.Keep(r.Context.BorrowStream(s.Raw()))(r)
				end = s.Close
			case "detach":
				end = func() error {
					raw, err := s.Detach()
					return errors.Join(err, r.Sim.API().StreamDestroy(0, raw).Err())
				}
			}
			release := trap.Catch(s.Synchronize)
			ended := fixture.Go(func() error { defer func() { returned = true }(); return end() })
			synctest.Wait()
			assert.Equal(t, how == "close", returned, how)
			assert.Zero(t, calls.Of("StreamDestroy"), how)
			assert.NoError(t, errors.Join(release(), ended()), how)
		})
	}
}

func TestWaitKeepsItsDeadlineWhileEventsCannotBeMade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.On(t, sim.New(sim.QueueLimit(1)))
		full, s, start := r.Stream(), r.Stream(), time.Now()
		r.Work(full, time.Hour)
		r.Work(s, time.Minute)
		blocked := fixture.Go(func() error { return r.Spin(full, 0) })
		synctest.Wait()

		assert.ErrorIs(t, s.Wait(r.After(time.Second)), context.DeadlineExceeded)
		assert.Equal(t, time.Second, time.Since(start))
		assert.NoError(t, s.Wait(t.Context()))
		assert.InDelta(t, time.Minute, time.Since(start), float64(66*time.Millisecond))
		assert.NoError(t, blocked())
	})
}
