package gpuotel_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpuotel"
)

var queued = time.Unix(1_700_000_000, 0)

func kernel() profile.Record {
	return profile.Record{
		Name: "matmul", Device: 1, Stream: "compute",
		Queued: queued, Start: queued.Add(40 * time.Microsecond), Duration: 7 * time.Microsecond, Uncertainty: 900,
		Ended: queued.Add(42 * time.Microsecond),
	}
}

// An sdk is a sink with providers that keep their output in memory.
type sdk struct {
	profile.Sink
	traces *sdktrace.TracerProvider
	meters *sdkmetric.MeterProvider
	spans  *tracetest.SpanRecorder
	reader *sdkmetric.ManualReader
}

func newSDK(t *testing.T, sampler sdktrace.Sampler) *sdk {
	s := &sdk{spans: tracetest.NewSpanRecorder(), reader: sdkmetric.NewManualReader()}
	s.traces = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(s.spans), sdktrace.WithSampler(sampler))
	s.meters = sdkmetric.NewMeterProvider(sdkmetric.WithReader(s.reader))
	var err error
	s.Sink, err = gpuotel.NewSink(s.traces, s.meters)
	require.NoError(t, err)
	return s
}

// flush does what a profiler's Flush has the sink do.
func flush(sink profile.Sink) {
	_ = profile.New(profile.To(sink)).Flush(context.Background()) // only its context can fail it
}

func (s *sdk) onlySpan(t *testing.T) sdktrace.ReadOnlySpan {
	require.Len(t, s.spans.Ended(), 1)
	return s.spans.Ended()[0]
}

// collect reads the metrics once, and returns them by name.
func (s *sdk) collect(t testing.TB) map[string]metricdata.Aggregation {
	var all metricdata.ResourceMetrics
	require.NoError(t, s.reader.Collect(t.Context(), &all))
	require.Len(t, all.ScopeMetrics, 1)
	byName := map[string]metricdata.Aggregation{}
	for _, m := range all.ScopeMetrics[0].Metrics {
		byName[m.Name] = m.Data
	}
	return byName
}

func (s *sdk) metric(t *testing.T, name string) metricdata.Aggregation {
	all := s.collect(t)
	require.Contains(t, all, name)
	return all[name]
}

func TestGPUSpanIsAChildOfTheRequestAtItsDeviceTimes(t *testing.T) {
	s, rec := newSDK(t, sdktrace.AlwaysSample()), kernel()
	rec.Attrs = []slog.Attr{slog.Bool("fused", true), slog.Group("shape", "m", 64), slog.Float64("alpha", 0.5), slog.String("type", "fp16")}
	ctx, request := s.traces.Tracer("test").Start(t.Context(), "request")
	s.Handle(ctx, rec)

	span := s.onlySpan(t)
	assert.Equal(t, request.SpanContext(), span.Parent())
	assert.Equal(t, []any{"matmul", rec.Start, rec.Start.Add(rec.Duration)}, []any{span.Name(), span.StartTime(), span.EndTime()})
	assert.Equal(t, codes.Unset, span.Status().Code)
	assert.ElementsMatch(t, []attribute.KeyValue{
		attribute.Int("cuevent.device", 1), attribute.String("cuevent.stream", "compute"),
		attribute.Int("cuevent.waited_ns", 40_000), attribute.Int("cuevent.host_delay_ns", 2900), attribute.Int("cuevent.uncertainty_ns", 900),
		attribute.Bool("fused", true), attribute.Int("shape.m", 64), attribute.Float64("alpha", 0.5), attribute.String("type", "fp16"),
	}, span.Attributes())

	point := s.metric(t, "cuevent.gpu.duration").(metricdata.Histogram[float64]).DataPoints[0]
	assert.Equal(t, attribute.NewSet(attribute.String("cuevent.span.name", "matmul"), attribute.Int("cuevent.device", 1)), point.Attributes)
	assert.Equal(t, []uint64{0, 0, 0, 1, 0}, point.BucketCounts[:5])
	require.Len(t, point.Exemplars, 1)
	id := span.SpanContext().SpanID()
	assert.Equal(t, id[:], point.Exemplars[0].SpanID)
}

func TestFailedSpanHasErrorStatusAndNoMeasurement(t *testing.T) {
	s, rec := newSDK(t, sdktrace.AlwaysSample()), kernel()
	rec.Err = errors.New("fault")
	s.Handle(t.Context(), rec)

	span := s.onlySpan(t)
	assert.Equal(t, sdktrace.Status{Code: codes.Error, Description: "fault"}, span.Status())
	assert.Equal(t, span.StartTime(), span.EndTime())
	assert.Len(t, span.Attributes(), 3)
	assert.ElementsMatch(t, []string{"cuevent.span.failures", "cuevent.span.losses"}, slices.Collect(maps.Keys(s.collect(t))))
	assert.EqualValues(t, 1, s.metric(t, "cuevent.span.failures").(metricdata.Sum[int64]).DataPoints[0].Value)
}

func TestSpansThatTheUserFailsHaveErrorStatusAndAreInNoHistogram(t *testing.T) {
	onSimulator(t, func(t *testing.T, s *sdk, p *profile.Profiler, _ *sim.GPU, stream *driver.Stream) {
		for i := range 3 {
			request, kernel := p.StartHost(t.Context(), "request"), p.Start(t.Context(), stream, "matmul")
			time.Sleep(time.Second)
			kernel.Fail(fmt.Errorf("launch %d: %w", i, driver.Result(2)))
			request.Fail(fmt.Errorf("request %d is too long", i))
		}
		require.NoError(t, p.Flush(t.Context()))

		request, kernel := s.named(t, "request"), s.named(t, "matmul")
		assert.Equal(t, sdktrace.Status{Code: codes.Error, Description: "request 0 is too long"}, request.Status())
		assert.Equal(t, []attribute.KeyValue{attribute.String("error.type", "_OTHER")}, request.Attributes())
		assert.Equal(t, time.Second, request.EndTime().Sub(request.StartTime()))
		assert.Equal(t, codes.Error, kernel.Status().Code)
		assert.Equal(t, kernel.StartTime(), kernel.EndTime(), "its time on the device is not known")
		assert.Equal(t, map[string]float64{"[request _OTHER]": 3, "[matmul CUDA_ERROR_OUT_OF_MEMORY]": 3},
			s.values(t, "cuevent.span.failures", "cuevent.span.name", "error.type"))
		assert.ElementsMatch(t, []string{"cuevent.span.failures", "cuevent.span.losses"}, slices.Collect(maps.Keys(s.collect(t))))
	})
}

func TestANamePastTheLimitIsKeptInSpansAndNotInSeries(t *testing.T) {
	s, rec := newSDK(t, sdktrace.AlwaysSample()), kernel()
	rec.OverMaxNames = true
	s.Handle(t.Context(), rec)
	assert.Equal(t, "matmul", s.onlySpan(t).Name())
	series := s.metric(t, "cuevent.gpu.duration").(metricdata.Histogram[float64]).DataPoints[0].Attributes
	assert.Contains(t, series.ToSlice(), attribute.String("cuevent.span.name", profile.OtherName))
}

func TestASpanThatAFaultStoppedSaysHowFarItHadGot(t *testing.T) {
	s, rec := newSDK(t, sdktrace.AlwaysSample()), kernel()
	rec.Err, rec.State = errors.New("fault"), profile.StateRunning
	s.Handle(t.Context(), rec)
	assert.Contains(t, s.onlySpan(t).Attributes(), attribute.String("cuevent.state", "running"))
}

func TestHostSpanIsNotGPUTime(t *testing.T) {
	s := newSDK(t, sdktrace.AlwaysSample())
	s.Handle(t.Context(), profile.Record{Name: "tokenize", Device: -1, Start: queued, Duration: time.Second})
	assert.Empty(t, s.onlySpan(t).Attributes())
	assert.NotContains(t, s.collect(t), "cuevent.gpu.busy.time")
	assert.Equal(t, 1.0, s.metric(t, "cuevent.host.duration").(metricdata.Histogram[float64]).DataPoints[0].Sum)
}

func TestUnsampledSpanIsStillMeasured(t *testing.T) {
	s := newSDK(t, sdktrace.NeverSample())
	s.Handle(t.Context(), kernel())
	assert.Empty(t, s.spans.Ended())
	assert.Equal(t, 7e-6, s.metric(t, "cuevent.gpu.duration").(metricdata.Histogram[float64]).DataPoints[0].Sum)
}

func TestRecordWithOnlyADurationKeepsIt(t *testing.T) {
	s := newSDK(t, sdktrace.AlwaysSample())
	s.Handle(t.Context(), profile.Record{Duration: time.Millisecond})
	span := s.onlySpan(t)
	assert.Equal(t, "(unnamed)", span.Name())
	assert.Equal(t, time.Millisecond, span.EndTime().Sub(span.StartTime()))
	assert.False(t, span.Parent().IsValid())
}

func TestNilProvidersAreTheGlobalOnes(t *testing.T) {
	s := newSDK(t, sdktrace.AlwaysSample())
	otel.SetTracerProvider(s.traces)
	otel.SetMeterProvider(s.meters)
	sink, err := gpuotel.NewSink(nil, nil)
	require.NoError(t, err)
	sink.Handle(t.Context(), kernel())
	s.onlySpan(t)
	s.metric(t, "cuevent.gpu.duration")
}

var errRefused = errors.New("refused")

type refusingProvider struct{ noop.MeterProvider }

func (refusingProvider) Meter(string, ...metric.MeterOption) metric.Meter { return refusingMeter{} }

type refusingMeter struct{ noop.Meter }

func (refusingMeter) Int64Counter(string, ...metric.Int64CounterOption) (metric.Int64Counter, error) {
	return nil, errRefused
}

func TestNewSinkReportsARefusedInstrument(t *testing.T) {
	sink, err := gpuotel.NewSink(nil, refusingProvider{})
	assert.Nil(t, sink)
	assert.ErrorIs(t, err, errRefused)
}

func TestBehindAnotherSinkItStillReportsLossesAndIsFlushed(t *testing.T) {
	s := newSDK(t, sdktrace.AlwaysSample())
	p := profile.New(profile.MaxInFlight(2), profile.To(struct{ profile.Sink }{s.Sink}))
	defer p.Close()
	parent := p.StartHost(t.Context(), "parent")
	defer parent.End()
	child := p.StartHost(profile.NewContext(t.Context(), parent), "held for its parent")
	p.StartHost(t.Context(), "refused").End()
	child.End()
	require.NoError(t, p.Flush(t.Context()))
	assert.True(t, s.onlySpan(t).Parent().IsValid())
	assert.Equal(t, 1.0, s.losses(t)["[over_limit]"])
}
