package gpuotel

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile"
)

// An openSpan is a record's OpenTelemetry span, which has been started and not ended.
type openSpan struct {
	trace.Span
	end         trace.SpanEndOption // gives the record's end time
	missing     []uint64            // the IDs of the records that it has yet to be linked to
	contentSize int                 // the bytes of its name, status and links, and of the user's attributes
}

// startSpan starts rec's span, and returns a context that holds it.
func (s *sink) startSpan(ctx context.Context, rec *profile.Record) (context.Context, openSpan) {
	links, missing := s.links.lookUp(rec.Links)
	ctx, started := s.tracer.Start(ctx, rec.Name,
		trace.WithTimestamp(rec.Start), trace.WithAttributes(ownAttributes(rec)...), trace.WithLinks(links...))
	span := openSpan{Span: started, end: trace.WithTimestamp(rec.Start.Add(rec.Duration))}
	if !span.IsRecording() {
		return ctx, span
	}
	span.missing, span.contentSize = missing, len(rec.Name)+itemSize*len(rec.Links)
	attrs := attributesOf(rec.Attrs)
	span.SetAttributes(attrs...)
	for _, a := range attrs {
		span.contentSize += itemSize + len(a.Key) + len(a.Value.AsString())
	}
	if rec.Err != nil {
		status := text.Value(rec.Err)
		span.SetStatus(codes.Error, status)
		span.contentSize += len(status)
	}
	return ctx, span
}

// ownAttributes returns those that do not come from the user.
func ownAttributes(rec *profile.Record) (attrs []attribute.KeyValue) {
	if rec.Err != nil {
		attrs = append(attrs, errorTypeKey.String(errorType(rec.Err)))
	}
	if rec.Device < 0 {
		return attrs
	}
	attrs = append(attrs, deviceKey.Int(rec.Device), streamKey.String(label(rec.Stream)))
	if rec.Err != nil {
		if rec.State == profile.StateRunning || rec.State == profile.StateQueued {
			attrs = append(attrs, stateKey.String(rec.State.String()))
		}
		return attrs
	}
	if waited, known := queueTime(rec); known {
		attrs = append(attrs, waitedKey.Int64(int64(waited)), hostDelayKey.Int64(int64(rec.HostDelay())))
	}
	return append(attrs, uncertaintyKey.Int64(int64(rec.Uncertainty)))
}
