package profile_test

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

func TestResultWaitsForEndAndOnlyTheFirstEndCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		p, rec := r.Profiler()
		s := r.Stream()
		span := p.Start(t.Context(), s, "k")
		_, err := span.Result(r.After(time.Second))
		assert.Equal(t, context.DeadlineExceeded, err)
		early := fixture.Go(func() error { return resultOf(r, span) })
		synctest.Wait()
		span.End()
		r.Work(s, time.Hour)
		span.End()
		require.NoError(t, early())
		require.NoError(t, p.Flush(t.Context()))
		require.Len(t, rec.Records(), 1)
		assert.Equal(t, time.Second, rec.Records()[0].Duration)
	})
}

func TestASpanNeedsItsStreamOnlyUntilEnd(t *testing.T) {
	r := fixture.Sim(t)
	p, _ := r.Profiler()
	s := r.Stream()
	ended, open := spanOf(r, p, s, 5*time.Millisecond), p.Start(t.Context(), s, "open")
	captured := p.Start(t.Context(), s, "captured")
	_, err := r.Capture(s, func() error { captured.End(); return nil })
	require.NoError(t, err)
	assert.ErrorIs(t, resultOf(r, captured), driver.ErrCapturing)

	require.NoError(t, s.Close())
	require.NoError(t, r.Context.Close())
	open.End()
	assert.NoError(t, resultOf(r, ended))
	for _, span := range []*profile.Span{open, p.Start(t.Context(), s, "late"), p.Start(t.Context(), nil, "nil")} {
		assert.ErrorIs(t, resultOf(r, span), driver.ErrClosed)
	}
	assert.NoError(t, r.Sim.Check(), "with the profiler still open")
}

func TestASpanThatIsNeverEndedFailsAndFreesItsPlace(t *testing.T) {
	r := fixture.Sim(t)
	p, rec := r.Profiler(profile.MaxInFlight(1))
	s := r.Stream()
	p.Start(t.Context(), s, "forgotten")
	fixture.CollectUntil(t, func() bool { return len(rec.Records()) == 1 })
	assert.ErrorContains(t, rec.Records()[0].Err, "dropped without End")
	assert.NoError(t, resultOf(r, spanOf(r, p, s, 0)))
}

func TestASpanIsPlacedWithinItsUncertaintyWhateverTheDrift(t *testing.T) {
	for _, ppm := range []float64{100, -100, 0} {
		synctest.Test(t, func(t *testing.T) {
			r := fixture.On(t, sim.New(sim.Drift(ppm)))
			p, _ := r.Profiler()
			s := r.Stream()
			check := func(queue, length, mostUncertain time.Duration) {
				truth := time.Now().Add(queue)
				r.Work(s, queue)
				rec, err := spanOf(r, p, s, length).Result(t.Context())
				require.NoError(t, err)
				assert.InDelta(t, length, rec.Duration, 1+float64(length)*101e-6)
				assert.WithinDuration(t, truth, rec.Start, rec.Uncertainty, "%v ppm, queued for %v", ppm, queue)
				assert.LessOrEqual(t, rec.Uncertainty, mostUncertain)
			}
			for range 24 {
				check(30*time.Millisecond, 5*time.Microsecond, 15*time.Microsecond)
				time.Sleep(time.Hour)
			}
			check(0, 5*time.Microsecond, 15*time.Microsecond)
			check(time.Minute, 5*time.Microsecond, 25*time.Microsecond)
			check(time.Second, time.Minute, 13*time.Millisecond)
		})
	}
}

func TestWithNoAnchorASpanKeepsItsDurationAndAdmitsItsUncertainty(t *testing.T) {
	log := fixture.CaptureLog(t)
	synctest.Test(t, func(t *testing.T) {
		var failing atomic.Bool
		r := fixture.Sim(t, fixture.Failing("StreamCreate", 2, &failing))
		p, _ := r.Profiler()
		s, truth := r.Stream(), time.Now().Add(time.Second)
		failing.Store(true)
		r.Work(s, time.Second)
		rec, err := spanOf(r, p, s, time.Millisecond).Result(t.Context())
		require.NoError(t, err)
		assert.Equal(t, time.Millisecond, rec.Duration)
		assert.WithinDuration(t, truth, rec.Start, rec.Uncertainty)
		assert.Greater(t, rec.Uncertainty, 400*time.Millisecond)
	})
	assert.Contains(t, log.String(), "cuStreamCreateWithPriority")
}

func TestStartAndEndAllocateAtMostFourTimes(t *testing.T) {
	if fixture.Race {
		t.Skip("the race detector adds allocations")
	}
	r := fixture.Sim(t, func(api *driver.API) { // the simulator's own record allocates
		api.EventRecord = func(driver.RawContext, driver.RawEvent, driver.RawStream) driver.Result { return 0 }
		api.EventElapsedTime = func(driver.RawContext, driver.RawEvent, driver.RawEvent) (float32, driver.Result) { return 0, 0 }
	})
	p, _ := r.Profiler(profile.Prefill(r.Context, 1001))
	s := r.Stream()
	assert.LessOrEqual(t, testing.AllocsPerRun(1000, func() { p.Start(t.Context(), s, "k", slog.Int("n", 1)).End() }), 4.0)
	assert.Zero(t, p.Losses())
}

type request struct{ span *profile.Span }

type requestKey struct{}

// A contextSink passes on each record, with the request in its context.
type contextSink chan sunk

type sunk struct {
	profile.Record
	request any
}

func (s contextSink) Handle(ctx context.Context, r profile.Record) {
	s <- sunk{r, ctx.Value(requestKey{})}
}

func startRequest(p *profile.Profiler) *request {
	r := new(request)
	r.span = p.StartHost(context.WithValue(context.Background(), requestKey{}, r), "request",
		slog.Int("n", 1), slog.Any("request", r), slog.Group("nested", slog.Any("request", r)))
	return r
}

func TestADroppedSpanIsFoundEvenIfItsContextAndAttributesPointToIt(t *testing.T) {
	sink := make(contextSink, 1)
	p := profile.New(profile.To(sink))
	defer p.Close()
	startRequest(p)
	fixture.CollectUntil(t, func() bool { return len(sink) > 0 })
	got := <-sink
	assert.ErrorContains(t, got.Err, "dropped without End")
	assert.Len(t, got.Attrs, 3)

	for _, finish := range []func(*request){func(r *request) { r.span.End() }, func(*request) { p.Fail(assert.AnError) }} {
		r := startRequest(p)
		runtime.GC()
		finish(r)
		got := <-sink
		assert.Same(t, r, got.request, "a span that was not dropped keeps its values")
		assert.Len(t, got.Attrs, 3)
	}
}

func TestASpanThatFailedBeforeEndCanStillBeCollected(t *testing.T) {
	p := profile.New()
	r := startRequest(p)
	require.NoError(t, p.Close())
	span := weak.Make(r.span)
	fixture.CollectUntil(t, func() bool { return span.Value() == nil })
}

func TestASpanSeesAFaultThatTheElapsedTimeHides(t *testing.T) {
	r := fixture.Sim(t, func(api *driver.API) {
		api.EventElapsedTime = func(driver.RawContext, driver.RawEvent, driver.RawEvent) (float32, driver.Result) { return 0, 600 }
	})
	span := spanOf(r, fixture.Keep(profile.New(), nil)(r), r.Stream(), time.Hour)
	r.Sim.Fault(700)
	_, err := span.Result(r.Soon())
	assert.ErrorIs(t, err, driver.ErrDeviceFault)
}

func TestAnImpossibleTimeIsAnError(t *testing.T) {
	for ms, possible := range map[float32]bool{-0.001: false, 0: true, 10: true, 20: false, float32(math.Inf(1)): false} {
		synctest.Test(t, func(t *testing.T) {
			r := fixture.Sim(t, func(api *driver.API) {
				api.EventElapsedTime = func(driver.RawContext, driver.RawEvent, driver.RawEvent) (float32, driver.Result) { return ms, 0 }
			})
			record, err := spanOf(r, fixture.Keep(profile.New(), nil)(r), r.Stream(), 10*time.Millisecond).Result(t.Context())
			if possible {
				assert.NoError(t, err, ms)
			} else {
				assert.ErrorContains(t, err, "impossible time", ms)
				assert.Zero(t, record.Duration)
			}
		})
	}
}

func TestNoTwoStreamsShareAnID(t *testing.T) {
	r := fixture.Sim(t)
	p, seen := fixture.Keep(profile.New(), nil)(r), map[uint64]bool{}
	id := func(s *driver.Stream) uint64 {
		record, err := spanOf(r, p, s, 0).Result(r.Soon())
		require.NoError(t, err)
		return record.StreamID
	}
	for range 5 { // each at the last one's address
		c := fixture.Keep(r.Driver.NewContext(0))(r)
		s := fixture.Keep(c.NewStream())(r)
		borrowed := fixture.Keep(c.BorrowStream(s.Raw()))(r)
		assert.Equal(t, id(s), id(borrowed))
		seen[id(s)], seen[id(c.DefaultStream())] = true, true
		require.NoError(t, errors.Join(borrowed.Close(), s.Close(), c.Close()))
	}
	assert.Len(t, seen, 10)
}

func TestSetNameNamesAStreamForAllItsWrappersAndLaterSpans(t *testing.T) {
	r := fixture.Sim(t)
	p, _ := r.Profiler()
	owned := r.Stream()
	borrowed := fixture.Keep(r.Context.BorrowStream(owned.Raw()))(r)
	for _, wrappers := range [][2]*driver.Stream{{borrowed, owned}, {r.Context.DefaultStream(), r.Context.DefaultStream()}} {
		named, other := wrappers[0], wrappers[1]
		earlier := spanOf(r, p, other, 0)
		named.SetName("theirs")
		unnamed := endedRecord(r, earlier).Stream
		assert.Regexp(t, "^(stream 0x|default stream)", unnamed)
		assert.Equal(t, "theirs", endedRecord(r, spanOf(r, p, other, 0)).Stream)
		assert.Contains(t, other.String(), `"theirs"`)
		named.SetName("")
		assert.Equal(t, unnamed, endedRecord(r, spanOf(r, p, other, 0)).Stream)
	}
	require.NoError(t, borrowed.Close())
	borrowed.SetName("closed")
	assert.NotContains(t, owned.String(), "closed")
}

func TestAStreamThatIsBorrowedForEachSpanTakesOneHardwareQueue(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		log := fixture.CaptureLog(t)
		p, _ := r.Profiler()
		raw, err := r.Stream().Detach()
		require.NoError(t, err)
		for range 20 {
			r.Within(func(r *fixture.Fixture) { spanOf(r, p, fixture.Keep(r.Context.BorrowStream(raw))(r), time.Second) })
		}
		require.NoError(t, p.Flush(r.Soon()))
		assert.Empty(t, log.String())
		fixture.Keep(r.Context.StreamFromRaw(raw))(r)
	})
}
