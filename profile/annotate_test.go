package profile_test

import (
	"errors"
	"log/slog"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

// endedRecord ends span and returns its record.
func endedRecord(r *fixture.Fixture, span *profile.Span) profile.Record {
	r.T.Helper()
	span.End()
	rec, err := span.Result(r.Soon())
	require.NoError(r.T, err)
	return rec
}

func TestSetAttrsReplacesByKeyAndAddsTheRest(t *testing.T) {
	r := fixture.Sim(t)
	p, _ := r.Profiler()
	unnamed := slog.Group("", slog.Int("inlined", 1))
	for _, span := range []*profile.Span{
		p.Start(t.Context(), r.Stream(), "k", slog.Int("a", 1), slog.Int("b", 1), unnamed),
		p.StartHost(t.Context(), "k", slog.Int("a", 1), slog.Int("b", 1), unnamed),
	} {
		attrs := []slog.Attr{slog.Int("c", 1), slog.String("a", "new"), unnamed, slog.Int("c", 2)}
		span.SetAttrs(attrs...)
		span.SetAttrs()
		clear(attrs)
		assert.Equal(t, []slog.Attr{slog.String("a", "new"), slog.Int("b", 1), unnamed, slog.Int("c", 2), unnamed}, endedRecord(r, span).Attrs)
	}
	assert.Zero(t, p.Losses())
}

func TestAnnotationsShowInFlightAndLeaveEarlierRecordsAlone(t *testing.T) {
	r := fixture.Sim(t)
	p, _ := r.Profiler()
	other := p.StartHost(t.Context(), "other")
	id := endedRecord(r, other).ID
	span := p.StartHost(t.Context(), "k", slog.Int("step", 1))
	defer span.End()
	before := p.InFlight()[0]
	span.SetAttrs(slog.Int("step", 2))
	span.Link(other)
	after := p.InFlight()[0]
	assert.Equal(t, []any{[]slog.Attr{slog.Int("step", 1)}, []uint64(nil)}, []any{before.Attrs, before.Links})
	assert.Equal(t, []any{[]slog.Attr{slog.Int("step", 2)}, []uint64{id}}, []any{after.Attrs, after.Links})
}

func TestAnnotationsDoNothingAfterEndOrFailure(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		p, _ := r.Profiler()
		other, failed := p.StartHost(t.Context(), "other"), p.StartHost(t.Context(), "failed")
		p.Fail(assert.AnError)
		finished, s := p.StartHost(t.Context(), "finished"), r.Stream()
		finished.End()
		passedOn := p.Start(t.Context(), s, "passed on")
		passedOn.Next("next").End()
		for _, span := range []*profile.Span{failed, finished, passedOn, spanOf(r, p, s, time.Second)} {
			span.SetAttrs(slog.String("late", strings.Repeat("x", 20<<10)))
			span.Link(other)
			rec, _ := span.Result(r.Soon())
			assert.NotZero(t, rec.ID)
			assert.Empty(t, rec.Attrs, rec.Name)
			assert.Empty(t, rec.Links, rec.Name)
		}
		assert.Zero(t, p.Losses())
	})
}

func TestSpansWithNoRecordTakeNoAnnotationsAndCannotBeLinkedTo(t *testing.T) {
	r := fixture.Sim(t)
	p, _ := r.Profiler()
	never, _ := r.Profiler(profile.Sample(0))
	span := p.StartHost(t.Context(), "k")
	for _, none := range []*profile.Span{nil, {}, never.StartHost(t.Context(), "k"), (*profile.Profiler)(nil).StartHost(t.Context(), "k")} {
		assert.Zero(t, testing.AllocsPerRun(10, func() {
			none.SetAttrs(slog.Int("n", 1))
			none.Link(span)
		}))
		span.Link(none)
		assert.ErrorIs(t, resultOf(r, none), profile.ErrDropped)
	}
	span.Link(span)
	assert.Empty(t, endedRecord(r, span).Links)
}

func TestLinkAddsEachSpanOnceAndInOneDirection(t *testing.T) {
	r := fixture.Sim(t)
	p, _ := r.Profiler()
	another, _ := r.Profiler()
	span := p.Start(t.Context(), r.Stream(), "k")
	ended, open, foreign := spanOf(r, p, r.Stream(), 0), p.StartHost(t.Context(), "open"), another.StartHost(t.Context(), "foreign")
	for _, other := range []*profile.Span{foreign, ended, open, ended, foreign} {
		span.Link(other)
	}
	next := span.Next("next")
	assert.Equal(t, []uint64{endedRecord(r, foreign).ID, endedRecord(r, ended).ID, endedRecord(r, open).ID}, endedRecord(r, span).Links)
	assert.Empty(t, endedRecord(r, open).Links)
	assert.Empty(t, endedRecord(r, next).Links)
}

func TestASpanKeepsItsFirst1024Links(t *testing.T) {
	r := fixture.Sim(t)
	p, rec := r.Profiler()
	span := p.StartHost(t.Context(), "k")
	var ids []uint64
	for i := range 1030 {
		other := p.StartHost(t.Context(), "other")
		span.Link(other)
		span.Link(other)
		if ids = append(ids, endedRecord(r, other).ID); i == 1023 {
			assert.Zero(t, p.Losses())
		}
	}
	assert.Equal(t, ids[:1024], endedRecord(r, span).Links)
	require.NoError(t, p.Flush(r.Soon()))
	assert.Equal(t, profile.Losses{Truncated: 1}, rec.Losses())
}

func TestEveryReplayGetsTheAnnotationsOfItsCapturedSpan(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		p, rec := r.Profiler(profile.InGraphs())
		s, request := r.Stream(), p.StartHost(t.Context(), "request")
		g := r.Graph(s, func() {
			span := p.Start(t.Context(), s, "layer")
			span.SetAttrs(slog.Int("n", 1))
			span.Link(request)
			request.Link(span)
			r.Work(s, time.Millisecond)
			span.End()
		})
		requested := endedRecord(r, request)
		assert.Empty(t, requested.Links, "a captured span has no record of its own")

		require.NoError(t, g.Launch(s))
		want := [][]uint64{{requested.ID}}
		for range 2 {
			launch, err := p.Launch(t.Context(), s, g, "launch")
			require.NoError(t, errors.Join(err, p.Flush(r.Soon())))
			want = append(want, []uint64{endedRecord(r, launch).ID, requested.ID})
		}
		var got [][]uint64
		for _, record := range rec.Records() {
			if record.Name == "layer" {
				got = append(got, record.Links)
				assert.Equal(t, []slog.Attr{slog.Int("n", 1)}, record.Attrs)
			}
		}
		assert.Equal(t, want, got)
	})
}

func TestASpanCanBeAnnotatedFromManyGoroutinesWhileItEnds(t *testing.T) {
	const writers = 8
	r := fixture.Sim(t)
	p, _ := r.Profiler()
	s := r.Stream()
	for range 20 {
		span := p.Start(t.Context(), s, "k")
		var early, all sync.WaitGroup
		early.Add(writers)
		for i := range writers {
			all.Go(func() {
				other := p.StartHost(t.Context(), "other")
				defer other.End()
				span.Link(other)
				span.SetAttrs(slog.Int(strconv.Itoa(i), 0))
				early.Done()
				for n := range 20 {
					span.SetAttrs(slog.Int(strconv.Itoa(i), n))
					span.Link(other)
					runtime.Gosched()
				}
			})
		}
		all.Go(func() { p.InFlight() })
		early.Wait()
		first := endedRecord(r, span)
		all.Wait()
		assert.Len(t, first.Attrs, writers)
		assert.Len(t, first.Links, writers)
		assert.Equal(t, first, endedRecord(r, span))
	}
}

func TestADroppedSpanIsFoundEvenIfSetAttrsPointsToIt(t *testing.T) {
	r := fixture.Sim(t)
	p, rec := r.Profiler()
	start := func() *request {
		req := &request{p.StartHost(t.Context(), "request")}
		req.span.SetAttrs(slog.Int("n", 1), slog.Any("request", req))
		return req
	}
	start()
	fixture.CollectUntil(t, func() bool { return len(rec.Records()) == 1 })
	assert.ErrorContains(t, rec.Records()[0].Err, "dropped without End")
	assert.Len(t, rec.Records()[0].Attrs, 2)
}

func TestASpanInAGraphKeepsRoomForTheLinkToItsLaunch(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		p, _ := r.Profiler(profile.InGraphs())
		s := r.Stream()
		var layer *profile.Span
		graph := r.Graph(s, func() {
			layer = p.Start(t.Context(), s, "layer")
			for range 1024 {
				other := p.StartHost(t.Context(), "other")
				other.End()
				layer.Link(other)
			}
			layer.End()
		})
		_, err := p.Launch(t.Context(), s, graph, "launch")
		require.NoError(t, err)
		rec, err := layer.Result(r.Soon())
		require.NoError(t, err)
		assert.Len(t, rec.Links, 1024)
		assert.EqualValues(t, 1, p.Losses().Truncated)
	})
}
