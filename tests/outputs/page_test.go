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
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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

// TestPage has all the cases in one, because a browser takes seconds to start.
func TestPage(t *testing.T) {
	t.Parallel()
	cases := []pageCase{
		{"shows every kind of record, served and then offline", showsEveryKind},
		{"zooms and pans", zoomsAndPans},
		{"leads to what is in flight", leadsToWhatIsInFlight},
		{"says what to do before any span", saysWhatToDo},
		{"keeps GPU rows in view beside many requests", keepsGPURowsInView},
		{"leads to outliers and gives their cause", leadsToOutliers},
		{"says how busy each GPU is", saysHowBusy},
		{"follows links both ways", followsLinks},
		{"goes between a parent and its children", goesThroughAFamily},
		{"draws a failed span with its times", drawsAFailedSpanWithItsTimes},
		{"finds the spans of other names", findsOtherNames},
		{"keeps a span chosen", keepsASpanChosen},
		{"searches", searches},
		{"draws a name that shares pixels", drawsANameThatSharesPixels},
		{"keeps the view in the address", keepsTheViewInTheAddress},
		{"keeps an address as records leave", keepsAnAddressAsRecordsLeave},
		{"explains bad addresses", explainsBadAddresses},
		{"works by keyboard", worksByKeyboard},
		{"fits a narrow window", fitsANarrowWindow},
		{"tells long names and sparse spans apart", tellsApart},
		{"explains a run on a real GPU", explainsARealRun},
		{"goes between a call and its kernels", goesBetweenACallAndItsKernels},
		{"lists the kernels of the spans within one", listsTheKernelsOfSpansWithin},
		{"puts a slow call down to its kernels or not", putsASlowCallDownToItsCause},
		{"allows for the cost of tracing kernels", allowsForTheCostOfTracing},
		{"finds kernels", findsKernels},
		{"sums kernels by span", sumsKernelsBySpan},
		{"colours kernels apart from spans", coloursKernelsApartFromSpans},
		{"does not blame the host for hidden kernels", blamesNoHostForHiddenWork},
		{"names stuck kernels and suspects", namesStuckKernelsAndSuspects},
		{"explains kernels that were traced", explainsTracedKernels},
		{"lists the suspects of a crash first", listsSuspectsFirst},
		{"lights and lists the layers of a batch", lightsTheLayersOfABatch},
		{"keeps times in sight beside long names", keepsTimesInSight},
		{"gives a lane the colour of what fills it", coloursALaneByWhatFillsIt},
		{"copies details and gives the focus back", copiesDetails},
		{"shows older spans apart from the recent ones", showsOlderSpans},
		{"shows a log of several processes", showsALog},
		{"shows 100,000 spans and as many kernels", showsAHundredThousandSpans},
	}
	// These are about what the script works out, in which browsers do not differ.
	reasoning := []pageCase{
		{"says when the states at a crash are not known", saysThatStatesAreNotKnown},
		{"explains a hang", explainsAHang},
		{"marks slow spans however many they are, and no sizes", marksSlowSpansAndNoSizes},
		{"does not mark a late host as the device", marksNoLateHostAsTheDevice},
		{"keeps layers in their lane despite clock error", keepsLayersInTheirLane},
		{"searches exactly", searchesExactly},
		{"reads an address after a restart", readsAnAddressAfterARestart},
		{"gives each GPU its rows", givesEachGPUItsRows},
		{"compares the last five minutes with the totals", comparesTheLastFiveMinutes},
		{"gives the runs of a log, and IDs as it has them", givesRunsAndIDs},
		{"judges a span by its own process, and names that only among others", judgesEachProcessByItself},
	}
	inBrowsers(t, map[string][]pageCase{"chromium": slices.Concat(reasoning, cases), "firefox": cases})
}

func TestPageHasADarkTheme(t *testing.T) {
	t.Parallel()
	inEachBrowser(t, []pageCase{{"draws in it", func(t *testing.T, b *browser) {
		b.show(everyKind())
		assert.Equal(t, "#ff6b6b", ask[string](b, "variable", "--failed"))
		assert.Greater(t, b.columns("body", "--failed"), 10)
	}}}, "dark")
}

func showsEveryKind(t *testing.T, b *browser) {
	r, mux := everyKind(), http.NewServeMux()
	mux.Handle("/debug/gpu", web.Handler(r))
	server := httptest.NewServer(mux)
	defer server.Close()
	check := func(address string) (page []byte) {
		b.do("open", address)
		assert.Equal(t, "8 spans, 1 failed · 1ms from 2026-01-02 03:04:05 UTC · 1 older span", b.text("#summary"))
		assert.Empty(t, b.text("#in-flight, #suspects, #empty, #notices li, #losses li"))
		assert.Equal(t, "download (failed) GPU 0 · "+texttest.Shown, b.text("#failed li"))
		table := b.text("#gpu-stats tr > *")
		assert.Contains(t, table, "|p99|Max|Queue mean|Queue p99|Host delay mean|Host delay p99|")
		assert.Contains(t, table, "|"+texttest.Shown+"|1|1|0|100µs|100µs|100µs|100µs|100µs|100µs|20µs|20µs|0s|0s|")
		assert.Contains(t, table, "|download|0|0|1|-|-|-|-|-|-|-|-|-|-")
		assert.NotContains(t, table, "request")
		assert.Equal(t, "request|1|0|999µs|999µs|999µs|999µs|999µs|999µs", b.text("#host-stats tbody tr > *"))

		assert.Greater(t, b.columns("#host-stats tbody tr", "--colour"), 700, "the request fills its lane")
		assert.Greater(t, b.columns("body", "--failed"), 10)
		tooltip := func(row string, lane int) string {
			x, y := b.point(row, lane, 0.5)
			b.do("move", x, y)
			return b.text("#tooltip :is(strong, dt, dd)")
		}
		assert.Equal(t, "request|duration|999µs|start|1µs|on|Host", tooltip("request", 0))
		assert.Equal(t, "step|duration|600µs|in the queue|20µs|start|101µs ± 2µs|on|GPU 0, compute", tooltip("compute", 0))
		assert.Equal(t, "matmul|duration|200µs|in the queue|20µs|start|400µs ± 2µs|on|GPU 0, compute|batch|8", tooltip("compute", 1))
		assert.Equal(t, "download (failed)|error|"+texttest.Shown+"|queued|500µs|on|GPU 0, copy", tooltip("copy", 1))
		awkward := tooltip(texttest.Shown, 0)
		assert.True(t, strings.HasPrefix(awkward, texttest.Shown+"|duration|100µs|"), awkward)
		for key, value := range texttest.ShownAttrs() {
			assert.Contains(t, awkward, "|"+key+"|"+value)
		}
		b.do("hover", "#gpu-stats tbody tr")
		assert.Zero(t, b.columns("#host-stats tbody tr", "--colour"), "it fades when another name is pointed at")

		for name, write := range map[string]func(io.Writer) error{"trace.json": r.WriteTrace, "table.txt": r.WriteTable} {
			var want strings.Builder
			require.NoError(t, write(&want))
			assert.Equal(t, want.String(), string(ask[[]byte](b, "download", name)))
		}
		p, err := pprof.ParseData(ask[[]byte](b, "download", "gpu.pprof"))
		require.NoError(t, err)
		assert.Len(t, p.Sample, 8)
		return ask[[]byte](b, "download", "timeline.html")
	}
	page := check(server.URL + "/debug/gpu")
	server.Close()
	check(fileURL(saved(t, "timeline.html", copyOf(page))))
}

func copyOf(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

func zoomsAndPans(t *testing.T, b *browser) {
	address := b.show(everyKind())
	x, y := b.point("GPU 0", 0, 0.5)
	b.do("move", x, y)
	b.do("wheel", -500)
	assert.InDeltaSlice(t, []float64{372.5, 627.5}, b.rangeShown(), 2)
	b.do("drag", x, y, x-100)
	assert.InDeltaSlice(t, []float64{406, 661}, b.rangeShown(), 3)
	b.do("clickAt", x, y, 2)
	assert.Equal(t, "0 to 1ms", b.text("#range"))
	b.do("click", `[aria-label="Zoom in"]`)
	assert.Equal(t, "245µs to 755µs", b.text("#range"))
	b.do("press", "-")
	assert.Equal(t, "0 to 1ms", b.text("#range"))
	b.do("edit", "#100-300")
	assert.Equal(t, "100µs to 300µs", b.text("#range"))
	b.do("open", address+"#200-400")
	assert.Equal(t, "200µs to 400µs", b.text("#range"))
	assert.Contains(t, b.text("#notices"), "counts from the first of the recent records")
}

func leadsToWhatIsInFlight(t *testing.T, b *browser) {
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

	const stall = "its stream has not moved for 5s, behind work that has no span"
	b.do("open", fileURL(saved(t, "timeline.html", copyOf(page.Bytes()))))
	assert.Contains(t, b.text("#summary"), "4 spans, 3 in flight · 6s")
	assert.Equal(t, []string{
		"batch (running) for 4s · age 4s · GPU 0, hung · size=64 · End has not been called · The host may be late, or a call in it may be waiting for the GPU.",
		texttest.Shown + " (queued) " + stall + " · age 5s · GPU 0, compute",
		"request (running) for 6s · age 6s · Host",
	}, b.texts("#in-flight li"))
	b.assertInView("#in-flight li, #slowest li, #rows .row")
	assert.Zero(t, b.columns("body", "--host"))
	b.do("click", "#in-flight .lead")
	assert.Contains(t, b.details(), "batch (running)|state|running|so far|4s|")
	b.do("click", "#in-flight li:nth-child(2) .lead")
	assert.Contains(t, b.details(), texttest.Shown+" (queued)|state|queued|stalled|"+stall+"|queued|")

	tracks := report[reading](t, "read-devtools.js", saved(t, "trace.json", copyOf(trace.Bytes()))).Tracks
	assert.Equal(t, []string{"batch (running) 4000000", texttest.Shown + " (queued) 0"}, append(tracks["GPU 0/hung"], tracks["GPU 0/compute"]...))
}

func saysWhatToDo(t *testing.T, b *browser) {
	r := profile.NewRecorder(10)
	b.serve(r)
	assert.Contains(t, b.text("#empty"), "profile.New(profile.To(rec))")
	assert.Empty(t, b.text("main, table"))

	r.Handle(t.Context(), span("compute", "matmul", 0, ms))
	b.do("refresh")
	assert.Empty(t, b.text("#empty"))
	assert.Contains(t, b.text("#summary"), "1 span ·")
}

func worksByKeyboard(t *testing.T, b *browser) {
	b.show(service())
	tabTo := func(selector, press string) {
		t.Helper()
		for range 40 {
			if b.do(press, "Tab"); len(b.texts(selector+":focus")) > 0 {
				return
			}
		}
		require.Fail(t, "Tab does not reach "+selector)
	}
	tabTo("#slowest li:nth-child(2) .lead", "press")
	b.do("press", "Enter")
	assert.Contains(t, b.details(), "|batch|100")
	tabTo("canvas", "pressWithShift")
	for _, step := range [][2]string{{"ArrowDown", "upload|"}, {"ArrowUp", "|batch|99"}, {"p", "|batch|98"}, {"n", "|batch|99"}} {
		b.do("press", step[0])
		assert.Contains(t, b.details(), step[1], step[0])
	}
	tabTo(".linked-from .lead", "press")
	b.do("press", "Enter")
	assert.Contains(t, b.details(), "|request|792")
	b.do("press", "Escape")
	assert.Empty(t, b.details())
	tabTo("#gpu-stats button", "press")
	b.do("press", "Enter")
	assert.Equal(t, "300 spans of batch, longest first", b.text("#slowest h2"))
}

func fitsANarrowWindow(t *testing.T, b *browser) {
	b.do("resize", 480, 800)
	b.show(everyKind())
	b.do("click", "#slowest .lead")
	for _, box := range b.boxes("td, tbody th, #details dd, canvas, #search, nav button") {
		assert.True(t, box.Left >= 0 && box.Right <= 480 && box.Width > 0, "%+v", box)
	}
	heights := b.boxes("#gpu-stats button")
	for i, name := range b.texts("#gpu-stats button") {
		assert.Equal(t, name == texttest.Shown, heights[i].Height > 25, "whether %s takes more than a line", name)
	}
}

func tellsApart(t *testing.T, b *browser) {
	var records []profile.Record
	for i := range time.Duration(3) {
		stream := fmt.Sprintf("inference-worker-pool/model-resnet50/replica-%d/compute-stream-high-priority", i)
		records = append(records, span(stream, "tick", i*3*time.Second, i*3*time.Second+10*µs))
	}
	b.show(recorderOf(3, records...))
	labels := b.texts("#rows .row")
	require.Len(t, labels, 3)
	for i, label := range labels {
		assert.Contains(t, label, fmt.Sprintf("replica-%d", i))
		assert.Less(t, len([]rune(label)), 32)
	}
	assert.GreaterOrEqual(t, b.columns("tbody tr", "--colour"), 3*3, "each is wider than a line of the grid")
}

// largePage takes seconds to make, so the browsers share it.
var largePage = sync.OnceValues(func() ([]byte, error) {
	const streams = 50
	records := make([]profile.Record, 100_000)
	for i := range records {
		start := 20*µs + time.Duration(i/streams)*100*µs
		records[i] = span(fmt.Sprintf("s%02d", i%streams), fmt.Sprint("kernel ", i/streams%3), start, start+90*µs)
		records[i].ID, records[i].Attrs = uint64(i+1), []slog.Attr{slog.Int("n", i)}
	}
	for i, rec := range records {
		start := rec.Start.Sub(epoch)
		k := kernel(rec, rec.Stream, gemm, start+5*µs, start+85*µs)
		k.ID, records[i] = uint64(len(records)+1), traced(rec, k.Duration)
		records = append(records, k)
	}
	var page bytes.Buffer
	err := web.WriteHTML(&page, recorderOf(100_000, records...))
	return page.Bytes(), err
})

func showsAHundredThousandSpans(t *testing.T, b *browser) {
	page, err := largePage()
	require.NoError(t, err)
	address, began := fileURL(saved(t, "timeline.html", copyOf(page))), time.Now()
	b.do("open", address)
	opened, frames := time.Since(began), ask[[]float64](b, "frames")
	t.Logf("opened in %v; frames while zooming: median %.0f ms, p95 %.0f ms", opened, frames[len(frames)/2], frames[len(frames)*95/100])

	assert.Equal(t, "100,000 spans, 100,000 kernels · 200ms from 2026-01-02 03:04:05 UTC", b.text("#summary"))
	b.do("press", "0")
	b.do("scrollRows")
	x, y := b.point("s49", 0, 0.5)
	b.do("clickAt", x, y, 1)
	assert.Regexp(t, `^kernel \d\|duration\|90µs\|.*\|start\|(99|100)[.\d]*ms .*GPU 0, s49\|`, b.details())

	began = time.Now()
	b.do("edit", "#q=cutlass")
	assert.Equal(t, "100,000 kernels found, longest first", b.text("#slowest h2"))
	t.Logf("searched in %v", time.Since(began))

	b.do("open", address+"#q=n%3D77777")
	began = time.Now()
	b.do("click", "#slowest .lead")
	t.Logf("chose a span in %v", time.Since(began))
	assert.Equal(t, gemm+" 100% 80µs ×1", b.text(".kernels li"))
	assert.Contains(t, b.details(), "GPU 0, s27|")
	b.assertInView(`#rows [title="s27"]`)
}

func TestScreenshotScriptWritesAPicture(t *testing.T) {
	t.Parallel()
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
