package gpuotel_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric/noop"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpuotel"
)

// A collector is an exporter that counts spans by name. It calls take for each batch, and loses the batch if that fails.
type collector struct {
	take func() error

	mu     sync.Mutex
	byName map[string]int
}

func taking(d time.Duration) func() error {
	return func() error {
		time.Sleep(d)
		return nil
	}
}

func (c *collector) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	if err := c.take(); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range spans {
		c.byName[s.Name()]++
	}
	return nil
}

func (*collector) Shutdown(context.Context) error { return nil }

// A batched is a sink that exports to a collector through the default batcher.
type batched struct {
	sdk
	collector collector
}

// newBatched gives the sink the provider that wrap returns, unless wrap is nil.
func newBatched(t testing.TB, take func() error, wrap func(*sdktrace.TracerProvider) trace.TracerProvider) *batched {
	b := &batched{sdk: sdk{reader: sdkmetric.NewManualReader()}, collector: collector{take: take, byName: map[string]int{}}}
	b.traces = sdktrace.NewTracerProvider(sdktrace.WithBatcher(&b.collector))
	var traces trace.TracerProvider = b.traces
	if wrap != nil {
		traces = wrap(b.traces)
	}
	var err error
	b.Sink, err = gpuotel.NewSink(traces, sdkmetric.NewMeterProvider(sdkmetric.WithReader(b.reader)))
	require.NoError(t, err)
	return b
}

// finish flushes the sink, shuts down the provider, and returns what the collector has.
func (b *batched) finish(t testing.TB) map[string]int {
	flush(b.Sink)
	require.NoError(t, b.traces.Shutdown(context.Background()))
	b.collector.mu.Lock()
	defer b.collector.mu.Unlock()
	return maps.Clone(b.collector.byName)
}

func (b *batched) handle(n int, rec profile.Record) {
	for range n {
		b.Handle(context.Background(), rec)
	}
}

// handledErrors counts the errors that OpenTelemetry's handler gets with this text, until the test ends.
func handledErrors(t *testing.T, text string) (count func() int) {
	var mu sync.Mutex
	var all strings.Builder
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		mu.Lock()
		defer mu.Unlock()
		fmt.Fprintln(&all, err)
	}))
	t.Cleanup(func() { otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { slog.Error(err.Error()) })) })
	return func() int {
		mu.Lock()
		defer mu.Unlock()
		return strings.Count(all.String(), text)
	}
}

// A facade hides the ForceFlush of a provider. With opaque its spans do not lead there either.
type facade struct {
	trace.TracerProvider
	opaque bool
}

func (f facade) Tracer(name string, opts ...trace.TracerOption) trace.Tracer {
	if f.opaque {
		return opaqueTracer{f.TracerProvider.Tracer(name, opts...), f}
	}
	return f.TracerProvider.Tracer(name, opts...)
}

type opaqueTracer struct {
	trace.Tracer
	provider facade
}

func (o opaqueTracer) Start(ctx context.Context, name string, opts ...trace.SpanStartOption) (context.Context, trace.Span) {
	ctx, span := o.Tracer.Start(ctx, name, opts...)
	return ctx, opaqueSpan{span, o.provider}
}

type opaqueSpan struct {
	trace.Span
	provider facade
}

func (o opaqueSpan) TracerProvider() trace.TracerProvider { return o.provider }

func TestABurstDoesNotOverflowTheDefaultBatcher(t *testing.T) {
	for name, c := range map[string]struct {
		perBatch time.Duration
		wrap     func(*sdktrace.TracerProvider) trace.TracerProvider
	}{
		"the SDK's provider": {time.Second, nil},
		"a wrapper":          {time.Second, func(p *sdktrace.TracerProvider) trace.TracerProvider { return facade{p, false} }},
		"no ForceFlush":      {5 * time.Millisecond, func(p *sdktrace.TracerProvider) trace.TracerProvider { return facade{p, true} }},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBatched(t, taking(c.perBatch), c.wrap)
				b.handle(10_000, kernel())
				assert.Equal(t, map[string]int{"matmul": 10_000}, b.finish(t))
			})
		})
	}
}

// replayRequests serves ten requests. Each has a span of the application's, a host span, and a replay of so many spans.
func replayRequests(t testing.TB, b *batched, spans int, each time.Duration) profile.Losses {
	gpu := sim.New()
	device, err := gpu.Driver().Primary(0)
	require.NoError(t, err)
	defer device.Close()
	stream, err := device.NewStream()
	require.NoError(t, err)
	defer stream.Close()
	p := profile.New(profile.To(b.Sink), profile.InGraphs())
	defer p.Close()
	g := capture(t, p, gpu, stream, spans, each)
	defer g.Close()
	for range 10 {
		ctx, server := b.traces.Tracer("app").Start(t.Context(), "server")
		request := p.StartHost(ctx, "request")
		launch, err := p.Launch(profile.NewContext(ctx, request), stream, g, "step")
		require.NoError(t, errors.Join(err, stream.Wait(ctx)))
		request.Link(launch)
		request.End()
		server.End()
	}
	require.NoError(t, p.Flush(t.Context()))
	return p.Losses()
}

// This is on the real clock. In a bubble, the batcher's wait for its own mutex would stop the exporter's time.
func TestReplaysAndTheirRequestsAllReachTheCollector(t *testing.T) {
	b := newBatched(t, taking(5*time.Millisecond), nil)
	assert.Zero(t, replayRequests(t, b, 4000, time.Microsecond))
	assert.Equal(t, map[string]int{"server": 10, "request": 10, "step": 10, "op": 40_000}, b.finish(t))
}

func TestAStoppedCollectorCostsReplaysFirstAndNoMetrics(t *testing.T) {
	const ops = 7000 // of 16 KiB, which is more than the backlog takes
	resume := make(chan struct{})
	b := newBatched(t, func() error { <-resume; return nil }, nil)
	b.handle(ops, profile.Record{Name: "op", Attrs: []slog.Attr{slog.String("text", strings.Repeat("x", 16<<10))}})
	b.handle(3000, kernel())
	b.handle(3000, child("request", 1, 0))
	for range 1000 {
		b.appSpan(t.Context(), "server", queued)
	}

	var measured uint64
	for _, point := range b.metric(t, "cuevent.gpu.duration").(metricdata.Histogram[float64]).DataPoints {
		measured += point.Count
	}
	assert.EqualValues(t, ops+3000, measured)
	lost := int(b.losses(t)["[undelivered]"])
	assert.Positive(t, lost)

	close(resume)
	assert.Equal(t, map[string]int{"op": ops - lost, "matmul": 3000, "request": 3000, "server": 1000}, b.finish(t))
}

func TestWhatTheBacklogLeavesOutIsInTheProfilersLosses(t *testing.T) {
	const requests = 10_000 // of 15 KiB
	resume := make(chan struct{})
	b := newBatched(t, func() error { <-resume; return nil }, nil)
	var handled sync.WaitGroup
	p := profile.New(profile.To(sinkFunc(func(ctx context.Context, rec profile.Record) {
		b.Handle(ctx, rec)
		handled.Done()
	})))
	defer p.Close()
	for range requests {
		handled.Add(1)
		p.StartHost(t.Context(), "request", slog.String("text", strings.Repeat("x", 15<<10))).End()
		handled.Wait()
	}
	lost := int(p.Losses().Undelivered)
	assert.Positive(t, lost)
	close(resume)
	assert.Equal(t, map[string]int{"request": requests - lost}, b.finish(t))
}

type sinkFunc func(context.Context, profile.Record)

func (f sinkFunc) Handle(ctx context.Context, rec profile.Record) { f(ctx, rec) }

func TestARequestOvertakesTheBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBatched(t, taking(time.Second), nil)
		b.handle(20_000, profile.Record{Name: "op"})
		b.handle(1, child("request", 1, 0))
		time.Sleep(3500 * time.Millisecond)
		b.collector.mu.Lock()
		assert.Equal(t, map[string]int{"op": 1511, "request": 1}, b.collector.byName)
		b.collector.mu.Unlock()
		b.finish(t)
	})
}

func TestADeadCollectorHoldsUpFlushAndCloseOnlyForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reports := handledErrors(t, "gpuotel: export spans: unreachable")
		b := newBatched(t, func() error { time.Sleep(4 * time.Second); return errors.New("unreachable") }, nil)
		b.handle(20_500, kernel())
		p, began := profile.New(profile.To(b.Sink)), time.Now()

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.ErrorIs(t, p.Flush(ctx), context.DeadlineExceeded)
		assert.Error(t, p.Close())
		assert.Equal(t, 6*time.Second, time.Since(began))
		assert.ErrorContains(t, p.Flush(t.Context()), "the collector has taken none for 30s")
		assert.Equal(t, 30*time.Second, time.Since(began))

		time.Sleep(time.Hour)
		assert.Equal(t, 20_000.0, b.losses(t)["[export_failed]"])
		assert.Equal(t, 20, reports())
		assert.Empty(t, b.finish(t))
	})
}

func TestAFlushThatTimesOutHoldsUpNoRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const requests = 30_000 // which is more than the profiler's queue takes
		b := newBatched(t, taking(time.Second), nil)
		p := profile.New(profile.To(b.Sink))
		defer p.Close()
		b.handle(5000, kernel())
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		require.ErrorIs(t, p.Flush(ctx), context.DeadlineExceeded)
		for range requests {
			p.StartHost(t.Context(), "request").End()
			synctest.Wait()
		}
		assert.Zero(t, p.Losses())
		assert.Equal(t, map[string]int{"matmul": 5000, "request": requests}, b.finish(t))
	})
}

// A modelBatcher queues and exports as the default batcher does, with 100 ms for each batch. That one waits for a mutex
// when it is busy, which would stop a bubble's clock.
type modelBatcher struct {
	queue          chan chan struct{} // nil for a span, or what a ForceFlush waits for
	batch          chan int           // its length, while nobody is using it
	taken, dropped atomic.Int64
}

func newModelBatcher() *modelBatcher {
	b := &modelBatcher{queue: make(chan chan struct{}, sdktrace.DefaultMaxQueueSize), batch: make(chan int, 1)}
	b.batch <- 0
	go func() {
		for reached := range b.queue {
			if reached != nil {
				close(reached)
			} else if n := <-b.batch + 1; n == sdktrace.DefaultMaxExportBatchSize {
				b.export(n)
			} else {
				b.batch <- n
			}
		}
	}()
	return b
}

func (b *modelBatcher) export(n int) {
	if n > 0 {
		time.Sleep(100 * time.Millisecond)
		b.taken.Add(int64(n))
	}
	b.batch <- 0
}

func (*modelBatcher) OnStart(context.Context, sdktrace.ReadWriteSpan) {}

func (b *modelBatcher) OnEnd(sdktrace.ReadOnlySpan) {
	select {
	case b.queue <- nil:
	default:
		b.dropped.Add(1)
	}
}

func (b *modelBatcher) ForceFlush(context.Context) error {
	reached := make(chan struct{})
	b.queue <- reached
	<-reached
	b.export(<-b.batch)
	return nil
}

func (b *modelBatcher) Shutdown(ctx context.Context) error {
	defer close(b.queue)
	return b.ForceFlush(ctx)
}

func TestABurstLeavesABusyApplicationItsShareOfTheBatcher(t *testing.T) {
	const burst, ticks = 10_000, 2000
	for _, perTick := range []int{25, 42, 46, 49} { // of the 51 that the collector takes
		synctest.Test(t, func(t *testing.T) {
			batcher := newModelBatcher()
			b := &batched{sdk: sdk{traces: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(batcher))}}
			var err error
			b.Sink, err = gpuotel.NewSink(b.traces, noop.NewMeterProvider())
			require.NoError(t, err)
			for tick := range ticks {
				for range perTick {
					b.appSpan(t.Context(), "server", queued)
				}
				if tick == 50 {
					b.handle(burst, kernel())
				}
				time.Sleep(10 * time.Millisecond)
			}
			b.finish(t)
			assert.Zero(t, batcher.dropped.Load(), perTick)
			assert.EqualValues(t, burst+ticks*perTick, batcher.taken.Load(), perTick)
		})
	}
}

// A touchy is a span processor that panics at the start of a span called "start", and the end of one called "end".
type touchy struct{ sdktrace.SpanProcessor }

func (touchy) OnStart(_ context.Context, s sdktrace.ReadWriteSpan) {
	if s.Name() == "start" {
		panic("touchy")
	}
}

func (touchy) OnEnd(s sdktrace.ReadOnlySpan) {
	if s.Name() == "end" {
		panic("touchy")
	}
}

func TestAProcessorsPanicCostsOnlyItsOwnSpan(t *testing.T) {
	s, reports := newSDK(t, sdktrace.AlwaysSample()), handledErrors(t, "touchy")
	s.traces.RegisterSpanProcessor(touchy{})
	for _, rec := range []profile.Record{child("start", 2, 1), child("end", 3, 1), child("below", 4, 2), child("request", 1, 0)} {
		s.Handle(t.Context(), rec)
	}
	assert.Equal(t, "request", s.parents()["below"], "the nearest ancestor that has a span")
	assert.Contains(t, s.named(t, "below").Attributes(), missingParent)
	assert.Equal(t, 2.0, s.losses(t)["[undelivered]"])
	assert.Equal(t, 2, reports())
}

// BenchmarkReplays reports what reaches a collector, through the default batcher, of ten requests and their replays. The
// simulated GPU makes 20,000 spans a second.
func BenchmarkReplays(b *testing.B) {
	for _, spans := range []int{400, 4000, 30_000} {
		for _, perBatch := range []time.Duration{time.Millisecond, 5 * time.Millisecond, 20 * time.Millisecond, 100 * time.Millisecond} {
			b.Run(fmt.Sprintf("spans=%d/batch=%v", spans, perBatch), func(b *testing.B) {
				var got map[string]int
				var counted float64
				for b.Loop() {
					sink := newBatched(b, taking(perBatch), nil)
					replayRequests(b, sink, spans, 50*time.Microsecond)
					got = sink.finish(b)
					counted = sink.losses(b)["[undelivered]"]
				}
				b.ReportMetric(float64(10*spans-got["op"]), "ops-lost")
				b.ReportMetric(counted, "counted")
				b.ReportMetric(float64(20-got["request"]-got["server"]), "requests-lost")
			})
		}
	}
}

func BenchmarkHandle(b *testing.B) {
	sink, rec := newBatched(b, taking(0), nil), kernel()
	for b.Loop() {
		rec.ID++
		sink.Handle(b.Context(), rec)
	}
	sink.finish(b)
}
