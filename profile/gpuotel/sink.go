package gpuotel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/cuevent/cuevent/profile"
)

const scope = "github.com/cuevent/cuevent/profile/gpuotel"

const (
	nameKey        attribute.Key = "cuevent.span.name"
	deviceKey      attribute.Key = "cuevent.device"
	streamKey      attribute.Key = "cuevent.stream"
	stateKey       attribute.Key = "cuevent.state"
	waitedKey      attribute.Key = "cuevent.waited_ns"
	uncertaintyKey attribute.Key = "cuevent.uncertainty_ns"
)

type sink struct {
	tracer            trace.Tracer
	gpuTime, hostTime metric.Float64Histogram
	failures          metric.Int64Counter
}

// NewSink returns a sink that makes spans with traces and metrics with meters.
// A nil provider means the global one, even if that is set later. To do without
// either, pass OpenTelemetry's no-op provider.
//
// The sink keeps nothing and needs no closing. Several profilers may share it.
func NewSink(traces trace.TracerProvider, meters metric.MeterProvider) (profile.Sink, error) {
	if traces == nil {
		traces = otel.GetTracerProvider()
	}
	if meters == nil {
		meters = otel.GetMeterProvider()
	}
	meter := meters.Meter(scope)
	gpuTime, gpuErr := histogram(meter, "cuevent.gpu.duration", "Device time of GPU spans.")
	hostTime, hostErr := histogram(meter, "cuevent.host.duration", "Time of host spans.")
	failures, failuresErr := meter.Int64Counter("cuevent.span.failures",
		metric.WithUnit("{span}"), metric.WithDescription("Spans that ended in an error."))
	if err := errors.Join(gpuErr, hostErr, failuresErr); err != nil {
		return nil, fmt.Errorf("gpuotel: create instruments: %w", err)
	}
	return &sink{traces.Tracer(scope), gpuTime, hostTime, failures}, nil
}

// histogram has its own buckets, as the SDK's would put every kernel in one.
func histogram(meter metric.Meter, name, description string) (metric.Float64Histogram, error) {
	return meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description),
		metric.WithExplicitBucketBoundaries(
			1e-6, 2e-6, 5e-6, 1e-5, 2e-5, 5e-5, 1e-4, 2e-4, 5e-4,
			1e-3, 2e-3, 5e-3, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10))
}

func (s *sink) Handle(ctx context.Context, rec profile.Record) {
	rec.Name, rec.Duration = label(rec.Name), max(rec.Duration, 0)
	if rec.Err != nil {
		rec.Duration = 0
	}
	if rec.Start.IsZero() {
		rec.Start = time.Now().Add(-rec.Duration)
	}
	// In the span's context, an exemplar leads from a bucket to the span.
	s.measure(s.trace(ctx, &rec), &rec)
}

// trace makes rec's span and returns a context that holds it.
func (s *sink) trace(ctx context.Context, rec *profile.Record) context.Context {
	ctx, span := s.tracer.Start(ctx, rec.Name, trace.WithTimestamp(rec.Start), trace.WithAttributes(deviceAttributes(rec)...))
	defer span.End(trace.WithTimestamp(rec.Start.Add(rec.Duration)))
	if !span.IsRecording() {
		return ctx
	}
	span.SetAttributes(attributesOf(rec.Attrs)...)
	if rec.Err != nil {
		span.SetStatus(codes.Error, printable(fmt.Sprint(rec.Err)))
	}
	return ctx
}

func (s *sink) measure(ctx context.Context, rec *profile.Record) {
	series, durations := []attribute.KeyValue{nameKey.String(rec.Name)}, s.hostTime
	if rec.Device >= 0 {
		series, durations = append(series, deviceKey.Int(rec.Device)), s.gpuTime
	}
	if rec.Err != nil {
		s.failures.Add(ctx, 1, metric.WithAttributes(series...))
		return
	}
	durations.Record(ctx, rec.Duration.Seconds(), metric.WithAttributes(series...))
}

func deviceAttributes(rec *profile.Record) []attribute.KeyValue {
	if rec.Device < 0 {
		return nil
	}
	attrs := []attribute.KeyValue{deviceKey.Int(rec.Device), streamKey.String(label(rec.Stream))}
	if rec.Err != nil {
		if rec.State == profile.StateRunning || rec.State == profile.StateQueued {
			attrs = append(attrs, stateKey.String(rec.State.String()))
		}
		return attrs
	}
	if !rec.Queued.IsZero() {
		attrs = append(attrs, waitedKey.Int64(int64(max(rec.Start.Sub(rec.Queued), 0))))
	}
	return append(attrs, uncertaintyKey.Int64(int64(rec.Uncertainty)))
}

// The rest spells users' text as cuevent's other outputs do. This module cannot import
// their code, which is internal to another, so tests/otlp checks that the two agree.

// These limits also end a LogValuer that returns a group holding itself.
const maxAttributes, maxDepth = 128, 8

// printable turns control and formatting characters and invalid bytes into Go escapes.
func printable(s string) string {
	var b strings.Builder
	copied := 0
	for i, r := range s {
		if _, size := utf8.DecodeRuneInString(s[i:]); !strconv.IsGraphic(r) || r == utf8.RuneError && size == 1 {
			b.WriteString(s[copied:i] + strings.Trim(strconv.QuoteToASCII(s[i:i+size]), `"`))
			copied = i + size
		}
	}
	return b.String() + s[copied:]
}

func label(s string) string { return printable(cmp.Or(s, "(unnamed)")) }

// attributesOf resolves and flattens attrs by the rules of [slog.Handler].
func attributesOf(attrs []slog.Attr) []attribute.KeyValue {
	all := appendAttributes(nil, "", attrs, 0)
	if len(all) > maxAttributes {
		all[maxAttributes] = attribute.String("(truncated)", "too many attributes")
	}
	return all
}

func appendAttributes(all []attribute.KeyValue, prefix string, attrs []slog.Attr, depth int) []attribute.KeyValue {
	for i := 0; i < len(attrs) && len(all) <= maxAttributes; i++ {
		switch key, v := attrs[i].Key, attrs[i].Value.Resolve(); {
		case key == "" && v.Kind() == slog.KindAny && v.Any() == nil: // the zero Attr is ignored
		case v.Kind() != slog.KindGroup:
			all = append(all, scalar(attribute.Key(prefix+label(key)), v))
		case depth == maxDepth:
			all = append(all, attribute.String(prefix+label(key), "(nested too deeply)"))
		case key == "":
			all = appendAttributes(all, prefix, v.Group(), depth+1)
		default:
			all = appendAttributes(all, prefix+printable(key)+".", v.Group(), depth+1)
		}
	}
	return all
}

func scalar(key attribute.Key, v slog.Value) attribute.KeyValue {
	switch kind := v.Kind(); {
	case kind == slog.KindBool:
		return key.Bool(v.Bool())
	case kind == slog.KindInt64:
		return key.Int64(v.Int64())
	case kind == slog.KindUint64 && v.Uint64() <= math.MaxInt64:
		return key.Int64(int64(v.Uint64()))
	case kind == slog.KindFloat64 && math.Abs(v.Float64()) <= math.MaxFloat64:
		return key.Float64(v.Float64())
	case kind == slog.KindTime:
		return key.String(v.Time().Format(time.RFC3339Nano))
	}
	return key.String(printable(fmt.Sprint(v.Any())))
}
