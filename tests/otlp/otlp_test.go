package otlp

import (
	"errors"
	"log/slog"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/cuevent/cuevent/internal/testutil/texttest"
	"github.com/cuevent/cuevent/profile"
)

func TestCollectorReceivesSpansAtTheirDeviceTimes(t *testing.T) {
	p, queued := newPipeline(t), time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC)
	ctx, request := p.traces.Tracer("server").Start(t.Context(), "request")
	request.End()
	p.sink.Handle(ctx, profile.Record{
		Name: "matmul", Device: 1, Stream: "compute", Attrs: []slog.Attr{slog.Int("batch", 8)},
		Queued: queued, Start: queued.Add(40_000), Duration: 7001, Uncertainty: 900, Ended: queued.Add(42_000),
	})
	p.sink.Handle(ctx, profile.Record{Name: "copy", Queued: queued, Start: queued, Err: errors.New("fault")})
	spans, metrics := p.finish(t)

	require.Len(t, spans, 3)
	matmul := spans["matmul"]
	assert.Equal(t, spans["request"].TraceID(), matmul.TraceID())
	assert.Equal(t, spans["request"].SpanID(), matmul.ParentSpanID())
	assert.Equal(t, queued.Add(40_000), matmul.StartTimestamp().AsTime())
	assert.Equal(t, queued.Add(47_001), matmul.EndTimestamp().AsTime())
	assert.Equal(t, map[string]any{
		"batch": int64(8), "cuevent.device": int64(1), "cuevent.stream": "compute",
		"cuevent.waited_ns": int64(40_000), "cuevent.host_delay_ns": int64(2900), "cuevent.uncertainty_ns": int64(900),
	}, matmul.Attributes().AsRaw())
	assert.Equal(t, ptrace.StatusCodeError, spans["copy"].Status().Code())
	assert.Equal(t, "_OTHER", spans["copy"].Attributes().AsRaw()["error.type"])

	assert.ElementsMatch(t, []string{
		"cuevent.gpu.duration", "cuevent.gpu.queue.duration", "cuevent.gpu.host_delay", "cuevent.gpu.busy.time",
		"cuevent.span.failures", "cuevent.span.losses",
	}, slices.Collect(maps.Keys(metrics)))
	assert.Equal(t, "s", metrics["cuevent.gpu.duration"].Unit())
	points := metrics["cuevent.gpu.duration"].Histogram().DataPoints()
	require.Equal(t, 1, points.Len(), "the failed span is not measured")
	assert.Equal(t, map[string]any{"cuevent.span.name": "matmul", "cuevent.device": int64(1)}, points.At(0).Attributes().AsRaw())
	assert.InDelta(t, 7001e-9, points.At(0).Sum(), 1e-15)
	assert.EqualValues(t, 1, metrics["cuevent.span.failures"].Sum().DataPoints().At(0).IntValue())
}

func TestCollectorReceivesALinkToALaterSpan(t *testing.T) {
	p := newPipeline(t)
	p.sink.Handle(t.Context(), profile.Record{Name: "request", Device: -1, ID: 1, Links: []uint64{2}})
	p.sink.Handle(t.Context(), profile.Record{Name: "batch", ID: 2})
	spans, _ := p.finish(t)

	require.Len(t, spans, 2)
	links := spans["request"].Links()
	require.Equal(t, 1, links.Len())
	assert.Equal(t, spans["batch"].TraceID(), links.At(0).TraceID())
	assert.Equal(t, spans["batch"].SpanID(), links.At(0).SpanID())
}

// One string of invalid UTF-8 would make the exporter drop its whole batch.
func TestCollectorReceivesAwkwardInputAsText(t *testing.T) {
	p := newPipeline(t)
	p.sink.Handle(t.Context(), profile.Record{
		Name: texttest.Awkward, Stream: texttest.Awkward, Attrs: texttest.Attrs(), Err: errors.New(texttest.Awkward),
	})
	spans, metrics := p.finish(t)

	require.Contains(t, spans, texttest.Shown)
	span := spans[texttest.Shown]
	assert.Equal(t, texttest.Shown, span.Status().Message())
	assert.Equal(t, texttest.Shown, span.Attributes().AsRaw()["cuevent.stream"])
	assert.Subset(t, span.Attributes().AsRaw(), texttest.ShownAttrs())
	series := metrics["cuevent.span.failures"].Sum().DataPoints().At(0).Attributes().AsRaw()
	assert.Equal(t, texttest.Shown, series["cuevent.span.name"])
}
