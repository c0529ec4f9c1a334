package profile_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

func TestFailedSpansAreCountedAndLeftOutOfTheTimes(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		p, rec := r.Profiler()
		s := r.Stream()
		for i := range 10 {
			span := p.Start(t.Context(), s, "call")
			if i < 6 {
				span.Fail(assert.AnError)
			} else {
				r.Work(s, time.Millisecond)
				span.Fail(nil)
			}
			span.End()
			span.Fail(errors.New("too late"))
		}
		require.NoError(t, p.Flush(r.Soon()))
		stats := rec.Stats()[0]
		assert.Equal(t, []any{uint64(4), uint64(6), time.Millisecond}, []any{stats.Count, stats.Failed, stats.Mean})
	})
}

func TestAFailedSpanHasItsResultAtOnceAndItsChainGoesOn(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		p, _ := r.Profiler()
		s := r.Stream()
		for _, span := range []*profile.Span{p.StartHost(t.Context(), "k"), p.Start(t.Context(), s, "k")} {
			gate := r.Hold(s)
			time.Sleep(time.Second)
			span.Fail(assert.AnError)
			rec, err := span.Result(r.Briefly())
			assert.Equal(t, []any{assert.AnError, time.Duration(0), rec.Queued, time.Now()}, []any{err, rec.Duration, rec.Start, rec.Ended})
			gate.Open()
			endedRecord(r, span.Next("next"))
		}
		for _, none := range []*profile.Span{nil, {}, (*profile.Profiler)(nil).StartHost(t.Context(), "k")} {
			none.Fail(assert.AnError)
			assert.ErrorIs(t, resultOf(r, none), profile.ErrDropped)
		}
	})
}

func TestASpanThatIsFailedForItsOwnCrashIsStillTheSuspect(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		log := fixture.CaptureLog(t)
		p, rec := r.Profiler(profile.Breadcrumbs())
		s := r.Stream(driver.Name("compute"))
		span := p.Start(t.Context(), s, "culprit")
		require.NoError(t, r.Crash(s))
		time.Sleep(time.Second)
		span.Fail(assert.AnError)
		require.NoError(t, p.Flush(r.Soon()))
		require.Equal(t, []string{"culprit running"}, fixture.States(rec.Records()))
		assert.Same(t, assert.AnError, rec.Records()[0].Err)
		assert.Contains(t, log.String(), `suspects="culprit on GPU 0, compute`)
	})
}

func TestASpanThatFailsInACaptureGivesOneRecord(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		p, rec := r.Profiler(profile.InGraphs())
		s := r.Stream()
		g := r.Graph(s, func() {
			span := p.Start(t.Context(), s, "failed")
			p.Start(profile.NewContext(t.Context(), span), s, "child").End()
			span.Fail(assert.AnError)
		})
		_, err := p.Launch(t.Context(), s, g, "launch")
		require.NoError(t, errors.Join(err, p.Flush(r.Soon())))
		assert.ElementsMatch(t, []string{"failed", "launch", "launch/child"}, paths(rec.Records()))
	})
}

func TestProfilerFailReleasesWhoeverWaitsForHungReplays(t *testing.T) {
	for _, shared := range []bool{false, true} {
		for _, begun := range []bool{false, true} {
			t.Run(fmt.Sprint("shared=", shared, ",begun=", begun), func(t *testing.T) {
				inBubble(t, func(t *testing.T, r *fixture.Fixture) { failHungReplays(t, r, shared, begun) })
			})
		}
	}
}

func failHungReplays(t *testing.T, r *fixture.Fixture, shared, begun bool) {
	p, rec := r.Profiler(profile.InGraphs(), profile.Prefill(r.Context, 8))
	s := r.Stream()
	var last *profile.Span
	g := r.Graph(s, func() {
		first := p.Start(t.Context(), s, "first")
		r.Work(s, 2*time.Second)
		last = first.Next("last")
		last.End()
	})
	if shared {
		g.Raw()
	}
	if !begun {
		r.Work(s, 2*time.Second)
	}
	_, err := p.Launch(t.Context(), s, g, "launch")
	require.NoError(t, errors.Join(err, g.Launch(s)))
	flushed := fixture.Go(func() error { return p.Flush(r.Soon()) })
	result := fixture.Go(func() error { return resultOf(r, last) })
	time.Sleep(time.Second)
	failedAt := time.Now()
	p.Fail(assert.AnError)
	p.Fail(errors.New("again"))
	require.NoError(t, errors.Join(flushed(), p.Flush(r.Soon())))
	assert.ErrorIs(t, result(), assert.AnError)
	assert.Less(t, time.Since(failedAt), 10*time.Millisecond)
	assert.Empty(t, p.InFlight())
	assert.ElementsMatch(t, []string{"launch", "launch/first", "launch/last", "first", "last"}, paths(rec.Records()))
	for _, failed := range rec.Records() {
		assert.Same(t, assert.AnError, failed.Err)
	}

	require.NoError(t, errors.Join(g.Launch(s), p.Flush(r.Soon())))
	assert.Equal(t, []string{"first finished", "last finished"}, fixture.States(rec.Records()[5:]), "a later replay")
	assert.Zero(t, p.Losses())
}

func TestProfilerFailReleasesTheResultOfAReplayThatWasNotSampled(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		p, rec := r.Profiler(profile.InGraphs(), profile.Sample(0))
		s := r.Stream()
		var span *profile.Span
		require.NoError(t, r.Graph(s, func() { span = spanOf(r, p, s, time.Second) }).Launch(s))
		p.Fail(assert.AnError)
		require.NoError(t, p.Flush(r.Briefly()))
		assert.ErrorIs(t, resultOf(r, span), assert.AnError)
		assert.Empty(t, rec.Records())
		assert.Equal(t, profile.Losses{Unsampled: 1}, p.Losses())
	})
}

func TestAGraphWhoseOnlySpanFailedKeepsNothingOfItsLaunches(t *testing.T) {
	r := fixture.Sim(t)
	p := fixture.Keep(profile.New(profile.InGraphs()), nil)(r)
	s := r.Stream()
	g := r.Graph(s, func() { p.Start(t.Context(), s, "k").Fail(assert.AnError) })
	type key struct{}
	before := fixture.LiveHeap()
	for range 100 {
		_, err := p.Launch(context.WithValue(t.Context(), key{}, make([]byte, 1<<20)), s, g, "launch")
		require.NoError(t, errors.Join(err, p.Flush(r.Soon())))
	}
	assert.Less(t, fixture.LiveHeap()-before, int64(20<<20))
}
