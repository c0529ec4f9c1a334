package outputs

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/restore"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpulog"
)

// These are cases of TestPage, on more than the last few seconds of one GPU.

const day = 24 * time.Hour

func showsOlderSpans(t *testing.T, b *browser) {
	for ago, words := range map[time.Duration]string{7 * day: "7d", 365 * day: "365d"} {
		var r recording
		slow := traced(span("compute", "batch", -ago, -ago+900*ms), 900*ms)
		slow.Attrs = []slog.Attr{slog.String("user", "bob")}
		slow = r.add(slow)
		layer := span("compute", "layer", -ago+10*µs, -ago+11500)
		layer.Parent = slow.ID
		r.add(layer)
		r.add(kernel(slow, "compute", "matmul", -ago+20*µs, -ago+900*ms))
		request := failedAtItsEnd(call("request", -ago, -ago+time.Second))
		request.Links = []uint64{slow.ID}
		r.add(request)
		for i := range time.Duration(200) { // the first half leave, and would raise the median if those that are kept counted
			length := 2*ms + max(99-i, 0)*10*ms
			at := (i - 100) * 4 * ms
			if i < 100 {
				at = (i - 100) * time.Minute
			}
			r.add(traced(span("compute", "batch", at+20*µs, at+20*µs+min(length, 800*ms)), 2*ms))
		}
		address := b.show(recorderOf(100, r...))
		assert.Regexp(t, `^100 spans · 398ms from 2026-01-02 03:04:05 UTC · \d+ older spans$`, b.text("#summary"))
		assert.Equal(t, "0 to 398ms", b.text("#range"))
		assert.Contains(t, b.text("#usage li"), "50% of 398ms")
		assert.Equal(t, "batch 900ms slow on the device older: "+words+" before the latest · 450.0× median · user=bob", b.texts("#slowest li")[0])
		assert.Equal(t, "request (failed) older: "+words+" before the latest · refused", b.text("#failed li"))

		assert.Equal(t, "1 span found", b.search("user=bob"))
		b.do("click", "#slowest .lead")
		assert.Contains(t, b.details(), "|older|kept as slow")
		assert.Equal(t, "matmul|layer|request (failed)", b.text("#details li strong"))
		assert.Zero(t, b.columns("body", "--busy"), "it is not known how busy the GPU was then")
		b.do("click", ".children .lead")
		b.do("open", ask[string](b, "address"))
		assert.Empty(t, b.text("#notices li"))
		assert.Regexp(t, `^layer\|duration\|1.5µs\|`, b.details())
		assert.Greater(t, b.columns("#gpu-stats tbody tr:last-child", "--colour"), 100, "a microsecond is still wide")

		b.do("open", address+"#1500-2500")
		assert.Equal(t, "1.5ms to 2.5ms|from 2026-01-02 03:04:05.001500 UTC", b.text("#range, #clock"))
		b.do("edit", "#range=-7200000000_-7100000000&spans=0")
		assert.Equal(t, "-2h to -1h58m20s", b.text("#range"))
		assert.Greater(t, ask[int](b, "changes", 60), 100, "the time between is hatched, unlike an idle one")
		b.do("edit", "#2100-3900")
		assert.Less(t, ask[int](b, "changes", 60), 30)
	}
}

func comparesTheLastFiveMinutes(t *testing.T, b *browser) {
	var r recording
	now := time.Since(epoch)
	for i := range time.Duration(1000) {
		at := now - day + i*time.Second
		r.add(span("compute", "batch", at, at+2*ms))
		r.add(span("copy", "upload", at, at+ms))
	}
	r.add(span("compute", "warm-up", now-day, now-day+ms))
	b.show(r.recorder())
	assert.Equal(t, "None of these ended in the last 5 minutes.", b.text(".recent, .stats .note"))

	for i := range time.Duration(4) {
		r.add(span("compute", "batch", now+i*20*ms, now+i*20*ms+10*ms))
		r.add(span("copy", "upload", now+i*20*ms, now+i*20*ms+ms))
	}
	b.show(r.recorder())
	assert.Equal(t, []string{"last 5 minutes", "4", "0", "40ms", "4.9× 10ms", "5.0× 10ms", "5.0× 10ms", "5.0× 10ms", "10ms"}, b.texts(".recent:nth-child(2) > *")[:9])
	assert.Len(t, b.texts(".recent .slower"), 4, "upload has not changed")
	assert.Equal(t, "last 5 minutes|0|0|-|-|-|-|-|-|-|-|-|-", b.text(".recent:last-child > *"))
	total, recent := b.boxes("tbody tr:first-child td"), b.boxes(".recent:nth-child(2) td")
	require.Len(t, recent, len(total))
	assert.InDelta(t, total[6].Right, recent[6].Right, 1, "each figure is right below its total")
}

func givesEachGPUItsRows(t *testing.T, b *browser) {
	var r recording
	for i := range time.Duration(60) {
		rec := span("compute", "step", i*10*ms, i*10*ms+ms)
		if i%6 == 0 {
			rec.Device, rec.Duration = 1, 3*ms
		}
		rec = r.add(rec)
		k := kernel(rec, "compute", "matmul", i*10*ms, i*10*ms+rec.Duration)
		k.Device = rec.Device
		r.add(k)
	}
	b.show(r.recorder())
	assert.Equal(t, "step|0|50|step|1|10", b.text("#gpu-stats tbody tr > :nth-child(-n+3)"))
	assert.Equal(t, "step 3ms  GPU 1|step 1ms  GPU 0", b.text("#slowest li"), "neither is an outlier")
	for row, want := range map[string]string{`#gpu-stats [data-gpu="1"]`: "10 spans of step on GPU 1", `#kernel-stats [data-gpu="0"]`: "50 kernels of matmul on GPU 0"} {
		b.do("click", row+" button")
		b.do("open", ask[string](b, "address"))
		assert.Equal(t, want+", longest first", b.text("#slowest h2"))
		assert.Len(t, b.texts(`[aria-pressed="true"]`), 1)
	}
	b.do("edit", "#name=step")
	assert.Equal(t, "60 spans of step, longest first", b.text("#slowest h2"), "an address with no GPU means all of them")
	assert.Len(t, b.texts(`[aria-pressed="true"]`), 2)
}

func showsALog(t *testing.T, b *browser) {
	log := restore.New(20).(restore.Recorder[profile.Record, profile.KernelStats, profile.Losses])
	var id uint64
	of := func(process string, rec profile.Record) *profile.Record {
		id++
		rec.Process, rec.ID = process, id
		return &rec
	}
	const crashed, first, second = "aborted (pid 7)", "worker (pid 41)", "worker (pid 412)"
	for i := range time.Duration(30) {
		log.AddSpan(of(crashed, traced(span("compute", "step", i*ms-day, i*ms-day+500*µs), 400*µs)))
	}
	hung := span("compute", "step", 30*ms-day, time.Second-day)
	hung.State = profile.StateRunning
	log.AddInFlight(of(crashed, hung), epoch.Add(time.Second-day))
	for i := range time.Duration(20) {
		process, length := []string{first, second}[i/10], 500*µs
		if i == 19 {
			length = 9 * ms
		}
		step := of(process, traced(span("compute", "step", i*ms, i*ms+length), length-100*µs))
		log.AddSpan(step)
		if i == 19 {
			log.AddKernel(of(process, kernel(*step, hiddenStream, "matmul", i*ms, i*ms+step.Busy)))
		}
	}
	b.show(log.Finish(restore.Summary[profile.Losses]{}).(*profile.Recorder))

	assert.Equal(t, first+"|"+second+"|"+crashed, b.text("#rows .title"))
	assert.Equal(t, "0 to 28.02ms", b.text("#range"), "what an earlier process left in flight does not stretch it")
	assert.Empty(t, b.texts("#refresh"))
	assert.Regexp(t, `^older records, now only in the statistics: \d+$`, b.text("#losses li"))
	assert.Equal(t, "In flight when the log ended", b.text("#in-flight h2"))
	assert.Contains(t, b.text("#in-flight li"), "step (running) for 970ms · age 970ms · GPU 0, compute, "+crashed+" · older: 1d before the latest · End had not been called")
	assert.Equal(t, "GPU 0, "+first+"|GPU 0, "+second, b.text("#usage strong"))
	assert.Contains(t, b.text("#usage li"), "Kernels are not counted")
	assert.Equal(t, "last 5 minutes of the log|20", b.text(".recent > :nth-child(-n+2)"))
	hatched := func(label box) bool { return ask[int](b, "changes", label.Top-b.boxes("canvas")[0].Top+5) > 100 }
	gpus := b.boxes("#rows .process")
	assert.Equal(t, []bool{false, true, true}, []bool{hatched(gpus[0]), hatched(gpus[1]), hatched(b.boxes(`#rows [title="` + hiddenStream + `"]`)[0])},
		"a lane of kernels does not look idle, nor does the GPU that has it")

	for query, want := range map[string]string{"process=41": "10 spans", "process=worker": "20 spans and 1 kernel", `"pid 412"`: "10 spans and 1 kernel"} {
		assert.Equal(t, want+" found", b.search(query), query)
	}
	b.search("process=41")
	b.do("click", "#slowest .lead")
	assert.Contains(t, b.text(".kernels li"), "A log has single kernels only for slow and failed spans, and not for a quick span within one")
}

func judgesEachProcessByItself(t *testing.T, b *browser) {
	show := func(processes ...string) {
		var r recording
		for k, process := range processes {
			for i := range time.Duration(20) {
				rec := span("compute", "step", i*10*ms, i*10*ms+time.Duration(1+2*k)*ms)
				if rec.Process = process; i == 19 {
					rec.State = profile.StateRunning
				} else if i == 7 {
					rec.Duration *= 2
				}
				r.add(rec)
			}
		}
		b.show(r.recorder())
	}
	show("fast GPU", "slow GPU")
	assert.Equal(t, "2 spans found", b.search("outlier=any"))
	assert.Contains(t, b.text("#in-flight li"), "GPU 0, compute, slow GPU")

	show("only one")
	assert.NotContains(t, b.text("#findings"), "only one")
	b.do("click", "#in-flight .lead")
	assert.Contains(t, b.details(), "|on|GPU 0, compute, only one|")
}

func givesRunsAndIDs(t *testing.T, b *browser) {
	dir := t.TempDir()
	for run, name := range []string{"first", "second"} {
		sink, err := gpulog.Create(dir)
		require.NoError(t, err)
		var r recording
		at := time.Duration(run) * 10 * ms
		child := span("compute", "child of "+name, at, at+ms)
		child.Parent = r.add(call(name, at, at+2*ms)).ID
		r.add(child)
		for _, rec := range r {
			sink.Handle(t.Context(), rec)
		}
		require.NoError(t, sink.Close())
	}
	read, err := gpulog.Read(dir)
	require.NoError(t, err)
	b.show(read)
	assert.Len(t, b.texts("#rows .title"), 2)
	assert.Regexp(t, `^[^|]+ \(pid \d+ on [^|]+: built as [^|]+ was closed at [^|]+\|[^|]+ was closed at [^|]+$`, b.text("#runs li"))
	assert.Empty(t, b.texts("#losses li"))
	assert.Equal(t, "2 spans found", b.search("span=1"))
	b.do("click", "#slowest li:last-child .lead")
	chosen := b.text("#details h2 strong")
	b.do("open", ask[string](b, "address"))
	assert.Equal(t, chosen+"|child of "+chosen, b.text("#details strong"), "neither the address nor the family mixes them up")
}
