package profile_test

import (
	"context"
	"errors"
	"log/slog"
	"math"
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
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

type sinkFunc func(context.Context, profile.Record)

func (f sinkFunc) Handle(ctx context.Context, r profile.Record) { f(ctx, r) }

// spanOf returns a span that has been ended around work of length d.
func spanOf(r *fixture.Fixture, p *profile.Profiler, s *driver.Stream, d time.Duration) *profile.Span {
	span := p.Start(context.Background(), s, "k")
	defer span.End()
	r.Work(s, d)
	return span
}

func resultOf(r *fixture.Fixture, span *profile.Span) error {
	rec, err := span.Result(r.Soon())
	assert.Equal(r.T, err, rec.Err)
	if err != nil {
		assert.Zero(r.T, rec.Duration)
	}
	return err
}

func TestOneProfilerServesSeveralGPUsAndTheHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.On(t, sim.New(sim.Devices(2)))
		p, rec := r.Profiler(profile.Stacks())
		s := fixture.Keep(fixture.Keep(r.Driver.Primary(1))(r).NewStream(driver.Name("second")))(r)
		queued, attrs := time.Now(), []slog.Attr{slog.Int("n", 1)}
		host := p.StartHost(t.Context(), "request")
		r.Work(s, 20*time.Millisecond)
		span := p.Start(t.Context(), s, "k", attrs...)
		attrs[0] = slog.Int("changed", 2)
		r.Work(s, 3*time.Millisecond)
		span.End()
		spanOf(r, p, r.Context.DefaultStream(), time.Millisecond)
		time.Sleep(time.Second)
		host.End()
		synctest.Wait()

		records := rec.Records()
		require.Len(t, records, 3, "with no Flush and no Result")
		assert.Equal(t, []any{0, "default stream"}, []any{records[0].Device, records[0].Stream})
		got := records[1]
		assert.NotContains(t, []uint64{0, records[0].StreamID}, got.StreamID)
		top, _ := runtime.CallersFrames(got.Stack).Next()
		assert.Contains(t, top.Function, "TestOneProfilerServes")
		assert.Less(t, got.Uncertainty, 10*time.Microsecond)
		assert.Equal(t, profile.Record{
			Name: "k", Attrs: []slog.Attr{slog.Int("n", 1)}, Device: 1, Stream: "second", StreamID: got.StreamID,
			Queued: queued, Start: queued.Add(20 * time.Millisecond), Duration: 3 * time.Millisecond,
			Uncertainty: got.Uncertainty, Stack: got.Stack, ID: got.ID, Ended: queued,
		}, got)
		assert.Equal(t, profile.Record{
			Name: "request", Device: -1, Queued: queued, Start: queued, Duration: time.Second, Stack: records[2].Stack,
			ID: got.ID - 1, Ended: queued.Add(time.Second),
		}, records[2])
	})
}

func TestFlushWaitsForEndedSpansOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		p, rec := r.Profiler()
		s := r.Stream()
		open := p.Start(t.Context(), s, "open")
		for range 300 {
			spanOf(r, p, s, time.Second)
		}
		assert.Equal(t, context.DeadlineExceeded, p.Flush(r.After(time.Minute)))
		require.NoError(t, p.Flush(t.Context()))
		assert.Len(t, rec.Records(), 300)
		open.End()
	})
}

func TestALongQueueOfSpansIsReadAsPromptlyAtItsEndAsAtItsStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		p, rec := r.Profiler()
		s := r.Stream()
		for range 500 {
			spanOf(r, p, s, 10*time.Millisecond)
		}
		time.Sleep(5 * time.Millisecond)
		for ran := range 501 {
			require.Len(t, rec.Records(), ran)
			time.Sleep(10 * time.Millisecond)
		}
	})
}

func TestCloseKeepsWhatHasRunAndFailsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		p, rec := r.Profiler()
		s, start := r.Stream(), time.Now()
		ran, running, open := spanOf(r, p, s, 0), spanOf(r, p, s, time.Hour), p.StartHost(t.Context(), "open")
		require.NoError(t, p.Close())
		assert.Zero(t, time.Since(start))
		assert.Len(t, rec.Records(), 3)
		assert.NoError(t, resultOf(r, ran))
		for _, span := range []*profile.Span{running, open, spanOf(r, p, s, 0)} {
			span.End()
			assert.ErrorIs(t, resultOf(r, span), driver.ErrClosed)
		}
	})
}

func TestFailReachesEverySpanWithNoResultAndNoLaterOne(t *testing.T) {
	r := fixture.Sim(t)
	p, rec := r.Profiler()
	s, idle := r.Stream(), r.Stream()
	finished := spanOf(r, p, s, 0)
	require.NoError(t, resultOf(r, finished))
	spans := []*profile.Span{spanOf(r, p, s, time.Hour), p.Start(t.Context(), s, "open"), p.StartHost(t.Context(), "host")}
	p.Fail(nil)
	p.Fail(assert.AnError)
	for _, span := range spans {
		assert.Equal(t, assert.AnError, resultOf(r, span))
		span.End()
	}
	assert.NoError(t, errors.Join(resultOf(r, finished), resultOf(r, spanOf(r, p, idle, 0)), p.Flush(r.Soon())))
	assert.Len(t, rec.Records(), 5)
}

func TestAFaultSparesTheSpansOfOtherGPUs(t *testing.T) {
	r, other := fixture.Sim(t), fixture.Sim(t)
	p, _ := r.Profiler()
	s := r.Stream()
	open, elsewhere := p.Start(t.Context(), s, "open"), p.Start(t.Context(), other.Stream(), "elsewhere")
	ended := spanOf(r, p, s, time.Hour)
	r.Sim.Fault(700)
	assert.ErrorIs(t, resultOf(r, open), driver.ErrDeviceFault)
	assert.ErrorIs(t, resultOf(r, ended), driver.ErrDeviceFault)
	elsewhere.End()
	assert.NoError(t, resultOf(r, elsewhere))
}

func TestLimitsDropSpansAndCountThem(t *testing.T) {
	var calls fixture.Calls
	r := fixture.Sim(t, calls.Count)
	s := r.Stream()

	never, _ := r.Profiler(profile.Sample(0))
	before := calls.Of("")
	assert.ErrorIs(t, resultOf(r, never.Start(t.Context(), s, "k")), profile.ErrDropped)
	assert.Equal(t, before, calls.Of(""))

	sampled, _ := r.Profiler(profile.Sample(0.25))
	for range 4000 {
		sampled.StartHost(t.Context(), "k").End()
	}
	assert.InDelta(t, 3000, sampled.Losses().Unsampled, 250) // nine standard deviations

	p, rec := r.Profiler(profile.MaxInFlight(2), profile.MaxNames(2))
	a, b := p.Start(t.Context(), s, "a"), p.StartHost(t.Context(), "b")
	assert.ErrorIs(t, resultOf(r, p.Start(t.Context(), s, "c")), profile.ErrDropped)
	b.End()
	p.StartHost(t.Context(), "d").End()
	p.StartHost(t.Context(), "b").End()
	a.End()
	require.NoError(t, p.Flush(r.Soon()))
	var names []string
	for _, record := range rec.Records() {
		names = append(names, record.Name)
	}
	assert.Equal(t, []string{"b", "d", "b", "a"}, names)
	assert.Equal(t, profile.Losses{OverLimit: 1, Renamed: 1}, p.Losses())
	assert.Contains(t, tableOf(t, rec), "too many were in flight: 1")
}

func TestSinksGetTheContextsValuesButNotItsEnd(t *testing.T) {
	type key struct{}
	var got []any
	p := profile.New(profile.To(sinkFunc(func(ctx context.Context, _ profile.Record) { got = append(got, ctx.Value(key{}), ctx.Err()) })))
	ctx, cancel := context.WithCancel(context.WithValue(t.Context(), key{}, 7))
	cancel()
	p.StartHost(ctx, "k").End()
	p.StartHost(nil, "k").End() //nolint:staticcheck // a mistake that must do no harm
	require.NoError(t, p.Close())
	assert.Equal(t, []any{7, nil, nil, nil}, got)
}

func TestABadSinkLosesItsOwnRecordsAndDelaysNothing(t *testing.T) {
	log := fixture.CaptureLog(t)
	synctest.Test(t, func(t *testing.T) {
		const backlog, spans = 16384, 16384 + 100
		r, stuck := fixture.Sim(t), make(chan struct{})
		p, rec := r.Profiler(profile.To(sinkFunc(func(context.Context, profile.Record) { <-stuck })))
		for range spans {
			p.StartHost(t.Context(), "k").End()
			synctest.Wait()
		}
		assert.EqualValues(t, spans, rec.Stats()[0].Count)
		assert.EqualValues(t, spans-backlog, p.Losses().Undelivered)
		assert.NoError(t, resultOf(r, spanOf(r, p, r.Stream(), time.Millisecond)))
		assert.ErrorContains(t, p.Close(), "a sink has not taken")
		close(stuck)

		for _, misbehave := range []func(){func() { panic("boom") }, runtime.Goexit} {
			p, rec = r.Profiler(profile.To(sinkFunc(func(context.Context, profile.Record) { misbehave() })))
			for range 3 {
				p.StartHost(t.Context(), "k").End()
			}
			require.NoError(t, p.Flush(t.Context()))
			assert.Len(t, rec.Records(), 3)
			assert.EqualValues(t, 3, rec.Losses().Undelivered)
		}
	})
	assert.Equal(t, 1, strings.Count(log.String(), "boom"))
}

func TestPrefilledSpansCreateNothing(t *testing.T) {
	var calls fixture.Calls
	r := fixture.Sim(t, calls.Count)
	s := r.Stream()
	p, _ := r.Profiler(profile.Prefill(r.Context, 10))
	r.Hold(s)
	created := calls.Of("EventCreate") + calls.Of("StreamCreate")
	for range 10 {
		spanOf(r, p, s, 0)
	}
	assert.Equal(t, created, calls.Of("EventCreate")+calls.Of("StreamCreate"))
}

func TestBadOptionsAreLoggedAndIgnored(t *testing.T) {
	log, r := fixture.CaptureLog(t), fixture.Sim(t)
	p, _ := r.Profiler(nil, profile.To(nil), profile.To((*profile.Recorder)(nil)), profile.MaxInFlight(-1), profile.MaxNames(-1),
		profile.Sample(2), profile.Sample(math.NaN()), profile.Prefill(nil, 1), profile.Prefill(r.Context, -1))
	assert.Equal(t, 8, strings.Count(log.String(), "ignoring a profiler option"))
	assert.NoError(t, resultOf(r, spanOf(r, p, r.Stream(), 0)))
}

func TestNilAndZeroProfilersDoNothing(t *testing.T) {
	r := fixture.Sim(t)
	s := r.Stream()
	for _, p := range []*profile.Profiler{nil, {}} {
		assert.Zero(t, testing.AllocsPerRun(100, func() { p.Start(context.Background(), s, "k", slog.Int("n", 1)).End() }))
		assert.ErrorIs(t, resultOf(r, p.StartHost(t.Context(), "k")), profile.ErrDropped)
		p.Fail(assert.AnError)
		assert.NoError(t, errors.Join(p.Flush(t.Context()), p.Close()))
		assert.Zero(t, p.Losses())
	}
	fixture.AssertUnusable(t, (*profile.Span)(nil))
	fixture.AssertUnusable(t, new(profile.Span))
}

func TestABorrowedContextIsCleanOnceItsSpansHaveRunThoughNobodyHasReadThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		raw, result := r.Sim.API().CtxCreate(0)
		require.Zero(t, result)
		c := fixture.Keep(r.Driver.BorrowContext(raw))(r)
		s := fixture.Keep(c.NewStream())(r)
		p, rec := r.Profiler(profile.Prefill(c, 100))
		p.Start(t.Context(), s, "k").End()
		require.NoError(t, errors.Join(s.Wait(r.Soon()), s.Close(), c.Close()))
		assert.Zero(t, r.Sim.API().CtxDestroy(raw), "and the fixture's check finds nothing left in it")
		require.NoError(t, p.Flush(r.Soon()))
		require.Len(t, rec.Records(), 1)
		assert.NoError(t, rec.Records()[0].Err)
	})
}

func TestAStreamThatIsClosedAsStartMeetsAFaultFailsOnlyThatSpan(t *testing.T) {
	var closing atomic.Pointer[driver.Stream]
	r := fixture.Sim(t, fixture.Intercept(func(entry string) driver.Result {
		if entry != "StreamIsCapturing" || closing.Load() == nil {
			return 0
		}
		assert.NoError(t, closing.Swap(nil).Close())
		return 700
	}))
	p, _ := r.Profiler(profile.InGraphs())
	s := r.Stream()
	closing.Store(s)
	assert.ErrorIs(t, resultOf(r, p.Start(t.Context(), s, "k")), driver.ErrClosed)
}
