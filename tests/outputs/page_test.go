package outputs

import (
	"bytes"
	"errors"
	"fmt"
	"image/png"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	pprof "github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/internal/testutil/texttest"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/web"
)

// A sight is what visit.js saw.
type sight struct {
	Summary                string
	Losses, Problems       []string
	InFlight               []string
	Table                  [][]string
	Tooltips, LastTooltips []string // the latter after scrolling to the last rows
	Ranges                 map[string]string
	Pixels                 struct{ Failed, FirstName, SingledOut int }
}

func visit(t *testing.T, address string) (seen sight, downloads string) {
	t.Helper()
	downloads = t.TempDir()
	seen = report[sight](t, "visit.js", address, downloads)
	assert.Empty(t, seen.Problems)
	return seen, downloads
}

func savedPage(t *testing.T, r *profile.Recorder) string {
	t.Helper()
	return saved(t, "timeline.html", func(w io.Writer) error { return web.WriteHTML(w, r) })
}

func fileURL(path string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
}

func TestServedPageWorksInChromium(t *testing.T) {
	needBrowser(t)
	r, mux := everyKind(), http.NewServeMux()
	mux.Handle("/debug/gpu", web.Handler(r))
	server := httptest.NewServer(mux)
	defer server.Close()
	seen, downloads := visit(t, server.URL+"/debug/gpu")

	t.Run("text", func(t *testing.T) {
		assert.Equal(t, "8 spans, 1 failed · 1ms from 2026-01-02 03:04:05 UTC", seen.Summary)
		assert.Empty(t, seen.InFlight)
		assert.Equal(t, []string{"older records, now only in the statistics: 1"}, seen.Losses)
		assert.Contains(t, seen.Table, []string{texttest.Shown, "1", "0", "100µs", "100µs", "100µs", "100µs", "100µs"})
		assert.Contains(t, seen.Table, []string{"download", "0", "1", "-", "-", "-", "-", "-"})
	})
	t.Run("picture", func(t *testing.T) {
		assert.InDelta(t, 980*23, seen.Pixels.FirstName, 3000, "the request fills its lane")
		assert.Zero(t, seen.Pixels.SingledOut, "it fades when another name is pointed at")
		assert.Greater(t, seen.Pixels.Failed, 80)
	})
	t.Run("hover", func(t *testing.T) {
		require.Len(t, seen.Tooltips, 5)
		assert.Equal(t, []string{
			"request|duration|999µs|start|1µs|on|Host, spans",
			"step|duration|600µs|start|101µs ± 2µs|waited|20µs|on|GPU 0, compute",
			"matmul|duration|200µs|start|400µs ± 2µs|waited|20µs|on|GPU 0, compute|batch|8",
			"download (failed)|error|" + texttest.Shown + "|queued|500µs|on|GPU 0, copy",
		}, seen.Tooltips[:4])
		assert.True(t, strings.HasPrefix(seen.Tooltips[4], texttest.Shown+"|duration|100µs|"), seen.Tooltips[4])
		for key, value := range texttest.ShownAttrs() {
			assert.Contains(t, seen.Tooltips[4], "|"+key+"|"+value)
		}
	})
	t.Run("zoom and pan", func(t *testing.T) {
		assert.Equal(t, map[string]string{
			"load": "0 to 1ms", "wheel": "372.5µs to 627.5µs", "drag": "436.3µs to 691.3µs", "double-click": "0 to 1ms",
			"button": "245µs to 755µs", "key": "0 to 1ms", "address": "100µs to 300µs",
		}, seen.Ranges)
	})
	t.Run("downloads", func(t *testing.T) {
		read := func(name string) []byte {
			content, err := os.ReadFile(filepath.Join(downloads, name))
			require.NoError(t, err)
			return content
		}
		for name, write := range map[string]func(io.Writer) error{"trace.json": r.WriteTrace, "table.txt": r.WriteTable} {
			var want strings.Builder
			require.NoError(t, write(&want))
			assert.Equal(t, want.String(), string(read(name)))
		}
		p, err := pprof.ParseData(read("gpu.pprof"))
		require.NoError(t, err)
		assert.Len(t, p.Sample, 8)
	})
	t.Run("downloaded page needs no server", func(t *testing.T) {
		server.Close()
		again, _ := visit(t, fileURL(filepath.Join(downloads, "timeline.html")))
		assert.Equal(t, seen, again)
	})
}

func TestPageAndReadersShowWhatIsInFlight(t *testing.T) {
	needBrowser(t)
	var page, trace bytes.Buffer
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		p, rec := r.Profiler()
		s := r.Stream(driver.Name("compute"))
		defer p.StartHost(t.Context(), "request").End()
		warm := p.StartHost(t.Context(), "warm-up")
		time.Sleep(time.Second)
		warm.End()
		defer r.Hold(s).Open()
		p.Start(t.Context(), s, texttest.Awkward).End()
		time.Sleep(time.Second)
		hung := r.Stream(driver.Name("hung"))
		defer p.Start(t.Context(), hung, "batch", slog.Int("size", 64)).End()
		time.Sleep(4 * time.Second)
		require.NoError(t, errors.Join(web.WriteHTML(&page, rec), rec.WriteTrace(&trace)))
	})
	save := func(name string, b *bytes.Buffer) string {
		return saved(t, name, func(w io.Writer) error {
			_, err := b.WriteTo(w)
			return err
		})
	}

	seen, _ := visit(t, fileURL(save("timeline.html", &page)))
	assert.Contains(t, seen.Summary, "4 spans, 3 in flight · 6s")
	assert.Equal(t, []string{
		"batch (running) for 4s · age 4s · GPU 0, hung · size=64 · End has not been called",
		"request (running) for 6s · age 6s · Host, spans",
		texttest.Shown + " (queued) age 5s · GPU 0, compute",
	}, seen.InFlight)
	assert.Contains(t, strings.Join(seen.Tooltips, "\n"), "batch (running)|state|running|so far|4s|")

	tracks := report[reading](t, "read-devtools.js", save("trace.json", &trace)).Tracks
	assert.Equal(t, []string{"batch (running) 4000000", texttest.Shown + " (queued) 0"}, append(tracks["GPU 0/hung"], tracks["GPU 0/compute"]...))
}

func TestEmptyPageSaysSo(t *testing.T) {
	needBrowser(t)
	seen, _ := visit(t, fileURL(savedPage(t, profile.NewRecorder(10))))
	assert.Equal(t, "No spans to show.", seen.Summary)
	assert.Empty(t, seen.Table)
	assert.Empty(t, seen.Ranges)
}

func TestPageShowsAHundredThousandSpansOnManyStreams(t *testing.T) {
	needBrowser(t)
	const streams = 50
	records := make([]profile.Record, 100_000)
	for i := range records {
		start := 20*µs + time.Duration(i/streams)*100*µs
		records[i] = span(fmt.Sprintf("s%02d", i%streams), "kernel", start, start+90*µs)
	}
	seen, _ := visit(t, fileURL(savedPage(t, recorderOf(len(records), records...))))

	assert.Equal(t, "100,000 spans · 200ms from 2026-01-02 03:04:05 UTC", seen.Summary)
	require.NotEmpty(t, seen.LastTooltips)
	assert.Regexp(t, `^kernel\|duration\|90µs\|start\|(99\.9|100)[.\d]*ms .*GPU 0, s49$`, seen.LastTooltips[len(seen.LastTooltips)-1])
	assert.Equal(t, "100µs to 300µs", seen.Ranges["address"])
}

func TestScreenshotScriptWritesAPicture(t *testing.T) {
	needBrowser(t)
	out := filepath.Join(t.TempDir(), "timeline.png")
	run(t, "screenshot.js", "--width", "900", "--range", "300-700", "--hover", "500,200", savedPage(t, everyKind()), out)
	f, err := os.Open(out)
	require.NoError(t, err)
	defer f.Close()
	picture, err := png.DecodeConfig(f)
	require.NoError(t, err)
	assert.Equal(t, 1800, picture.Width)
}
