package profile_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/internal/testutil/seeded"
	"github.com/cuevent/cuevent/internal/testutil/texttest"
	"github.com/cuevent/cuevent/profile"
)

var traceEpoch = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

// onStream returns a span of GPU 0 that was queued at traceEpoch.
func onStream(id uint64, name string, start, end time.Duration) profile.Record {
	return profile.Record{
		Name: name, Stream: fmt.Sprint("s", id), StreamID: id,
		Queued: traceEpoch, Start: traceEpoch.Add(start), Duration: end - start,
	}
}

func tracedOnHost(name string, start, end time.Duration) profile.Record {
	return profile.Record{Name: name, Device: -1, Start: traceEpoch.Add(start), Duration: end - start}
}

func withFamily(rec profile.Record, id, parent uint64) profile.Record {
	rec.ID, rec.Parent = id, parent
	return rec
}

type parsedEvent struct {
	Ph, Cat, Name string
	Pid, Tid, ID  int
	TS, Dur       float64
	Args          map[string]any
	track         string // "process/thread"
}

type parsedTrace []parsedEvent

func traceOf(t require.TestingT, r *profile.Recorder) parsedTrace {
	var b bytes.Buffer
	require.NoError(t, r.WriteTrace(&b))
	var file struct{ TraceEvents parsedTrace }
	require.NoError(t, json.Unmarshal(b.Bytes(), &file))
	labels := map[[2]int]any{}
	for i, e := range file.TraceEvents {
		if e.Name == "process_name" || e.Name == "thread_name" {
			labels[[2]int{e.Pid, e.Tid}] = e.Args["name"]
		}
		file.TraceEvents[i].track = fmt.Sprint(labels[[2]int{e.Pid, 0}], "/", labels[[2]int{e.Pid, e.Tid}])
	}
	return file.TraceEvents
}

// named returns a category's spans and instants by name.
func (p parsedTrace) named(category string) map[string]parsedEvent {
	events := map[string]parsedEvent{}
	for _, e := range p {
		if e.Cat == category && (e.Ph == "X" || e.Ph == "I") {
			events[e.Name] = e
		}
	}
	return events
}

// arrows returns the flows of a category as "from>to".
func (p parsedTrace) arrows(category string) (all []string) {
	ends := map[string]map[int]string{"s": {}, "f": {}}
	var last string
	for _, e := range p {
		if ends[e.Ph] == nil {
			last = e.Name
		} else if e.Cat == category {
			ends[e.Ph][e.ID] = last
		}
	}
	for id, from := range ends["s"] {
		all = append(all, from+">"+ends["f"][id])
	}
	return all
}

func TestTraceHasANamedTrackForEachStream(t *testing.T) {
	namesake, second, unnamed := onStream(2, "namesake", 0, 5), onStream(3, "second", 0, 5), onStream(4, "unnamed", 0, 5)
	namesake.Stream, second.Stream, second.Device, unnamed.Stream = "s1", "s1", 1, ""
	trace := traceOf(t, recorderOf(10, second, namesake, unnamed, onStream(1, "first", 0, 5),
		profile.Record{Name: "request", Device: -1, Start: traceEpoch, Duration: 9}))

	for name, want := range map[string]string{
		"first": "GPU 0/s1", "namesake": "GPU 0/s1 #2", "second": "GPU 1/s1",
		"unnamed": "GPU 0/(unnamed)", "queue first": "Host/queued",
	} {
		assert.Equal(t, want, trace.named("gpu")[name].track)
	}
	assert.Equal(t, "Host/spans", trace.named("host")["request"].track)
}

func TestTraceAddsATrackOnlyForARealOverlap(t *testing.T) {
	blurred := onStream(1, "blurred", 19_900, 29_900)
	blurred.Uncertainty = time.Microsecond
	spans := traceOf(t, recorderOf(10,
		onStream(1, "inner", 0, 4000), onStream(1, "outer", 0, 10_000), onStream(1, "crossing", 5000, 15_000),
		onStream(1, "touching", 10_000, 20_000), blurred)).named("gpu")

	for _, name := range []string{"inner", "outer", "touching", "blurred"} {
		assert.Equal(t, "GPU 0/s1", spans[name].track, name)
	}
	assert.Equal(t, "GPU 0/s1 (overlap 1)", spans["crossing"].track)
	assert.Equal(t, 20.0, spans["blurred"].TS-spans["outer"].TS)
	assert.Equal(t, 10.0, spans["blurred"].Dur)
}

func TestTraceNestsAReplayInItsLaunchIfTheirClocksAllow(t *testing.T) {
	for offset, want := range map[time.Duration]float64{-3000: 0.001, 1000: 1, 5000: 2, -3001: -3.001} {
		launch := onStream(1, "launch", 10_000, 30_000)
		launch.ID, launch.Uncertainty = 7, 2*time.Microsecond
		records := []profile.Record{launch, onStream(1, "first", 10_000, 19_000), onStream(1, "second", 19_000, 28_000)}
		for i := range records[1:] {
			rec := &records[1+i]
			rec.Links, rec.Start, rec.Uncertainty = []uint64{7}, rec.Start.Add(offset), time.Microsecond
		}
		spans := traceOf(t, recorderOf(10, records...)).named("gpu")
		assert.InDelta(t, want, spans["first"].TS-spans["launch"].TS, 1e-6, offset)
		assert.InDelta(t, spans["first"].TS+spans["first"].Dur, spans["second"].TS, 1e-6, offset)
		assert.Equal(t, want >= 0, spans["first"].track == spans["launch"].track, offset)
	}
}

func TestTraceKeepsEverySpanInPlaceAndNoTwoCross(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		ns := func(label string, most int) time.Duration {
			return time.Duration(rapid.IntRange(0, most).Draw(t, label))
		}
		records := make([]profile.Record, rapid.IntRange(1, 40).Draw(t, "spans"))
		for i := range records {
			start := ns("start", 60)
			records[i] = onStream(1, strconv.Itoa(i), start, start+ns("length", 30))
			records[i].Uncertainty = ns("uncertainty", 4)
		}
		spans := traceOf(t, recorderOf(len(records), records...)).named("gpu")
		for _, rec := range records {
			a := spans[rec.Name]
			moved := time.Duration(math.Round(a.TS*1000)) - time.Microsecond - rec.Start.Sub(traceEpoch)
			cut := rec.Duration - time.Duration(math.Round(a.Dur*1000))
			crowd := time.Duration(len(records) - 1) // each other span can take a nanosecond
			require.True(t, 0 <= moved && moved <= rec.Uncertainty+crowd, "moved by %v", moved)
			require.True(t, 0 <= cut && cut <= min(moved, crowd), "cut by %v", cut)
			if cut < rec.Duration {
				require.LessOrEqual(t, moved-cut, rec.Uncertainty, "its end moved")
			}
			for _, b := range spans {
				crosses := a.Tid == b.Tid && a.TS < b.TS && b.TS < a.TS+a.Dur && a.TS+a.Dur < b.TS+b.Dur
				startTogether := a.Tid == b.Tid && a.TS == b.TS && a.Name != b.Name
				require.False(t, crosses || startTogether, "%v and %v", a, b)
			}
		}
	})
}

func TestTraceLinksTheQueueingForwardsToTheRun(t *testing.T) {
	for _, start := range []time.Duration{7000, 0, -2000} {
		trace := traceOf(t, recorderOf(1, onStream(1, "k", start, 9000)))
		require.GreaterOrEqual(t, len(trace), 4)
		last := trace[len(trace)-4:]
		queued, from, ran, to := last[0], last[1], last[2], last[3]

		assert.Equal(t, []any{"s", queued.track, queued.TS}, []any{from.Ph, from.track, from.TS})
		assert.Equal(t, []any{"f", ran.track, ran.TS, from.ID}, []any{to.Ph, to.track, to.TS, to.ID})
		assert.Less(t, from.TS, to.TS)
		assert.Positive(t, from.TS)
		assert.Equal(t, float64(max(start, 0))/1000, ran.Args["waited_us"])
	}
}

func TestTraceNestsCoincidingSpansInTheOrderOfTheirStartCalls(t *testing.T) {
	outer, inner := onStream(1, "outer", 0, 5000), onStream(1, "inner", 0, 5000)
	outer.ID, inner.ID = 1, 2
	spans := traceOf(t, recorderOf(2, inner, outer)).named("gpu")
	assert.Equal(t, spans["outer"].track, spans["inner"].track)
	assert.Less(t, spans["outer"].TS, spans["inner"].TS)
}

func TestTracePacksHostSpansOfOneName(t *testing.T) {
	var got []string
	for _, e := range traceOf(t, recorderOf(10,
		tracedOnHost("request", 0, 90), tracedOnHost("parse", 5, 50), tracedOnHost("request", 10, 30), tracedOnHost("request", 90, 99))) {
		if e.Ph == "X" {
			got = append(got, e.track+": "+e.Name)
		}
	}
	assert.Equal(t, []string{"Host/spans: request", "Host/spans: parse", "Host/spans: request", "Host/spans (overlap 1): request"}, got)
}

func TestTraceDrawsALinkFromTheEarlierSpan(t *testing.T) {
	early, late := onStream(2, "early", 0, 9000), onStream(1, "late", 5000, 6000)
	early.ID, late.ID, late.Links = 1, 2, []uint64{1, 99} // 99 is not kept
	var ends []string
	for _, e := range traceOf(t, recorderOf(2, early, late)) {
		if e.Cat == "link" {
			ends = append(ends, fmt.Sprint(e.Ph, " ", e.track, " ", e.TS))
		}
	}
	assert.ElementsMatch(t, []string{"s GPU 0/s2 1", "f GPU 0/s1 6"}, ends)
}

func TestTraceMarksAFailedSpanAndGivesItNoLength(t *testing.T) {
	rec := onStream(1, "k", 0, 0)
	rec.Err = errors.New("fault")
	trace := traceOf(t, recorderOf(1, rec))
	failed := trace.named("failed")["k (failed)"]
	assert.Equal(t, []any{"I", "GPU 0/s1", "fault"}, []any{failed.Ph, failed.track, failed.Args["error"]})
	assert.Empty(t, trace.named("gpu"))
}

func TestTraceDrawsAFailedRequestUntilItFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		p, rec := r.Profiler()
		request := p.StartHost(t.Context(), "request")
		time.Sleep(time.Millisecond)
		call := p.Start(profile.NewContext(t.Context(), request), r.Stream(), "call")
		time.Sleep(2 * time.Millisecond)
		call.Fail(errors.New("refused"))
		request.Fail(errors.New("gave up"))
		require.NoError(t, p.Flush(t.Context()))

		trace := traceOf(t, rec)
		onHost, onGPU := trace.named("failed")["request (failed)"], trace.named("failed")["call (failed)"]
		assert.Equal(t, []any{"X", 1.0, 3000.0, "gave up"}, []any{onHost.Ph, onHost.TS, onHost.Dur, onHost.Args["error"]})
		assert.Equal(t, []any{"I", 1001.0, onHost.Args["id"]}, []any{onGPU.Ph, onGPU.TS, onGPU.Args["parent"]})
		assert.Equal(t, []string{"request (failed)>call (failed)"}, trace.arrows("child"))
	})
}

func TestTraceDoesNotDrawAStalledSpanAsRunning(t *testing.T) {
	rec := onStream(1, "k", 0, 5*time.Second)
	rec.State = profile.StateQueued
	queued := traceOf(t, recorderOf(1, rec)).named("gpu")["k (queued)"]
	assert.Equal(t, []any{"I", 0.0, 5e6}, []any{queued.Ph, queued.Dur, queued.Args["stalled_us"]})
}

func TestTraceKeepsARenamedStreamOnOneTrack(t *testing.T) {
	later := onStream(1, "later", 10, 20)
	later.Stream = "compute"
	spans := traceOf(t, recorderOf(2, later, onStream(1, "earlier", 0, 10))).named("gpu")
	assert.Equal(t, []any{"GPU 0/compute", spans["later"].Tid}, []any{spans["earlier"].track, spans["earlier"].Tid})
}

func TestTraceNestsAChildInItsParentOrJoinsThem(t *testing.T) {
	trace := traceOf(t, recorderOf(10,
		withFamily(tracedOnHost("upload", 0, 9000), 1, 0), withFamily(tracedOnHost("search", 1000, 8000), 2, 0),
		withFamily(tracedOnHost("parse", 2000, 4000), 3, 2), withFamily(tracedOnHost("beside", 3000, 3500), 4, 2),
		withFamily(tracedOnHost("orphan", 5000, 6000), 5, 99), withFamily(tracedOnHost("late", 7000, 9500), 6, 2),
		withFamily(onStream(1, "model", 5000, 12_000), 7, 2), withFamily(onStream(1, "block", 6000, 9000), 8, 7),
		withFamily(onStream(1, "layer", 7000, 8000), 9, 7), withFamily(tracedOnHost("read", 6000, 7000), 10, 1)))
	host := trace.named("host")
	for name, want := range map[string]string{
		"upload": "", "read": "", "search": " (overlap 1)", "parse": " (overlap 1)", "beside": " (overlap 2)", "orphan": " (overlap 2)", "late": " (overlap 2)",
	} {
		assert.Equal(t, "Host/spans"+want, host[name].track, name)
	}
	assert.ElementsMatch(t, []string{"search>beside", "search>late", "search>model"}, trace.arrows("child"))
	assert.Equal(t, []any{nil, 2.0, 99.0}, []any{host["search"].Args["parent"], host["parse"].Args["parent"], host["orphan"].Args["parent"]})
}

func TestTraceHasAnArrowToEachChildThatIsNotInsideItsParent(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		ns := func(label string) time.Duration { return time.Duration(rapid.IntRange(0, 6).Draw(t, label)) }
		records := make([]profile.Record, rapid.IntRange(1, 20).Draw(t, "spans"))
		for i := range uint64(len(records)) {
			start := ns("start")
			records[i] = withFamily(tracedOnHost(fmt.Sprint(i+1), start, start+ns("length")), i+1, rapid.Uint64Range(0, i).Draw(t, "parent"))
		}
		trace := traceOf(t, recorderOf(len(records), records...))
		spans, arrows := trace.named("host"), trace.arrows("child")
		for _, rec := range slices.DeleteFunc(records, func(rec profile.Record) bool { return rec.Parent == 0 }) {
			c, p := spans[rec.Name], spans[fmt.Sprint(rec.Parent)]
			inside := c.Tid == p.Tid && p.TS < c.TS && c.TS < p.TS+p.Dur && c.TS+c.Dur <= p.TS+p.Dur
			joined := slices.Contains(arrows, p.Name+">"+c.Name) || slices.Contains(arrows, c.Name+">"+p.Name)
			require.NotEqual(t, inside, joined, "%v and %v", p, c)
		}
	})
}

func TestTraceHasATrackForEachRequestAtOnceWithItsChild(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var records []profile.Record
		var atOnce [100]int
		for i := range rapid.Uint64Range(1, 80).Draw(t, "requests") {
			start := time.Duration(rapid.IntRange(0, 49).Draw(t, "start"))
			end := start + time.Duration(rapid.IntRange(1, 50).Draw(t, "length"))
			records = append(records, withFamily(tracedOnHost(fmt.Sprint("request ", i), 10*start, 10*end), 2*i+1, 0),
				withFamily(tracedOnHost(fmt.Sprint("child ", i), 10*end-5, 10*end-1), 2*i+2, 2*i+1))
			for tick := start; tick < end; tick++ {
				atOnce[tick]++
			}
		}
		spans, tracks := traceOf(t, recorderOf(len(records), records...)).named("host"), map[int]bool{}
		for i := range len(records) / 2 {
			request := spans[fmt.Sprint("request ", i)]
			require.Equal(t, request.Tid, spans[fmt.Sprint("child ", i)].Tid)
			tracks[request.Tid] = true
		}
		require.Len(t, tracks, slices.Max(atOnce[:]))
	})
}

func TestTraceContinuesADeepNestOnAnotherTrack(t *testing.T) {
	var records []profile.Record
	for i := range uint64(200) {
		records = append(records, withFamily(onStream(1, fmt.Sprint(i+1), time.Duration(i), time.Duration(1000-i)), i+1, i))
	}
	trace := traceOf(t, recorderOf(len(records), records...))
	assert.Equal(t, []string{"128>129"}, trace.arrows("child"))
	assert.Equal(t, "GPU 0/s1 (overlap 1)", trace.named("gpu")["200"].track)
}

func TestTraceBoundsTheArrowsOfLinksAndKeepsTheLinks(t *testing.T) {
	for _, c := range []struct{ steps, requests, arrowsEach int }{{100, 99, 100}, {500, 100, 99}, {200, 2800, 4}} {
		var records []profile.Record
		var steps []uint64
		for i := range time.Duration(c.steps) {
			steps = append(steps, uint64(i+1))
			records = append(records, withFamily(tracedOnHost(fmt.Sprint(int(i)), 10+i, 11+i), steps[i], 0))
		}
		for i := range c.requests + 1 {
			request := withFamily(tracedOnHost(fmt.Sprint("r", i), 0, 5), uint64(1e6+i), 0)
			request.Links = steps
			if i == c.requests {
				request.Name, request.Links = "modest", []uint64{1, 2, 999} // 999 is not kept
			}
			records = append(records, request)
		}
		trace := traceOf(t, recorderOf(len(records), records...))
		arrows := trace.arrows("link")
		assert.Equal(t, c.requests*c.arrowsEach+2, len(arrows))
		assert.Subset(t, arrows, []string{"modest>0", "modest>1", "r0>0", fmt.Sprint("r0>", c.steps-1)})
		assert.Len(t, trace.named("host")["r0"].Args["links"], c.steps)
		if omitted := c.requests * (c.steps - c.arrowsEach); omitted > 0 {
			assert.Contains(t, trace.named("omitted"), fmt.Sprint("links with no arrow, which are still in their spans' arguments: ", omitted))
		} else {
			assert.Empty(t, trace.named("omitted"))
		}
	}
}

func TestTraceSaysWhatItLeavesOut(t *testing.T) {
	k := onStream(1, "k", 0, 1)
	assert.Empty(t, traceOf(t, recorderOf(2, k, k)).named("omitted"))
	omitted := traceOf(t, recorderOf(2, onStream(1, "k", 0, 2), k, k, k, k, profile.Record{})).named("omitted")
	assert.Contains(t, omitted, "older records, now only in the statistics: 3", "the slowest is still kept")
	assert.Contains(t, omitted, "records with no start time: 1")
}

func TestTracesOfTwoWorkersShareATimeLine(t *testing.T) {
	for _, start := range []time.Duration{0, 5 * time.Second} {
		step := tracedOnHost("step", start, start+time.Millisecond)
		var b bytes.Buffer
		require.NoError(t, recorderOf(1, step).WriteTrace(&b))
		var file struct {
			BaseTimeNanoseconds int64
			TraceEvents         parsedTrace
		}
		require.NoError(t, json.Unmarshal(b.Bytes(), &file))
		assert.Equal(t, step.Start.UnixNano(), file.BaseTimeNanoseconds+int64(file.TraceEvents.named("host")["step"].TS*1000))
	}
}

func TestTraceGivesEachProcessItsOwnHostAndGPUs(t *testing.T) {
	r := profile.NewRecorder(10)
	for _, process := range []string{"a", "b\n"} {
		for _, rec := range []profile.Record{onStream(1, "k of "+process[:1], 1, 2), tracedOnHost("h of "+process[:1], 0, 3)} {
			rec.Process = process
			r.Handle(t.Context(), rec)
		}
	}
	tracks := map[string]string{}
	for _, e := range traceOf(t, r) {
		if e.Ph == "X" {
			tracks[e.Name] = e.track
		}
	}
	assert.Equal(t, map[string]string{
		"h of a": "a: Host/spans", "queue k of a": "a: Host/queued", "k of a": "a: GPU 0/s1",
		"h of b": `b\n: Host/spans`, "queue k of b": `b\n: Host/queued`, "k of b": `b\n: GPU 0/s1`,
	}, tracks)
	assert.Contains(t, tableOf(t, r), `GPU 0 of b\n: in spans for 1ns of 1ns`)
}

func TestTraceKeepsAwkwardInputAsText(t *testing.T) {
	rec := onStream(1, texttest.Awkward, 0, 1)
	rec.Stream = texttest.Awkward
	rec.Attrs = append(texttest.Attrs(), slog.Int("small", 7), slog.Int64("large", 1<<53+1))
	failed := rec
	failed.Err = texttest.Panicker{}
	trace := traceOf(t, recorderOf(2, rec, failed))

	span := trace.named("gpu")[texttest.Shown]
	assert.Equal(t, "GPU 0/"+texttest.Shown, span.track)
	assert.Subset(t, span.Args["attrs"], texttest.ShownAttrs())
	assert.Subset(t, span.Args["attrs"], map[string]any{"small": 7.0, "large": "9007199254740993"})
	assert.Contains(t, trace.named("failed")[texttest.Shown+" (failed)"].Args["error"], texttest.Shown)
}

func TestTraceKeepsTheHostDelayOfASpanThatItMoves(t *testing.T) {
	launch, replayed := onStream(1, "launch", 10_000, 30_000), onStream(1, "replayed", 9000, 20_000)
	launch.ID, launch.Uncertainty = 7, 2*time.Microsecond
	replayed.Links, replayed.Ended = []uint64{7}, replayed.Start.Add(3*time.Microsecond)
	assert.Equal(t, 3.0, traceOf(t, recorderOf(2, launch, replayed)).named("gpu")["replayed"].Args["host_delay_us"])
}

func TestTraceNeverNestsOneBranchOfAGraphInAnother(t *testing.T) {
	const ms = time.Millisecond
	beside := onStream(1, "beside", ms, 9*ms)
	beside.Branch = 1
	spans := traceOf(t, recorderOf(3, onStream(1, "outer", 0, 10*ms), beside, onStream(1, "inner", 2*ms, 3*ms))).named("gpu")
	assert.Equal(t, spans["outer"].Tid, spans["inner"].Tid)
	assert.NotEqual(t, spans["outer"].Tid, spans["beside"].Tid)
}
