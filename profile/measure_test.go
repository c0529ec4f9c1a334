package profile_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

const us = time.Microsecond

// measure times work whose n'th run takes length(n), queued a millisecond late.
func measure(r *fixture.Fixture, length func(n int) time.Duration, opts ...profile.MeasureOption) profile.Summary {
	s, n := r.Stream(), 0
	summary, err := profile.Measure(context.Background(), s, func() error {
		time.Sleep(time.Millisecond)
		n++
		return r.Spin(s, length(n))
	}, opts...)
	require.NoError(r.T, err)
	return summary
}

func tenMicroseconds(int) time.Duration { return 10 * us }

func TestMeasureSummarisesTheSamplesAfterTheWarmUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := measure(fixture.Sim(t), func(n int) time.Duration { return time.Duration(103-n) * us }, profile.WarmUp(2), profile.Samples(100))
		assert.Equal(t, profile.Summary{
			Median: 50 * us, Mean: 50500, Min: us, P5: 5 * us, P95: 95 * us, Max: 100 * us, Samples: 100, Held: true,
		}, got)
		assert.Equal(t, 90*us, got.Spread())
		assert.Contains(t, got.String(), "median 50µs (p5 5µs, p95 95µs) of 100 samples")
		assert.NotContains(t, got.String(), "another stream")
		assert.Contains(t, measure(fixture.Sim(t), func(int) time.Duration { return 0 }).String(), "another stream")
	})
}

func TestMeasureStopsOnLowNoiseOrElseOnItsBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		noisy := func(n int) time.Duration { return time.Duration(1+n*37%20) * us }
		assert.Equal(t, 50, measure(r, tenMicroseconds).Samples)
		assert.InDelta(t, 490, measure(r, noisy, profile.Budget(500*time.Millisecond)).Samples, 10)
		assert.InDelta(t, 980, measure(r, tenMicroseconds, profile.Noise(0)).Samples, 20)
		assert.Equal(t, 10, measure(r, noisy, profile.Budget(0)).Samples)
	})
}

func TestMeasureSaysWhenItCouldNotHoldTheStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := measure(fixture.Sim(t, func(api *driver.API) { api.StreamWaitValue64 = nil }), tenMicroseconds)
		assert.False(t, got.Held)
		assert.Equal(t, time.Millisecond+10*us, got.Median)
		assert.Contains(t, got.String(), "not held")

		got = measure(fixture.Sim(t), func(n int) time.Duration {
			if n == 8 {
				time.Sleep(time.Second)
			}
			return 10 * us
		}, profile.Samples(10))
		assert.False(t, got.Held)
		assert.Equal(t, []any{10, time.Millisecond + 10*us, time.Millisecond + 10*us}, []any{got.Samples, got.Min, got.Max},
			"neither the held samples nor the one that blocked are mixed in")
	})
}

func TestMeasureFlushesTheCacheForEachSampleAndRunsInTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls fixture.Calls
		r := fixture.Sim(t, calls.Count)
		measure(r, tenMicroseconds, profile.Samples(5))
		assert.Zero(t, calls.Of("MemsetD8Async"))
		runs := calls.Of("CtxDo")
		assert.GreaterOrEqual(t, runs, 3+5)
		measure(r, tenMicroseconds, profile.Samples(5), profile.ColdCache())
		assert.Equal(t, runs, calls.Of("MemsetD8Async"))
	})
}

func TestMeasureLeavesTheStreamFreeHoweverItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		s := r.Stream()
		require.NoError(t, r.Context.Close())
		run := func(ctx context.Context, enqueue func() error) error {
			_, err := profile.Measure(ctx, s, enqueue, profile.WarmUp(0), profile.ColdCache())
			return err
		}
		assert.Equal(t, assert.AnError, run(t.Context(), func() error { return assert.AnError }))
		assert.Panics(t, func() { _ = run(t.Context(), func() error { panic("boom") }) })
		assert.True(t, r.Complete(s))

		start := time.Now()
		err := run(r.After(time.Millisecond), func() error { return errors.Join(s.Synchronize(), r.Spin(s, time.Minute)) })
		assert.Equal(t, context.DeadlineExceeded, err)
		assert.Less(t, time.Since(start), 2*time.Millisecond)
	})
}

func TestMeasureNamesABadArgument(t *testing.T) {
	s, nothing := fixture.Sim(t).Stream(), func() error { return nil }
	for want, opt := range map[string]profile.MeasureOption{
		"WarmUp(-1)": profile.WarmUp(-1), "Samples(0)": profile.Samples(0), "Samples(1048577)": profile.Samples(1<<20 + 1),
		"Budget(-1ns)": profile.Budget(-1), "Noise(NaN)": profile.Noise(math.NaN()),
	} {
		_, err := profile.Measure(t.Context(), s, nothing, nil, opt)
		assert.ErrorContains(t, err, want)
	}
	_, err := profile.Measure(t.Context(), s, nil)
	assert.ErrorContains(t, err, "enqueue function is nil")
	_, err = profile.Measure(t.Context(), nil, nothing)
	assert.ErrorIs(t, err, driver.ErrClosed)
}
