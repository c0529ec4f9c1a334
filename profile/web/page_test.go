package web_test

import (
	"html"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/texttest"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/web"
)

// What the page does in a browser is tested in tests/outputs.

func TestPageKeepsAwkwardInputAsText(t *testing.T) {
	page := pageOf(t, recorderWith(texttest.Awkward, texttest.Attrs()...))
	assert.True(t, utf8.ValidString(page))
	assert.Equal(t, 1, strings.Count(page, "</script>"))

	row := regexp.MustCompile(`>([^<]*)</button></th><td>1</td><td>0</td><td class="total">1ms</td>`).FindStringSubmatch(page)
	require.NotNil(t, row)
	assert.Equal(t, texttest.Shown, html.UnescapeString(row[1]))
}

func TestWriteHTMLReportsBadInput(t *testing.T) {
	r := profile.NewRecorder(1)
	assert.EqualError(t, web.WriteHTML(io.Discard, nil), "web: write page: nil recorder")
	assert.EqualError(t, web.WriteHTML(nil, r), "web: write page: nil writer")
	assert.ErrorIs(t, web.WriteHTML(texttest.FullDisk{}, r), texttest.ErrFull)
}

func BenchmarkPageOf100kSpansAndKernels(b *testing.B) {
	r, now := profile.NewRecorder(100_000), time.Now()
	for i := range time.Duration(100_000) {
		start := now.Add(i * 100_003)
		span := profile.Record{Name: "step", ID: uint64(2*i + 1), Stream: "compute", Queued: start.Add(-i), Start: start, Duration: 90_000 + i%977}
		kernel := span
		kernel.Kind, kernel.Name, kernel.ID, kernel.Parent, kernel.ParentName = profile.KindKernel, "gemm", span.ID+1, span.ID, span.Name
		r.Handle(b.Context(), kernel)
		r.Handle(b.Context(), span)
	}
	var page strings.Builder
	b.ReportAllocs()
	for b.Loop() {
		page.Reset()
		require.NoError(b, web.WriteHTML(&page, r))
	}
	b.ReportMetric(float64(page.Len())/1e6, "MB/page")
}
