package outputs

import (
	"fmt"
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/profile"
)

// These are cases of TestPage, on the way from a symptom to a span.

const ms = time.Millisecond

// service has 300 batches of 2 ms, each with 8 requests of 32 clients. Batch 100 has
// a slow kernel, batch 200 a stalled host, and batch 250 is 20 ms late.
func service() *profile.Recorder {
	var records []profile.Record
	add := func(rec profile.Record) uint64 {
		rec.ID = uint64(len(records) + 1)
		records = append(records, rec)
		return rec.ID
	}
	var at time.Duration
	var ends []time.Duration
	for n := range 300 {
		length, delay := 2*ms, 10*µs
		switch n {
		case 100:
			length = 7 * ms
		case 200:
			length, delay = 6*ms, 4*ms
		case 250:
			at += 20 * ms
		}
		add(span("copy", "upload", at+100*µs, at+400*µs))
		batch := span("compute", "batch", at+500*µs, at+500*µs+length)
		batch.Attrs, batch.Ended = []slog.Attr{slog.Int("batch", n)}, batch.Start.Add(delay-batch.Uncertainty)
		id := add(batch)
		at += 500*µs + length
		ends = append(ends, at)
		for i := range 8 {
			began := time.Duration(i) * µs
			if n >= 4 {
				began += ends[n-4]
			}
			add(profile.Record{
				Name: "request", Device: -1, Queued: epoch.Add(began), Start: epoch.Add(began), Duration: at - began,
				Links: []uint64{id}, Attrs: []slog.Attr{slog.Int("request", 8*n+i)},
			})
		}
	}
	return recorderOf(len(records), records...)
}

func keepsGPURowsInView(t *testing.T, b *browser) {
	b.show(service())
	assert.Equal(t, "GPU 0|compute|copy|Host|request", b.text("#rows :is(.process, .row)"))
	b.assertInView("#rows .row, #usage li, #slowest li")
	assert.Less(t, b.boxes("#rows")[0].Height, 330.0, "32 requests at a time are packed")
}

func leadsToOutliers(t *testing.T, b *browser) {
	b.show(service())
	slowest := b.texts("#slowest li")
	require.Len(t, slowest, 4)
	assert.Contains(t, slowest[0], "request 30ms", "the slowest of all is first")
	assert.Equal(t, "batch 7ms slow on the device 3.5× median · batch=100", slowest[1])
	assert.Equal(t, "batch 6ms host delay ≤ 4ms 3.0× median · batch=200", slowest[2])

	x, y := b.point("compute", 0, (0.01+250.5/779)/1.02)
	b.do("clickAt", x-2, y, 1)
	assert.Contains(t, b.details(), "|batch|100", "a click near its flag finds it")
	assert.Less(t, b.columns("body", "--host"), 20)

	b.do("click", "#slowest li:nth-child(3) .lead")
	assert.Contains(t, b.details(), "batch|host delay ≤ 4ms|duration|6ms|median|2ms|host delay|up to 4ms|in the queue|20µs|")
	assert.InDeltaSlice(t, []float64{502_471, 514_511}, b.rangeShown(), 20)
	assert.InDelta(t, 255, b.columns("body", "--host"), 20, "a third of the range is marked as host delay")
}

func saysHowBusy(t *testing.T, b *browser) {
	r := service()
	b.show(r)
	u := r.Usage()[0]
	assert.Equal(t, []string{
		fmt.Sprintf("GPU 0 in spans %.0f%% of 778.9ms host delay ≤ %.0f%% of the time",
			100*u.Busy.Seconds()/u.Window.Seconds(), math.Ceil(100*u.HostDelay.Seconds()/u.Window.Seconds())),
		fmt.Sprint("longest gap ", u.Gaps[0].Duration),
	}, b.texts("#usage li"))
	b.do("click", "#usage li:last-child .lead")
	assert.InDeltaSlice(t, []float64{623_950, 664_150}, b.rangeShown(), 60)

	never := profile.New(profile.To(r), profile.Sample(0))
	never.StartHost(t.Context(), "left out").End()
	require.NoError(t, never.Close())
	b.show(r)
	assert.Contains(t, b.texts("#usage li"), "Some spans were left out, so it may have been busier, and in its gaps too.")
}

func followsLinks(t *testing.T, b *browser) {
	b.show(service())
	b.do("click", "#slowest li:nth-child(2) .lead")
	assert.Len(t, b.texts(".linked-from li"), 8)
	b.do("click", ".linked-from .lead")
	assert.Contains(t, b.details(), "|request|800")
	assert.Contains(t, b.text(".links-to li"), "batch 7ms slow on the device")
	b.do("click", ".links-to .lead")
	assert.Contains(t, b.details(), "|batch|100")
}

func goesThroughAFamily(t *testing.T, b *browser) {
	b.do("open", b.show(family())+"#q=health")
	b.do("click", "#slowest .lead")
	assert.Equal(t, "span 99, which is not among the records kept", b.text(".parent li"))
	assert.Empty(t, b.texts(".children"))

	b.do("edit", "#q=request")
	const model, parse = "#gpu-stats tbody tr", "#host-stats tbody tr:last-child"
	assert.Zero(t, b.columns(model, "--colour")+b.columns(parse, "--colour"), "the search dims them")
	b.do("click", "#slowest .lead")
	assert.Greater(t, min(b.columns(model, "--colour"), b.columns(parse, "--colour")), 50, "the request's children are lit")
	assert.Empty(t, b.texts(".parent"))
	assert.Equal(t, "parse (failed)|model", b.text(".children strong"))

	b.do("click", ".children li:last-child .lead")
	assert.Equal(t, "prefill|decode", b.text(".children strong"))
	b.do("click", ".children .lead")
	assert.Regexp(t, `^prefill\|`, b.details())
	assert.Greater(t, b.columns(model, "--colour"), 50, "its parent is lit")
	b.do("click", ".parent .lead")
	assert.Regexp(t, `^model\|`, b.details())
	assert.Equal(t, "request", b.text(".parent strong"))
}

func drawsAFailedSpanWithItsTimes(t *testing.T, b *browser) {
	b.show(family())
	assert.Contains(t, b.text("#summary"), "6 spans, 1 failed")
	assert.InDelta(t, 230, b.columns("body", "--failed"), 25, "it is outlined for its share of the range")
	x, y := b.point("parse", 0, 0.2)
	b.do("clickAt", x, y, 1)
	assert.Contains(t, b.details(), "parse (failed)|error|refused|duration|300µs|start|21µs")

	records := make([]profile.Record, 9000)
	for i := range time.Duration(len(records)) {
		records[i] = profile.Record{Name: "call", Device: -1, Start: epoch.Add(i * 10 * µs), Duration: 9 * µs}
	}
	records[4321] = failedAtItsEnd(records[4321])
	b.show(recorderOf(len(records), records...))
	assert.Greater(t, b.columns("body", "--failed"), 4, "one among thousands is seen")
}

func findsOtherNames(t *testing.T, b *browser) {
	const recorderNames = 2048
	var records []profile.Record
	for i := range time.Duration(recorderNames + 2) {
		records = append(records, span("compute", fmt.Sprint("layer ", int(i)), i*ms, i*ms+µs))
	}
	records[recorderNames].Duration = 900 * µs // which puts their row first
	over := span("copy", "over the profiler's limit", 0, 500*µs)
	over.OverMaxNames = true
	b.show(recorderOf(3000, append(records, over)...))
	b.do("click", "#gpu-stats button")
	assert.Equal(t, "3 spans of (other), longest first", b.text("#slowest h2"))
	assert.Equal(t, "layer 2048|over the profiler's limit|layer 2049", b.text("#slowest li strong"))
}

func keepsASpanChosen(t *testing.T, b *browser) {
	rec := span("compute", "matmul", 100*µs, 900*µs)
	rec.ID, rec.Links = 7, []uint64{3}
	for i := range 60 {
		rec.Attrs = append(rec.Attrs, slog.Int(fmt.Sprintf("key%02d", i), 1000+i))
	}
	b.show(recorderOf(1, rec))
	x, y := b.point("compute", 0, 0.5)
	b.do("clickAt", x, y, 1)
	b.do("move", 0, 0)
	assert.Contains(t, b.details(), "|clock|2026-01-02 03:04:05.000101 UTC|span ID|7|")
	assert.Equal(t, 60, strings.Count(b.details(), "|key"))
	assert.Equal(t, "span 3, which is not among the records kept", b.text(".links-to li"))

	const last = "#details dl:last-child dd:last-child"
	b.do("hover", last)
	value := b.boxes(last)[0]
	b.do("clickAt", value.Left+8, value.Top+8, 2)
	assert.Equal(t, "1059", strings.TrimSpace(ask[string](b, "selection")))
}

func searches(t *testing.T, b *browser) {
	b.show(service())
	for query, want := range map[string]string{
		"UPLO": "300 spans found, longest first", "request=80": "1 span found", "batch batch=20": "1 span found", "<b>n-0+": "0 spans found",
	} {
		b.do("press", "/")
		b.do("type", query)
		assert.Equal(t, want, b.text("#slowest h2"), query)
		b.do("press", "Escape")
		assert.Equal(t, "Slowest of each name", b.text("#slowest h2"))
		b.do("click", "h1")
	}
	b.do("press", "/")
	b.do("type", "request=1234")
	b.do("press", "Enter")
	assert.Contains(t, b.details(), "|request|1234")
	b.do("click", "#clear")
	assert.Equal(t, "Slowest of each name", b.text("#slowest h2"))
}

func drawsANameThatSharesPixels(t *testing.T, b *browser) {
	var records []profile.Record
	for i := range time.Duration(9000) {
		name := "common"
		if i%30 == 17 {
			name = "rare"
		}
		records = append(records, span("compute", name, i*10*µs, i*10*µs+9*µs))
	}
	b.show(recorderOf(len(records), records...))
	const rare = "tbody tr:last-child"
	b.do("click", rare+" button")
	b.do("move", 0, 0)
	assert.Equal(t, "rare", b.text(`[aria-pressed="true"]`))
	assert.GreaterOrEqual(t, b.columns(rare, "--colour"), 300)
	assert.Less(t, b.columns(rare, "--colour"), 450, "and the gaps between them stay")
	assert.Zero(t, b.columns("tbody tr", "--colour"))
}
