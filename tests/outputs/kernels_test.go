package outputs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/internal/testutil/texttest"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpukernels"
	"github.com/cuevent/cuevent/profile/web"
)

// These are cases of TestPage, with kernels.

const (
	hiddenStream = "CUDA stream 13"
	gemm         = "sm90_xmma_gemm_f16f16_f16f32_f32_tn_n_tilesize128x128x64_warpgroupsize1x1x1_exec"
	wholeGemm    = "void cutlass::" + gemm + "ute_segment_k_off_kernel<Params>(Params)"
)

var gemmAttrs = []slog.Attr{slog.String("name", wholeGemm), slog.String("grid", "128x1x1"), slog.String("block", "256x1x1")}

// A recording collects records, and gives them IDs.
type recording []profile.Record

func (r *recording) add(rec profile.Record) profile.Record {
	rec.ID = uint64(len(*r) + 1)
	*r = append(*r, rec)
	return rec
}

func (r *recording) recorder() *profile.Recorder { return recorderOf(len(*r), *r...) }

// call returns a host span.
func call(name string, start, end time.Duration) profile.Record {
	return profile.Record{Name: name, Device: -1, Queued: epoch.Add(start), Start: epoch.Add(start), Ended: epoch.Add(end), Duration: end - start}
}

// waiting returns a GPU span whose work was over before its End.
func waiting(name string, start, end time.Duration) profile.Record {
	rec := span("compute", name, start, end)
	rec.Ended = epoch.Add(end)
	return rec
}

func traced(rec profile.Record, busy time.Duration) profile.Record {
	rec.Traced, rec.Busy, rec.Idle = true, busy, rec.Duration-busy
	return rec
}

func kernel(parent profile.Record, stream, name string, start, end time.Duration) profile.Record {
	rec := span(stream, name, start, end)
	rec.Kind, rec.Parent, rec.ParentName, rec.Ended = profile.KindKernel, parent.ID, parent.Name, rec.Queued
	if name == gemm {
		rec.Attrs = gemmAttrs
	}
	return rec
}

// oneCall has a call with kernels on a hidden stream, a GPU span whose kernels stick out of it and overlap, and a fill of no span.
func oneCall() *recording {
	var r recording
	bert := r.add(traced(call("bert", 0, 600*µs), 400*µs))
	upload := kernel(bert, hiddenStream, "copy host to device", 50*µs, 100*µs)
	upload.Kind, upload.Attrs = profile.KindCopy, []slog.Attr{slog.Int("bytes", 4096), slog.String("direction", "host to device")}
	r.add(upload)
	r.add(kernel(bert, hiddenStream, gemm, 150*µs, 450*µs))
	r.add(kernel(bert, hiddenStream, "softmax", 500*µs, 550*µs))
	step := r.add(traced(span("compute", "step", 700*µs, 900*µs), 200*µs))
	r.add(kernel(step, "compute", "scale", 697*µs, 800*µs))
	r.add(kernel(step, "compute", texttest.Awkward, 790*µs, 903*µs))
	fill := kernel(profile.Record{}, hiddenStream, "fill", 950*µs, 999*µs)
	fill.Kind = profile.KindFill
	r.add(fill)
	return &r
}

// library has 60 calls of 2 ms, of which the first 40 were traced. Call 10 has a slow kernel, call 20 a stalled host, and call 50 one of the two.
func library() *profile.Recorder {
	var r recording
	var at time.Duration
	for n := range 60 {
		pause, matmul := 100*µs, 1500*µs
		switch n {
		case 10, 50:
			matmul += time.Duration(5-n/25) * ms
		case 20:
			pause += 4 * ms
		}
		rec := call("bert", at, at+pause+matmul+400*µs)
		rec.Attrs = []slog.Attr{slog.Int("n", n)}
		if n < 40 {
			rec = r.add(traced(rec, matmul+300*µs))
			r.add(kernel(rec, hiddenStream, gemm, at+pause, at+pause+matmul))
			r.add(kernel(rec, hiddenStream, "softmax", at+pause+matmul, at+pause+matmul+300*µs))
		} else {
			r.add(rec)
		}
		at += rec.Duration + 50*µs
	}
	return r.recorder()
}

func goesBetweenACallAndItsKernels(t *testing.T, b *browser) {
	b.show(oneCall().recorder())
	assert.Contains(t, b.text("#summary"), "2 spans, 6 kernels ·")
	assert.Equal(t, "GPU 0|"+hiddenStream+"|compute|Host|bert", b.text("#rows :is(.process, .row)"))
	assert.Equal(t, "bert|step", b.text("#slowest li strong"), "kernels are not among the slowest spans")
	assert.Equal(t, "GPU 0 in spans or kernels 69% of 949µs ", b.texts("#usage li")[0])
	assert.Contains(t, b.text("#usage li:last-child"), "since tracing last began")

	for share, want := range map[float64]string{0.72: "scale|kernel|in step|duration|103µs|", 0.85: texttest.Shown + "|kernel|in step|duration|113µs|"} {
		x, y := b.point("compute", 1, share)
		b.do("clickAt", x, y, 1)
		assert.True(t, strings.HasPrefix(b.details(), want), "both are in the lane below their span, with their whole length: %s", b.details())
	}

	const gemmRow, fillRow = `#kernel-stats [data-span="bert"] [data-total]`, `#kernel-stats [data-span=""] [data-total]`
	assert.Greater(t, b.columns(fillRow, "--colour"), 20)
	x, y := b.point("bert", 0, 0.3)
	b.do("clickAt", x, y, 1)
	assert.Contains(t, b.details(), "bert|duration|600µs|busy|400µs|idle|200µs, when none of its kernels ran|")
	assert.Equal(t, []string{gemm + " 75% 300µs ×1", "copy host to device 13% 50µs ×1", "softmax 13% 50µs ×1"}, b.texts(".kernels li"))
	assert.Greater(t, b.columns(gemmRow, "--colour"), 200, "its kernels are lit")
	assert.Zero(t, b.columns(fillRow, "--colour"), "and others are not")
	assert.Less(t, b.boxes(".kernels .faint")[0].Right, b.boxes(".kernels .lead")[0].Right, "a long name leaves room for its time")

	b.do("click", ".kernels .lead")
	assert.Contains(t, b.details(), "|block|256x1x1|grid|128x1x1|name|"+wholeGemm)
	b.do("open", ask[string](b, "address"))
	b.do("click", ".parent .lead")
	b.do("click", ".kernels li:nth-child(2) .lead")
	assert.Regexp(t, `\|copy\|in bert\|.*\|bytes\|4096\|direction\|host to device$`, b.details())
	b.do("click", ".parent .lead")
}

func listsTheKernelsOfSpansWithin(t *testing.T, b *browser) {
	var r recording
	request := r.add(call("request", 0, 1000*µs))
	model := traced(span("compute", "model", 100*µs, 900*µs), 700*µs)
	model.Parent = request.ID
	model = r.add(model)
	r.add(kernel(r.add(span("compute", "layer", 110*µs, 510*µs)), "compute", "inner", 110*µs, 510*µs))
	r.add(kernel(model, "compute", "outer", 600*µs, 700*µs))
	r.add(kernel(r.add(span("compute", "next", 900*µs, 950*µs)), "compute", "later", 900*µs, 950*µs))
	b.do("open", b.show(r.recorder())+"#name=model")
	b.do("click", "#slowest .lead")
	assert.Equal(t, []string{"inner 80% 400µs ×1", "outer 20% 100µs ×1", "The kernels kept cover 500µs of its 700µs."}, b.texts(".kernels li"))
	b.do("click", ".parent .lead")
	assert.Equal(t, "inner|outer", b.text(".kernels strong"))
}

func putsASlowCallDownToItsCause(t *testing.T, b *browser) {
	b.show(library())
	assert.Equal(t, []string{
		"bert 7ms slow on the device 3.5× median · n=10 · host span",
		"bert 6ms 4.2ms outside its kernels 3.0× median · n=20 · host span",
		"bert 5ms cause not known 2.5× median · n=50 · host span",
	}, b.texts("#slowest li"))
	b.do("click", "#slowest li:last-child .lead")
	assert.Contains(t, b.details(), "|not known|Others of its name had their kernels traced, and it did not.|")
	assert.Equal(t, "Traced|Busy mean|Idle mean", b.text("#host-stats thead th:nth-child(n+10):not(:last-child)"))
	assert.Equal(t, "40|1.925ms|300µs", b.text("#host-stats td:nth-child(n+10):not(:last-child)"))
	b.do("click", "#slowest .lead")
}

func allowsForTheCostOfTracing(t *testing.T, b *browser) {
	var r recording
	for i := range time.Duration(100) {
		if i < 10 {
			r.add(traced(call("bert", i*5*ms, i*5*ms+4*ms), 3*ms))
		} else {
			r.add(call("bert", i*5*ms, i*5*ms+2*ms))
		}
	}
	b.show(r.recorder())
	assert.Equal(t, "bert 4ms  host span", b.text("#slowest li"), "it is no outlier")
}

func findsKernels(t *testing.T, b *browser) {
	address := b.show(library())
	for query, want := range map[string]string{
		"CUTLASS": "40 kernels found", "grid=128x1x1 xmma": "40 kernels found", "r": "60 spans and 40 kernels found",
	} {
		b.do("edit", "#q="+query)
		assert.Equal(t, want+", longest first", b.text("#slowest h2"), query)
	}
	b.do("open", address)
	b.do("click", "#kernel-stats button")
	b.do("open", ask[string](b, "address"))
	assert.Equal(t, "40 kernels of "+gemm+", longest first", b.text("#slowest h2"))
	assert.Equal(t, gemm+" 6.5ms  in bert", b.texts("#slowest li")[0])
	assert.Equal(t, gemm, b.text(`[aria-pressed="true"]`))
}

func sumsKernelsBySpan(t *testing.T, b *browser) {
	r := oneCall()
	for i := range time.Duration(10) {
		r.add(kernel(profile.Record{Name: texttest.Awkward}, "compute", fmt.Sprint("k", int(i)), 0, ms))
	}
	b.show(recorderOf(2, *r...))
	assert.Equal(t, "In "+texttest.Shown+"|and 2 more, with 20.0%|In bert|In step|In no span", b.text("#kernel-stats [colspan]"))
	assert.Equal(t, gemm+"|0|1|300µs|75.0%|300µs|300µs", b.text(`[data-span="bert"] tr:nth-child(2) > *`), "though it is no longer kept")
	b.do("resize", 480, 800)
	for _, box := range b.boxes("#kernel-stats tbody :is(td, th)") {
		assert.True(t, box.Right <= 480 && box.Width > 0, "%+v", box)
	}
}

func coloursKernelsApartFromSpans(t *testing.T, b *browser) {
	var r recording
	bert := r.add(traced(call("bert", 0, ms), 20*ms))
	for i := range time.Duration(20) {
		r.add(kernel(bert, hiddenStream, fmt.Sprint("k", int(i)), (i+1)*ms, (i+2)*ms))
	}
	b.show(r.recorder())
	assert.InDelta(t, b.columns("#kernel-stats [data-total]", "--colour")/2, b.columns("#host-stats tbody tr", "--colour"), 10,
		"the ten colours of kernels are used twice each, and the call's only for itself")
}

func blamesNoHostForHiddenWork(t *testing.T, b *browser) {
	var untraced, strays recording
	for i := range time.Duration(60) {
		length := 2 * ms
		if i == 30 {
			length = 8 * ms
		}
		untraced.add(waiting("run", i*10*ms, i*10*ms+length))
		strays.add(kernel(profile.Record{}, hiddenStream, gemm, i*10*ms, i*10*ms+length))
		strays.add(traced(call("run", i*10*ms, i*10*ms+length), 0))
	}
	for want, r := range map[string]*profile.Recorder{"Profiler.Call and package gpukernels": untraced.recorder(), "threads or on streams of its own": strays.recorder()} {
		require.True(t, r.Stats()[0].WorkHidden)
		b.show(r)
		assert.Contains(t, b.text("#slowest li"), "run 8ms cause not known 4.0× median")
		assert.Zero(t, b.columns("body", "--host"))
		b.do("click", "#slowest .lead")
		assert.Contains(t, b.details(), want)
		assert.Contains(t, b.text(".stats p"), want)
		assert.Equal(t, "not known|not known", b.text(":is(#gpu-stats, #host-stats) td:nth-last-child(-n+2)"))
		assert.NotRegexp(t, "host delay|outside its kernels", b.text("#findings, #details"))
	}
	hung := waiting("run", 600*ms, 900*ms)
	hung.State, hung.Ended = profile.StateRunning, hung.Start.Add(µs)
	b.show(recorderOf(99, append(slices.Clone(untraced), waiting("also", 0, ms), hung)...))
	assert.Equal(t, "run, also:", b.text(".stats p strong"), "one note serves both")
	assert.NotContains(t, b.text("#in-flight li"), "no work left", "this one has some")

	b.show(untraced.recorder())
	assert.Regexp(t, `not known for 22% of the time\. .*gpukernels`, b.text("#usage li"))
	assert.Greater(t, b.columns("body", "--unknown"), 100)

	untraced[0] = traced(untraced[0], 2*ms)
	b.show(untraced.recorder())
	assert.Contains(t, b.text("#usage li"), "not known for 21% of the time. Some spans did not have their kernels traced.")
	assert.NotContains(t, b.text("#findings"), "host delay")
	assert.Zero(t, b.columns("body", "--host"))

	untraced.add(traced(waiting("late", 600*ms, 700*ms), 30*ms))
	b.show(untraced.recorder())
	assert.Contains(t, b.text("#usage li"), "host delay ≤ 10% of the time", "as in Usage and the table")
}

func namesStuckKernelsAndSuspects(t *testing.T, b *browser) {
	r := oneCall()
	bert := (*r)[0]
	stuck := kernel(bert, hiddenStream, "spin", ms, 4*ms)
	stuck.State, stuck.Uncertainty = profile.StateRunning, ms
	r.add(stuck)
	behind := kernel(profile.Record{}, "other", "next", 2*ms, 4*ms)
	behind.State = profile.StateUnknown
	r.add(behind)
	for i, name := range []string{gemm, "innocent"} {
		at := 2*ms - time.Duration(i)*µs
		suspect := kernel(bert, "compute", name, at, at)
		suspect.Start, suspect.State, suspect.Err = suspect.Queued, profile.StateUnknown, driver.ErrDeviceFault
		r.add(suspect)
	}
	b.show(r.recorder())
	assert.Equal(t, []string{gemm + " (suspect) in bert · GPU 0, compute", "innocent (suspect) in bert · GPU 0, compute"}, b.texts("#suspects li"))
	assert.Regexp(t, `^spin \(running\) for up to 3ms · age \S+ · GPU 0, `+hiddenStream+` · in bert$`, b.texts("#in-flight li")[0])
	assert.Contains(t, b.texts("#in-flight li")[1], "next (unknown) its stream has not moved for 2ms · ")
	assert.Equal(t, "The fault's 2 suspects", b.text("#suspects h2"))
	b.do("click", "#suspects .lead")
	assert.Contains(t, b.details(), "|error|"+driver.ErrDeviceFault.Error())
	b.do("click", ".parent .lead")
	assert.Equal(t, "spin (running)|"+gemm+" (suspect)|innocent (suspect)", b.text(".kernels li:nth-child(-n+3) strong"))
}

func explainsTracedKernels(t *testing.T, b *browser) {
	var hung, faulted bytes.Buffer
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		p, rec := r.Profiler()
		stop, err := gpukernels.Trace(p, r.Driver)
		require.NoError(t, err)
		s := r.Stream(driver.Name("compute"))
		run := func(pause, matmul time.Duration) error {
			return p.Call(t.Context(), "bert", func(ctx context.Context) error {
				time.Sleep(pause)
				return errors.Join(r.Sim.Kernel(s, "matmul", matmul), r.Sim.Kernel(s, "softmax", ms), s.Wait(ctx))
			})
		}
		for range 10 {
			require.NoError(t, run(0, 3*ms))
		}
		require.NoError(t, errors.Join(run(0, 19*ms), run(8*ms, 3*ms), p.Flush(t.Context())))

		ended := make(chan error)
		go func() { ended <- run(0, time.Hour) }()
		time.Sleep(time.Minute)
		require.NoError(t, web.WriteHTML(&hung, rec))
		r.Sim.Fault(cuda.ErrorIllegalAddress)
		require.ErrorIs(t, <-ended, driver.ErrDeviceFault)
		time.Sleep(time.Second)
		require.NoError(t, errors.Join(stop(), web.WriteHTML(&faulted, rec)))
	})

	b.do("open", fileURL(saved(t, "timeline.html", copyOf(faulted.Bytes()))))
	assert.Equal(t, []string{"softmax (suspect) in bert · GPU 0, compute", "matmul (suspect) in bert · GPU 0, compute", "bert (failed) state not known · Host"}, b.texts("#suspects li"))

	b.do("open", fileURL(saved(t, "timeline.html", copyOf(hung.Bytes()))))
	assert.Regexp(t, `^matmul \(running\) for up to .* · in bert$`, b.texts("#in-flight li")[0])
	assert.Regexp(t, `^slow on the device\|8[.\d]*ms outside its kernels$`, b.text("#slowest .cause"))
	b.do("click", "#slowest .lead")
	assert.Equal(t, []string{"matmul 95% 19ms ×1", "softmax 5% 1ms ×1"}, b.texts(".kernels li"))
}
