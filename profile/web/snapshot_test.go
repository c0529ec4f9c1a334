package web_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	pprof "github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/web"
)

// unpacked returns the file that a page carries in the element that begins with tag.
func unpacked(t *testing.T, page, tag string) []byte {
	t.Helper()
	found := regexp.MustCompile(regexp.QuoteMeta(tag) + `[^>]* data-gzip="([^"]*)"`).FindStringSubmatch(page)
	require.NotNil(t, found, tag)
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(html.UnescapeString(found[1]))))
	require.NoError(t, err)
	content, err := io.ReadAll(unzipped)
	require.NoError(t, err)
	return content
}

func TestPageIsOneSnapshotOfARecorderThatIsBeingFed(t *testing.T) {
	fed := 0
	feed := func(r *profile.Recorder) {
		fed++
		r.Handle(t.Context(), profile.Record{Name: "matmul", Start: time.Unix(int64(1+fed), 0), Duration: time.Millisecond})
	}
	r := recorderThatCalls(feed)
	feed(r)
	for range 20 { // the downloads are made in no fixed order
		for _, write := range []func() string{
			func() string { return pageOf(t, r) },
			func() string { return request(web.Handler(r), http.MethodGet, "/").Body.String() },
		} {
			want := fed
			page := write()
			require.Greater(t, fed, want, "records arrived meanwhile")

			assert.Contains(t, page, fmt.Sprintf("matmul</button></th><td>%d</td>", want))
			assert.Regexp(t, fmt.Sprintf(`\n +%d +0 .* matmul\n`, want), string(unpacked(t, page, `<button name="table.txt"`)))
			assert.Equal(t, want, bytes.Count(unpacked(t, page, `<button name="trace.json"`), []byte(`"name":"matmul"`)))
			p, err := pprof.ParseData(unpacked(t, page, `<button name="gpu.pprof"`))
			require.NoError(t, err)
			assert.EqualValues(t, want, p.Sample[1].Value[0])
			assert.Len(t, timelineOf(t, page).Spans.Row, 1+want)
		}
	}
}

// A timeline is a part of the JSON that the page's script reads.
type timeline struct {
	Rows  []struct{ Name string }
	Spans struct {
		Row       []int
		StartStep []float64
	}
}

func timelineOf(t *testing.T, page string) (parsed timeline) {
	t.Helper()
	require.NoError(t, json.Unmarshal(unpacked(t, page, "<main"), &parsed))
	return parsed
}

func TestHostSpansBeyondSixteenNamesShareARow(t *testing.T) {
	r := profile.NewRecorder(100)
	r.Handle(t.Context(), profile.Record{Stream: "compute", Start: time.Unix(1, 0)})
	for i := range 40 {
		r.Handle(t.Context(), profile.Record{Name: fmt.Sprint("call ", i%20), Device: -1, Start: time.Unix(int64(1+i), 0)})
	}
	got := timelineOf(t, pageOf(t, r))
	require.Len(t, got.Rows, 1+16+1)
	for i, row := range got.Spans.Row[1:] {
		want := "other names"
		if i%20 < 16 {
			want = fmt.Sprint("call ", i%20)
		}
		assert.Equal(t, want, got.Rows[row].Name)
	}
}

func TestStartsDoNotDriftInATimelineOfManyYears(t *testing.T) {
	r, first, later := profile.NewRecorder(2000), time.Unix(1, 0), time.Unix(2e9, 0)
	r.Handle(t.Context(), profile.Record{Start: first})
	for range 1000 {
		later = later.Add(100) // less than half of what a float64 can tell apart there
		r.Handle(t.Context(), profile.Record{Start: later})
	}
	var last float64
	for _, step := range timelineOf(t, pageOf(t, r)).Spans.StartStep {
		last += step
	}
	assert.InDelta(t, float64(later.Sub(first)+time.Microsecond), last, 256)
}
