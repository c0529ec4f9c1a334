package gpuotel_test

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/cuevent/cuevent/profile"
)

func TestLongTextIsCutAndStaysDistinct(t *testing.T) {
	s, long := newSDK(t, sdktrace.AlwaysSample()), strings.Repeat("é", 1<<19)
	for _, text := range []string{long + "a", long + "b"} {
		s.Handle(t.Context(), profile.Record{Name: text, Stream: text, Err: errors.New(text), Attrs: []slog.Attr{
			slog.String(text, text), slog.Group(text, slog.Any("list", []string{text})),
		}})
	}
	fits := func(text string, most int) {
		t.Helper()
		assert.LessOrEqual(t, len(text), most)
		assert.True(t, utf8.ValidString(text))
	}
	spans := s.spans.Ended()
	require.Len(t, spans, 2)
	assert.NotEqual(t, spans[0].Name(), spans[1].Name())
	fits(spans[0].Name(), 1<<10)
	fits(spans[0].Status().Description, 4<<10)
	for _, a := range spans[0].Attributes() {
		fits(string(a.Key), 16<<10)
		fits(a.Value.AsString(), 16<<10)
	}
}
