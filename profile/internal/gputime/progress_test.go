package gputime_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile/internal/gputime"
)

const finished, queued, running, unknown = gputime.Finished, gputime.Queued, gputime.Running, gputime.Unknown

// begin returns a measurement with breadcrumbs, which is released when the test ends.
func begin(r *fixture.Fixture, s *driver.Stream) *gputime.Measurement {
	m := new(gputime.Measurement)
	r.T.Cleanup(m.Release)
	require.NoError(r.T, m.Begin("test", (*core.Stream)(s), time.Now(), true))
	return m
}

// endAfter queues work that takes d, and ends m behind it.
func endAfter(r *fixture.Fixture, s *driver.Stream, d time.Duration, m *gputime.Measurement) *gputime.Measurement {
	r.Work(s, d)
	require.NoError(r.T, m.End("test", (*core.Stream)(s), func() {}))
	return m
}

func breadcrumbs(measurements ...*gputime.Measurement) (all []gputime.Progress) {
	synctest.Wait()
	for _, m := range measurements {
		all = append(all, m.BreadcrumbProgress())
	}
	return all
}

func TestBreadcrumbsFollowAStreamThroughItsSpans(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		s := r.Stream()
		r.Work(s, time.Second)
		first, next := endAfter(r, s, time.Second, begin(r, s)), new(gputime.Measurement)
		t.Cleanup(next.Release)
		require.NoError(t, next.BeginAtEndOf(first))
		endAfter(r, s, time.Second, next)
		neverEnded := begin(r, s)

		time.Sleep(500 * ms)
		for _, want := range [][]gputime.Progress{
			{queued, queued, queued}, {running, queued, queued}, {finished, running, queued}, {finished, finished, running},
		} {
			assert.Equal(t, want, breadcrumbs(first, next, neverEnded))
			time.Sleep(time.Second)
		}
	})
}

func TestAWriteThatFailsMakesOnlyItsOwnStreamUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failing atomic.Bool
		log := fixture.CaptureLog(t)
		r := fixture.Sim(t, fixture.Failing("StreamWriteValue64", cuda.ErrorOutOfMemory, &failing))
		s := r.Stream()
		earlier, elsewhere := begin(r, s), begin(r, r.Stream())
		failing.Store(true)
		spoiled := endAfter(r, s, ms, begin(r, s))
		time.Sleep(time.Second)
		assert.Equal(t, []gputime.Progress{unknown, unknown, running}, breadcrumbs(earlier, spoiled, elsewhere))
		assert.Equal(t, 1, strings.Count(log.String(), "cannot leave breadcrumbs"))
	})
}

func TestALateWriteFromAWordsLastStreamIsNotTakenForProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const words = 4096
		r := fixture.Sim(t)
		late, idle, s := r.Stream(), r.Stream(), r.Stream()
		r.Work(late, time.Second)
		r.Work(s, time.Minute)
		// The first word is given back with a write pending, and is the next to be taken once all have been.
		r.Within(func(r *fixture.Fixture) { begin(r, late) })
		for range words - 1 {
			r.Within(func(r *fixture.Fixture) { begin(r, idle) })
		}
		m := begin(r, s)
		for _, want := range []gputime.Progress{queued, unknown, running} {
			assert.Equal(t, []gputime.Progress{want}, breadcrumbs(m))
			time.Sleep(40 * time.Second)
		}
	})
}

func TestASurveyMakesNoQueryBehindOneThatWasPendingOnTheSameStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls fixture.Calls
		r := fixture.Sim(t, calls.Count)
		s, other, start := r.Stream(), r.Stream(), time.Now()
		var spans []*gputime.Measurement
		for range 4 {
			spans = append(spans, endAfter(r, s, time.Second, begin(r, s)))
		}
		open := begin(r, other)
		time.Sleep(1500 * ms)

		survey := gputime.Survey{}
		look := func(m *gputime.Measurement, want gputime.Progress, wantQueries int) gputime.Reading {
			t.Helper()
			before := calls.Of("EventQuery")
			progress, reading, err := survey.Look(m, start, m != open)
			require.NoError(t, err)
			assert.Equal(t, want, progress)
			assert.Equal(t, wantQueries, calls.Of("EventQuery")-before)
			return reading
		}
		assert.Zero(t, look(spans[2], queued, 1))
		look(spans[3], queued, 0)
		reading := look(spans[1], running, 2)
		assert.WithinDuration(t, start.Add(time.Second), reading.Start, ms)
		assert.Zero(t, reading.Duration)
		assert.Equal(t, time.Second, look(spans[0], finished, 2).Duration)
		look(open, running, 1)
		time.Sleep(time.Minute)
	})
}

func TestASurveyFallsBackOnBreadcrumbsIfTheDriverFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failing atomic.Bool
		r := fixture.Sim(t, fixture.Failing("EventQuery", cuda.ErrorOutOfMemory, &failing))
		s, start := r.Stream(), time.Now()
		spans := []*gputime.Measurement{endAfter(r, s, time.Second, begin(r, s)), begin(r, s)}
		time.Sleep(time.Minute)
		failing.Store(true)
		survey := gputime.Survey{}
		for i, want := range []gputime.Progress{finished, running} {
			progress, reading, err := survey.Look(spans[i], start, want == finished)
			assert.ErrorIs(t, err, driver.Result(cuda.ErrorOutOfMemory), "a failure is not remembered as pending")
			assert.Equal(t, want, progress)
			assert.Zero(t, reading)
		}
	})
}
