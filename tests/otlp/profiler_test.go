package otlp

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/profile"
)

func TestProfilerSpansReachTheCollectorAfterTheirRequestEnds(t *testing.T) {
	p, gpu := newPipeline(t), sim.New()
	device, err := gpu.Driver().Primary(0)
	require.NoError(t, err)
	stream, err := device.NewStream()
	require.NoError(t, err)
	profiler := profile.New(profile.To(p.sink))

	ctx, cancel := context.WithCancel(t.Context())
	ctx, request := p.traces.Tracer("server").Start(ctx, "request")
	abandoned := profiler.Start(ctx, stream, "abandoned")
	profiler.Fail(errors.New("out of memory"))
	abandoned.End()
	kernel := profiler.Start(ctx, stream, "matmul")
	require.NoError(t, gpu.Run(stream, 5*time.Millisecond))
	kernel.End()
	request.End()
	cancel()

	rec, err := kernel.Result(t.Context())
	require.NoError(t, err)
	require.NoError(t, errors.Join(profiler.Flush(t.Context()), profiler.Close(), stream.Close(), device.Close()))
	assert.NoError(t, gpu.Check())
	spans, metrics := p.finish(t)

	require.Len(t, spans, 3)
	matmul := spans["matmul"]
	assert.Equal(t, spans["request"].SpanID(), matmul.ParentSpanID())
	assert.EqualValues(t, rec.Start.UnixNano(), matmul.StartTimestamp())
	assert.EqualValues(t, rec.Duration, matmul.EndTimestamp()-matmul.StartTimestamp())
	assert.Equal(t, spans["request"].SpanID(), spans["abandoned"].ParentSpanID())
	assert.Equal(t, ptrace.StatusCodeError, spans["abandoned"].Status().Code())
	assert.Contains(t, spans["abandoned"].Status().Message(), "out of memory")

	points := metrics["cuevent.gpu.duration"].Histogram().DataPoints()
	require.Equal(t, 1, points.Len())
	assert.Equal(t, rec.Duration.Seconds(), points.At(0).Sum())
}
