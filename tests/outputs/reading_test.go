package outputs

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/profile"
)

// These are cases of TestPage, on finding a span and reading about it.

func lightsTheLayersOfABatch(t *testing.T, b *browser) {
	var r recording
	for i := range time.Duration(2) {
		at := i * 10 * ms
		batch := r.add(span("slot", "batch", at, at+9*ms))
		graph := span("slot", "graph", at+100*µs, at+8*ms)
		graph.Parent = batch.ID
		graph = r.add(graph)
		for branch, name := range []string{"attention", "experts"} { // side by side, so the longer does not hold the shorter
			layer := span("slot", name, at+200*µs, at+time.Duration(7-3*branch)*ms)
			layer.Parent, layer.Links, layer.Queued, layer.Branch = graph.ID, []uint64{graph.ID}, graph.Queued, branch
			r.add(layer)
		}
		r.add(span("slot", "sample", at+8100*µs, at+8900*µs)) // only its time says that it is in the batch
		request := call("request", at, at+9500*µs)
		request.Links, request.Attrs = []uint64{batch.ID}, []slog.Attr{slog.Int("id", 1234+int(i))}
		r.add(request)
	}
	b.show(r.recorder())
	b.search("id=1234")
	b.do("click", "#slowest .lead")
	const attention, sample = "#gpu-stats tbody tr:nth-child(3)", "#gpu-stats tbody tr:nth-child(5)"
	require.Equal(t, "attention|sample", b.text(attention+" button, "+sample+" button"))
	b.do("click", ".links-to .lead")
	assert.Equal(t, []string{"attention 76% 6.8ms ×1", "experts 42% 3.8ms ×1", "sample 9% 800µs ×1"}, b.texts(".within li"))
	b.do("press", "0")
	assert.InDelta(t, 270, b.columns(attention, "--colour"), 20, "its layers are lit, and those of the other batch are not")
	assert.InDelta(t, 32, b.columns(sample, "--colour"), 6)
	b.do("click", ".within .lead")
	assert.Regexp(t, `^attention\|`, b.details())
	assert.Empty(t, b.texts(".within"))
}

func searchesExactly(t *testing.T, b *browser) {
	var records []profile.Record
	for i, each := range []struct {
		id           uint64
		stream, user string
	}{{7, "slot 1", "bob"}, {17, "slot 10", "bob smith"}, {1<<53 + 1, "slot 10", "bobby"}, {1 << 53, "slot 0", "jim user=bob"}} {
		rec := span(each.stream, "batch", 0, time.Duration(i+1)*ms)
		rec.ID, rec.Attrs = each.id, []slog.Attr{slog.String("user", each.user), slog.Int("id", []int{17, 1, 7, 1}[i])}
		records = append(records, rec)
	}
	records[0].Parent = 1<<53 + 1
	b.show(recorderOf(4, records...))
	for query, want := range map[string]string{
		"span=7": "1ms", "id=7": "3ms", "9007199254740993": "3ms", "span=9007199254740992": "4ms",
		"user=bob": "1ms", "USER=Bob Smith": "", `user="bob smith"`: "2ms", `user=“bob smith”`: "2ms", `user="bob smith`: "2ms", `"b sm"`: "2ms", "bob": "4ms 3ms 2ms 1ms",
		"slot 1": "1ms", "stream=slot 10": "3ms 2ms", `stream="slot 10" id=1`: "2ms", "gpu=1": "", "name=batc": "", "constructor=x": "",
	} {
		b.search(query)
		var lengths []string
		for _, line := range b.texts("#slowest .lead") {
			lengths = append(lengths, strings.Fields(line)[1])
		}
		assert.Equal(t, want, strings.Join(lengths, " "), query)
		assert.Equal(t, want == "", strings.Contains(b.text("#slowest li"), "span=ID"), "help is given when nothing is found: %s", query)
	}
	b.search("span=7")
	b.do("click", "#slowest .lead")
	assert.Contains(t, b.details(), "|span ID|7|id|17|")
	b.do("click", ".parent .lead")
	b.do("open", ask[string](b, "address"))
	assert.Contains(t, b.details(), "|span ID|9007199254740993|")
}

func keepsTimesInSight(t *testing.T, b *browser) {
	long := strings.Repeat("cutlass::Kernel<Tile<128>>", 38)
	var r recording
	step := r.add(traced(span("compute", long, 0, ms), 800*µs))
	r.add(kernel(step, "compute", long, 100*µs, 900*µs))
	running, suspect := kernel(step, "compute", long, ms, 3*ms), kernel(step, "other", long, 0, 0)
	running.State, suspect.Err = profile.StateRunning, driver.ErrDeviceFault
	r.add(running)
	r.add(suspect)
	b.show(r.recorder())
	b.do("click", "#slowest .lead")
	// Whatever follows a name starts on its line, with room for a time.
	for _, list := range []string{"#in-flight", "#suspects", "#slowest", ".kernels"} {
		title, lead := b.boxes(list + " strong")[0], b.boxes(list + " .lead")[0]
		assert.Less(t, title.Height, 25.0, list)
		assert.Less(t, title.Right+60, lead.Right, list)
	}
	b.assertInSight("aside", "#details dl:first-of-type dd:first-of-type")
}

func coloursALaneByWhatFillsIt(t *testing.T, b *browser) {
	// Nine brief spans come with each long one, so that most spans, the first and the last in a pixel are all of the wrong name.
	var r recording
	for i := range time.Duration(2000) {
		at := i * 100 * µs
		r.add(span("compute", "fills", at+5*µs, at+95*µs))
		for _, offset := range []time.Duration{0, 1, 2, 3, 4, 96, 97, 98, 99} {
			r.add(span("compute", "brief", at+offset*µs, at+offset*µs+500))
		}
	}
	b.show(r.recorder())
	assert.Greater(t, b.columns("tbody tr", "--colour"), 740)
	assert.LessOrEqual(t, b.columns("tbody tr:last-child", "--colour"), 1)
}

func copiesDetails(t *testing.T, b *browser) {
	for name, open := range map[string]func(*profile.Recorder){"model": b.serve, "request": func(r *profile.Recorder) { b.show(r) }} {
		open(family())
		assert.Equal(t, name == "request", ask[bool](b, "secure"), "a browser gives its clipboard only to the file")
		b.search(name)
		b.do("click", "#slowest .lead")
		b.do("press", "Tab")
		b.do("press", "Enter")
		assert.Equal(t, "Copied", b.text("#chosen :focus"))
		copied := ask[string](b, "pasted")
		assert.Regexp(t, `(?s)^`+name+`\nduration: \d+µs\n.*\nspan ID: \d\n.*\nChildren\n\w+ .*`, copied)
		assert.Contains(t, copied, ask[string](b, "address"))
	}

	b.show(family())
	const opener = "#slowest li:nth-child(2) .lead"
	for _, closing := range [][]any{{"press", "Escape"}, {"click", `#chosen [value="Escape"]`}} {
		b.do("click", opener)
		b.do("click", ".children .lead")
		b.assertInSight("aside", "#chosen > p button")
		b.do(closing...)
		assert.Empty(t, b.details())
		assert.Len(t, b.texts(opener+":focus"), 1, closing)
	}
	x, y := b.point("compute", 0, 0.5)
	b.do("clickAt", x, y, 1)
	b.do("click", `#chosen [value="Escape"]`)
	assert.Len(t, b.texts("canvas:focus"), 1)
}

func keepsLayersInTheirLane(t *testing.T, b *browser) {
	var r recording
	add := func(parent profile.Record, name string, start, end time.Duration) profile.Record {
		rec := span("compute", name, start, end)
		rec.Parent, rec.Uncertainty = parent.ID, 8*µs
		return r.add(rec)
	}
	// The batch seems to start after its graph, and the second layer both to overlap the first and to outlast the others.
	graph := add(add(profile.Record{}, "batch", 12*µs, 1012*µs), "graph", 2*µs, 1000*µs)
	add(graph, "first", 0, 400*µs)
	add(graph, "second", 390*µs, 1014*µs)
	b.show(r.recorder())
	for _, want := range []struct {
		name  string
		lane  int
		share float64
	}{{"batch", 0, 0.2}, {"graph", 1, 0.2}, {"first", 2, 0.2}, {"second", 2, 0.8}} {
		x, y := b.point("compute", want.lane, want.share)
		b.do("move", x, y)
		assert.Equal(t, want.name, b.text("#tooltip strong"))
	}
}
