package otlp

import (
	"errors"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/metric/noop"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/cuevent/cuevent/internal/testutil/texttest"
	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpuotel"
)

// endless is a group that holds itself twice.
type endless struct{}

func (e endless) LogValue() slog.Value { return slog.GroupValue(slog.Any("a", e), slog.Any("b", e)) }

func TestTheSinkSpellsTextAsTheOtherOutputsDo(t *testing.T) {
	var everyByte []byte
	for b := range 256 {
		everyByte = append(everyByte, byte(b))
	}
	names := []string{"", "plain", texttest.Awkward, string(everyByte), "\ufffd\xef\xbf\U000e0001", "long"}
	long := strings.Repeat("é\n", 1<<14)
	for i, attrs := range [][]slog.Attr{
		texttest.Attrs(),
		{{}, slog.String("", "x"), slog.Group("", slog.Int("inline", 1)), slog.Group("empty"), slog.Any("nil", nil)},
		{slog.Bool("b", true), slog.Uint64("u", math.MaxInt64), slog.Float64("f", -math.MaxFloat64), slog.Duration("d", 5)},
		{slog.Time("t", time.Unix(1, 2).UTC()), slog.Any("e", errors.New("a\nb")), slog.Group("\n", slog.Any("l", []int{1}))},
		{slog.Any("endless", endless{})},
		{slog.String("string", long), slog.Any("error", errors.New(long))},
	} {
		spans := tracetest.NewSpanRecorder()
		limits := sdktrace.SpanLimits{AttributeValueLengthLimit: -1, AttributeCountLimit: -1}
		sink, err := gpuotel.NewSink(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans), sdktrace.WithRawSpanLimits(limits)), noop.NewMeterProvider())
		require.NoError(t, err)
		sink.Handle(t.Context(), profile.Record{Name: names[i], Device: -1, Attrs: attrs})

		span := spans.Ended()[0]
		assert.Equal(t, text.Name(names[i]), span.Name())
		var got []text.Field
		for _, a := range span.Attributes() {
			got = append(got, text.Field{Key: string(a.Key), Value: a.Value.AsInterface()})
		}
		panicked := func(f text.Field) bool { return f.Key == "valuer" } // its text has the caller's stack
		assert.Equal(t, slices.DeleteFunc(text.Fields(attrs), panicked), slices.DeleteFunc(got, panicked))
	}
}
