package gpulog_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/logfile"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

// scan returns a line for each call that logfile.Scan makes.
func scan(t *testing.T, dir string) (calls []string) {
	_, err := logfile.Scan([]string{dir}, nil, func(span *profile.Record, kernels []profile.KernelStats) error {
		call := "no span:"
		if span != nil {
			call = fmt.Sprintf("%s, traced %v:", span.Name, span.Traced)
		}
		for _, k := range kernels {
			call += fmt.Sprintf(" %d×%v %s in %q", k.Count, k.Mean, k.Name, k.Span)
		}
		calls = append(calls, call)
		return nil
	})
	require.NoError(t, err)
	return calls
}

// singlesOf counts the kernels that have records of their own, by Parent.
func singlesOf(rec *profile.Recorder) map[uint64]int {
	counts := map[uint64]int{}
	for _, r := range rec.Records() {
		if r.Kind != profile.KindSpan {
			counts[r.Parent]++
		}
	}
	return counts
}

func TestEachSpanHasTheSumsOfItsKernels(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.trace()
		r.span("short", ms, 3*ms)
		r.span("long", 90*ms, 90*ms, 90*ms)
		r.span("empty")
		r.kernel(r.s, "stray", 5*ms)
		pass(time.Second)
		require.NoError(t, r.p.Call(t.Context(), "early", func(context.Context) error { return r.Sim.Kernel(r.s, "late", 7*ms) }))
		require.NoError(t, r.p.Flush(t.Context()))
		r.flush()
		assert.ElementsMatch(t, []string{
			`short, traced true: 2×2ms k in "short"`, `long, traced true: 3×90ms k in "long"`, `empty, traced true:`, `no span: 1×5ms stray in ""`,
			`early, traced false:`, `no span: 1×7ms late in "early"`,
		}, scan(t, r.dir))
		assert.Equal(t, r.rec.Kernels(), read(t, r.dir).Kernels())
	})
}

func TestSumsAreExactWhateverTheOrderAndHoldLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, random, rec := t.TempDir(), rand.New(rand.NewPCG(1, 2)), profile.NewRecorder(0)
		log, before := create(t, dir), fixture.LiveHeap()
		for i := range 200_000 {
			parent := []uint64{0, 1, uint64(i / 50), random.Uint64N(1 << 20)}[i%4]
			r := profile.Record{
				Kind: profile.Kind(1 + random.IntN(3)), Name: fmt.Sprint("k", random.IntN(20)), Device: random.IntN(2),
				Parent: parent, ParentName: []string{"", "a", "b"}[parent%3], Duration: time.Duration(random.IntN(1000)),
			}
			if i%200 == 0 {
				r = hostSpan("a", uint64(i/50))
			}
			log.Handle(t.Context(), r)
			if rec.Handle(t.Context(), r); i%50_000 == 0 {
				pass(time.Second)
			}
		}
		pass(time.Second)
		assert.Less(t, fixture.LiveHeap()-before, int64(64<<20))
		pass(time.Minute)
		log.Handle(t.Context(), hostSpan("later", 0))
		pass(time.Second)
		assert.Less(t, fixture.LiveHeap()-before, int64(16<<20), "it has given up on the spans that never came")
		assert.Equal(t, rec.Kernels(), read(t, dir).Kernels())
	})
}

func TestOnlySlowAndFailedSpansHaveTheirKernelsSingly(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.trace()
		for i := range 100 {
			d := map[int]time.Duration{0: 30 * ms, 3: 5 * ms, 60: 3 * ms}[i] // a warm-up must not hide the next
			span := r.p.Start(t.Context(), r.s, "step")
			r.kernel(r.s, "a", 100*us)
			r.kernel(r.s, "b", 100*us+d)
			span.Fail(map[int]error{80: errors.New("bad output")}[i])
			require.NoError(t, r.s.Synchronize())
		}
		r.flush()
		back := read(t, r.dir)
		var shown []time.Duration
		for _, rec := range back.Records() {
			if n := singlesOf(back)[rec.ID]; n > 0 {
				assert.Equal(t, 2, n)
				shown = append(shown, rec.Duration.Truncate(ms))
			}
		}
		assert.ElementsMatch(t, []time.Duration{30 * ms, 5 * ms, 3 * ms, 0}, shown)
		assert.Equal(t, r.rec.Kernels(), back.Kernels())
	})
}

func TestSlowSpansStayASmallShareAndTheWorstIsAmongThem(t *testing.T) {
	const spans, worst = 3000, 2000
	random := rand.New(rand.NewPCG(3, 4))
	for name, durationOf := range map[string]func(i int) time.Duration{
		"steady":       func(int) time.Duration { return ms },
		"noisy":        func(int) time.Duration { return time.Duration(random.ExpFloat64() * 1e6) },
		"two sizes":    func(i int) time.Duration { return []time.Duration{ms, ms, 10 * ms}[i%3] },
		"growing":      func(i int) time.Duration { return time.Duration(i) * 5 * us },
		"lasting rise": func(i int) time.Duration { return ms + time.Duration(min(i/1000, 1))*9*ms },
	} {
		dir := t.TempDir()
		log := create(t, dir)
		for i := 1; i <= spans; i++ {
			span := profile.Record{Name: "step", ID: uint64(i), Traced: true, Duration: durationOf(i)}
			if i == worst {
				span.Duration = 40 * ms
			}
			log.Handle(t.Context(), profile.Record{Kind: profile.KindKernel, Name: "k", Parent: span.ID, ParentName: "step", Duration: span.Duration})
			log.Handle(t.Context(), span)
		}
		require.NoError(t, log.Close())
		singles := singlesOf(read(t, dir))
		assert.LessOrEqual(t, len(singles), spans/30, name)
		assert.Contains(t, singles, uint64(worst), name)
		if name == "lasting rise" {
			assert.Equal(t, map[uint64]int{1: 1, 1000: 1, 1001: 1, 1002: 1, 1003: 1, worst: 1}, singles)
		}
	}
}

func TestTheSlowestSpanOfEachNameHasItsKernelsHoweverNoisyTheRest(t *testing.T) {
	dir, random, id := t.TempDir(), rand.New(rand.NewPCG(5, 6)), uint64(0)
	log := create(t, dir)
	for name := range 40 {
		for range 300 {
			id++
			span := profile.Record{Name: fmt.Sprint(name), ID: id, Traced: true, Duration: ms + time.Duration(random.Int64N(int64(1+name)*1e5))}
			log.Handle(t.Context(), profile.Record{Kind: profile.KindKernel, Name: "k", Parent: id, ParentName: span.Name})
			log.Handle(t.Context(), span)
		}
	}
	require.NoError(t, log.Close())
	back := read(t, dir)
	singles := singlesOf(back)
	for _, s := range back.Stats() {
		assert.Equal(t, 1, singles[back.Slowest(s.Name, 1)[0].ID], s.Name)
	}
}

func TestASlowKernelOfNoSpanHasItsRecord(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.trace()
		for _, d := range []time.Duration{us, us, 50 * us, us, 8 * ms, us} {
			r.kernel(r.s, "stray", d)
		}
		r.flush()
		records := read(t, r.dir).Records()
		require.Len(t, records, 1)
		assert.Equal(t, 8*ms, records[0].Duration)
	})
}

func TestTheSuspectsOfAFaultHaveTheirRecords(t *testing.T) {
	fixture.CaptureLog(t)
	inBubble(t, func(t *testing.T, r *rig) {
		r.trace()
		span := r.p.Start(t.Context(), r.s, "step")
		require.NoError(t, r.Crash(r.s))
		span.End()
		pass(200 * ms)
		kinds := map[profile.Kind]int{}
		for _, rec := range read(t, r.dir).Records() {
			assert.ErrorIs(t, rec.Err, driver.ErrDeviceFault)
			kinds[rec.Kind]++
		}
		assert.Equal(t, map[profile.Kind]int{profile.KindSpan: 1, profile.KindKernel: 1}, kinds)
	})
}
