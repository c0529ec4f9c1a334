package profile_test

import (
	"context"
	"errors"
	"io"
	"maps"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

type observerFuncs struct {
	sinkFunc
	observe func(*profile.Profiler) func()
}

func (o *observerFuncs) Observe(p *profile.Profiler) func() { return o.observe(p) }

// observerOf returns an Observer that calls handle with each record's name, and has flushed.
func observerOf(handle func(name string), flushed func()) profile.Observer {
	return &observerFuncs{
		func(_ context.Context, rec profile.Record) { handle(rec.Name) },
		func(*profile.Profiler) func() { return flushed },
	}
}

func TestAnObserverIsGivenEachProfilerReadyForUse(t *testing.T) {
	var observed []*profile.Profiler
	observer := &observerFuncs{func(context.Context, profile.Record) {}, func(p *profile.Profiler) func() {
		observed = append(observed, p)
		p.StartHost(t.Context(), "k").End()
		return nil
	}}
	rec := profile.NewRecorder(9)
	first, second := profile.New(profile.To(observer), profile.To(rec)), profile.New(profile.To(observer))
	require.NoError(t, errors.Join(first.Close(), second.Close()))
	require.Len(t, observed, 2)
	assert.Same(t, first, observed[0])
	assert.Same(t, second, observed[1])
	assert.Len(t, rec.Records(), 1)
	assert.Zero(t, rec.Losses())
}

func TestAnObserverHearsOfEachFlushAndCloseAfterTheRecordsSoFar(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		var calls []string
		note := func(call string) {
			time.Sleep(time.Millisecond)
			calls = append(calls, call)
		}
		p := profile.New(profile.To(observerOf(note, func() { note("flushed") })))
		spanOf(r, p, r.Stream(), time.Second)
		require.NoError(t, errors.Join(p.Flush(r.Soon()), p.Flush(r.Soon())))
		assert.Equal(t, []string{"k", "flushed", "flushed"}, calls)
		open := p.StartHost(t.Context(), "open")
		defer open.End()
		require.NoError(t, p.Close())
		assert.Equal(t, []string{"open", "flushed"}, calls[3:])
	})
}

func TestAFlushWaitsForRoomInAnObserversQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var handled int
		var handledAtFlush []int
		r, stuck := fixture.Sim(t), make(chan struct{})
		p, _ := r.Profiler(profile.To(observerOf(func(string) { <-stuck; handled++ }, func() { handledAtFlush = append(handledAtFlush, handled) })))
		sent := 0
		for ; p.Losses().Undelivered == 0; sent++ {
			p.StartHost(t.Context(), "k").End()
		}
		assert.Equal(t, context.DeadlineExceeded, p.Flush(r.After(time.Second)))
		flushed := fixture.Go(func() error { return p.Flush(t.Context()) })
		synctest.Wait()
		close(stuck)
		require.NoError(t, flushed())
		assert.Equal(t, []int{sent - 1}, handledAtFlush)
		assert.Equal(t, profile.Losses{Undelivered: 1}, p.Losses())
	})
}

func TestAnObserverThatPanicsAtAFlushLosesNoRecord(t *testing.T) {
	log, handled := fixture.CaptureLog(t), 0
	p := profile.New(profile.To(observerOf(func(string) { handled++ }, func() { panic("boom") })))
	for range 2 {
		p.StartHost(t.Context(), "k").End()
		require.NoError(t, p.Flush(t.Context()))
	}
	require.NoError(t, p.Close())
	assert.Equal(t, 2, handled)
	assert.Zero(t, p.Losses())
	assert.Equal(t, 1, strings.Count(log.String(), "boom"))
}

func TestASinkThatEmbedsARecorderHasItsLossesAndSpansInFlight(t *testing.T) {
	sink := struct{ *profile.Recorder }{profile.NewRecorder(9)}
	p := profile.New(profile.To(sink), profile.MaxInFlight(1))
	defer p.Close()
	defer p.StartHost(t.Context(), "open").End()
	p.StartHost(t.Context(), "refused")
	assert.Equal(t, profile.Losses{OverLimit: 1}, sink.Losses())
	var table strings.Builder
	require.NoError(t, sink.WriteTable(&table))
	assert.Contains(t, table.String(), "in flight: 1")
}

func TestARecorderKeepsTheLossesOfProfilersThatAreGone(t *testing.T) {
	rec := profile.NewRecorder(9)
	for range 3 {
		profile.New(profile.To(rec), profile.To(rec), profile.Sample(0)).StartHost(t.Context(), "k")
		runtime.GC()
	}
	assert.Equal(t, profile.Losses{Unsampled: 3}, rec.Losses())
}

func TestARecorderBehindAnySinkFindsItsProfilerWithItsFirstRecord(t *testing.T) {
	rec := profile.NewRecorder(1)
	p := profile.New(profile.MaxInFlight(1), profile.To(sinkFunc(rec.Handle)))
	defer p.Close()
	p.StartHost(t.Context(), "first").End()
	require.NoError(t, p.Flush(t.Context()))
	defer p.StartHost(t.Context(), "stuck").End()
	p.StartHost(t.Context(), "refused").End()
	assert.Equal(t, profile.Losses{OverLimit: 1}, rec.Losses())
	assert.Contains(t, tableOf(t, rec), "stuck on the host")
}

func TestSinksMayAppendToTheSlicesOfARecord(t *testing.T) {
	r := fixture.Sim(t)
	p, _ := r.Profiler()
	span := p.StartHost(t.Context(), "k")
	for _, a := range numberedAttrs(5) {
		span.SetAttrs(a)
		other := p.StartHost(t.Context(), "other")
		span.Link(other)
		other.End()
	}
	got := endedRecord(r, span)
	assert.Equal(t, []int{5, 5}, []int{cap(got.Attrs), cap(got.Links)})
}

func TestASinkFindsItsSourceInItsContext(t *testing.T) {
	var p *profile.Profiler
	var heard []any
	p = profile.New(profile.To(sinkFunc(func(ctx context.Context, _ profile.Record) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		source := profile.SourceOf(ctx)
		source.CountUndelivered()
		source.OnFlush(func(context.Context, time.Time) error { heard = append(heard, "flushed"); return nil })
		heard = append(heard, source.Profiler() == p, source.InGraph())
	})))
	defer p.Close()
	p.StartHost(t.Context(), "k").End()
	require.NoError(t, p.Flush(t.Context()))
	assert.Equal(t, []any{true, false, "flushed"}, heard)
	assert.Equal(t, profile.Losses{Undelivered: 1}, p.Losses())

	for _, none := range []profile.Source{profile.SourceOf(t.Context()), (*profile.Profiler)(nil).Source(), profile.New().Source()} {
		none.CountUndelivered()
		none.OnFlush(func(context.Context, time.Time) error { return nil })
		assert.Nil(t, none.Profiler())
		assert.Empty(t, maps.Collect(none.InFlight()))
		assert.NoError(t, none.AwaitFinished(t.Context()))
	}
}

func TestWhatWaitsInOnFlushHasItsContextAndHoldsUpNoRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var handled atomic.Int32
		p, start := profile.New(profile.To(sinkFunc(func(context.Context, profile.Record) { handled.Add(1) }))), time.Now()
		p.Source().OnFlush(func(ctx context.Context, began time.Time) error {
			assert.Equal(t, start, began)
			p.StartHost(ctx, "k").End()
			<-ctx.Done()
			return io.ErrShortWrite
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.Equal(t, io.ErrShortWrite, p.Flush(ctx))
		assert.EqualValues(t, 1, handled.Load())
		start = time.Now()
		assert.ErrorIs(t, p.Close(), io.ErrShortWrite)
	})
}

func TestASourceHasEachSpanInFlightOrElseAwaitsItsRecord(t *testing.T) {
	type key struct{}
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		inGraph := map[string]bool{}
		p, _ := r.Profiler(profile.InGraphs(), profile.To(sinkFunc(func(ctx context.Context, rec profile.Record) {
			time.Sleep(time.Millisecond)
			inGraph[rec.Name] = profile.SourceOf(ctx).InGraph()
		})))
		s, ctx := r.Stream(), context.WithValue(t.Context(), key{}, "mine")
		g, err := s.Capture(func() error { spanOf(r, p, s, time.Hour); return nil })
		require.NoError(t, err)
		defer g.Close()
		p.Start(ctx, s, "finished").End()
		_, err = p.Launch(ctx, s, g, "launch")
		require.NoError(t, err)
		time.Sleep(time.Minute)
		p.StartHost(ctx, "host").End()

		values := map[string]any{}
		for ctx, rec := range p.Source().InFlight() {
			values[rec.Name] = ctx.Value(key{})
		}
		assert.Equal(t, map[string]any{"launch": "mine", "k": "mine"}, values)
		require.NoError(t, p.Source().AwaitFinished(r.After(time.Second)))
		assert.Equal(t, map[string]bool{"finished": false, "host": false}, inGraph)
		require.NoError(t, p.Flush(t.Context()))
		assert.Equal(t, map[string]bool{"finished": false, "host": false, "launch": false, "k": true}, inGraph)
	})
}
