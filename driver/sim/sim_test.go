package sim_test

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

func TestEffectsHappenInOrderOfSimulatedTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		a, b := r.Stream(), r.Stream()
		var order string
		run := func(s *driver.Stream, minutes time.Duration, name string) {
			require.NoError(t, r.Sim.RunFunc(s, minutes*time.Minute, func() { order += name }))
		}
		start := time.Now()
		run(a, 30, "3")
		run(b, 10, "1")
		run(b, 10, "2")
		require.NoError(t, r.Recorded(a).WaitAsync(b))
		run(a, 20, "5")
		run(b, 10, "4")
		require.NoError(t, a.Synchronize())
		assert.Equal(t, "12345", order)
		assert.Equal(t, 50*time.Minute, time.Since(start))
	})
}

func TestElapsedTimeDriftsAndHasTheStepsOfAFloat32(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		elapsed := func(d time.Duration, opts ...sim.Option) time.Duration {
			r := fixture.On(t, sim.New(opts...))
			s := r.Stream()
			start := r.Recorded(s)
			r.Work(s, d)
			end := r.Recorded(s)
			require.NoError(t, end.Synchronize())
			got, err := start.Elapsed(end)
			require.NoError(t, err)
			return got
		}
		assert.Equal(t, 5*time.Microsecond, elapsed(5*time.Microsecond))
		assert.Equal(t, time.Hour+250*time.Microsecond, elapsed(time.Hour+200*time.Microsecond))
		assert.InDelta(t, time.Second+100*time.Microsecond, elapsed(time.Second, sim.Drift(100)), 100)
	})
}

func TestWorkBehindAGateStartsWhenItOpens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		s := r.Stream()
		start, gate := r.Recorded(s), r.Hold(s)
		r.Work(s, time.Second)
		end := r.Recorded(s)
		time.Sleep(2 * time.Second)
		gate.Open()
		time.Sleep(time.Hour)
		d, err := start.Elapsed(end)
		require.NoError(t, err)
		assert.Equal(t, 3*time.Second, d)
	})
}

func TestAFullStreamStallsCreationUntilItHasRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.On(t, sim.New(sim.QueueLimit(2)))
		s, start := r.Stream(), time.Now()
		r.Work(s, time.Minute)
		r.Work(s, time.Hour)
		blocked := fixture.Go(func() error { return r.Spin(s, 0) })
		synctest.Wait()
		r.Event(0)
		assert.InDelta(t, time.Minute, time.Since(start), float64(2*time.Second))
		assert.NoError(t, blocked())
	})
}

func TestEventsCrossFromOneSimulatedProcessToAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		exporter, importer, start := fixture.Sim(t), fixture.Sim(t), time.Now()
		theirs, ours, e := exporter.Stream(), importer.Stream(), exporter.Event(event.Interprocess)
		h, err := e.Export()
		require.NoError(t, err)
		imported := fixture.Keep(event.Import(importer.Context, h))(importer)
		exporter.Work(theirs, time.Minute)
		require.NoError(t, errors.Join(e.Record(theirs), imported.WaitAsync(ours), ours.Synchronize()))
		assert.InDelta(t, time.Minute, time.Since(start), float64(time.Second))
		_, err = imported.Elapsed(imported)
		assert.ErrorIs(t, err, event.ErrNoTiming)

		assert.ErrorIs(t, e.WaitAsync(ours), driver.ErrWrongContext)
		require.NoError(t, e.Close())
		_, err = event.Import(importer.Context, h)
		assert.ErrorContains(t, err, "must be of a live event")
	})
}

func TestAFaultFreezesWorkThatHadNotEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		s, ran := r.Stream(), 0
		for range 2 {
			require.NoError(t, r.Sim.RunFunc(s, time.Minute, func() { ran++ }))
		}
		time.AfterFunc(90*time.Second, func() {
			r.Sim.Fault(0)
			r.Sim.Fault(719)
			r.Sim.Fault(700)
		})
		assert.ErrorIs(t, s.Synchronize(), driver.Result(719))
		time.Sleep(time.Hour)
		assert.ErrorIs(t, r.Spin(s, 0), driver.ErrDeviceFault)
		assert.Equal(t, 1, ran)
	})
}

func TestCheckReportsEachLeakAndMisuse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := sim.New()
		api := g.API()
		c, _ := api.DevicePrimaryCtxRetain(0)
		s, _ := api.StreamCreate(c, 0, 0)
		e, _ := api.EventCreate(c, 0)
		words, _ := api.MemHostAlloc(c, 1)
		assert.Equal(t, 4, strings.Count(g.Check().Error(), "leak"))

		assert.Equal(t, driver.Result(400), api.EventQuery(c, 0))
		assert.NotContains(t, g.Check().Error(), "misuse", "the driver checks for NULL")
		require.Zero(t, api.EventDestroy(c, e)+api.StreamWaitValue64(c, s, words.Device, 1)+api.MemFreeHost(c, words.Host))
		assert.Equal(t, driver.Result(400), api.EventDestroy(c, e))
		words.Store(0, 1)
		require.Zero(t, api.DevicePrimaryCtxRelease(0))
		assert.NotZero(t, api.DevicePrimaryCtxRelease(0))
		assert.Regexp(t, `^.*free of allocation.*\n.*destroy of event.*\n.*store to word.*\n.*stream.*before its context\n.*not retained$`, g.Check())

		for range 200 {
			_ = api.StreamQuery(c, s)
		}
		assert.ErrorContains(t, g.Check(), "and 105 more")
	})
}

func TestBadArgumentsAreNamed(t *testing.T) {
	r := fixture.Sim(t)
	assert.ErrorContains(t, r.Sim.Run(r.Stream(), -1), "negative")
	assert.ErrorIs(t, r.Sim.Run(nil, 0), driver.ErrClosed)
	assert.ErrorIs(t, sim.New().Run(r.Stream(), 0), driver.ErrWrongContext)
	_, err := r.Sim.EndCapture(r.Stream())
	assert.ErrorIs(t, err, driver.Result(401))
	for _, v := range []any{(*sim.GPU)(nil), new(sim.GPU), (*sim.Graph)(nil), new(sim.Graph)} {
		fixture.AssertUnusable(t, v)
	}
}
