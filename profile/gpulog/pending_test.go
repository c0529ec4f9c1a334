package gpulog_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpulog"
)

func TestTheFirstSpanOfAllIsListedWithin200ms(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		pass(time.Second)
		r.span("hung", 3*time.Second)
		r.span("behind", ms)
		pass(200 * ms)
		list := inFlightOf(t, read(t, r.dir))
		assert.Regexp(t, `running .* hung on GPU 0 .*main_test.go:`, list)
		assert.Regexp(t, `queued .* behind on GPU 0`, list)

		pass(1800 * ms)
		assert.Regexp(t, `running +(1\.9\d*|2)s +hung`, inFlightOf(t, read(t, r.dir)))
		assert.Len(t, linesOf(t, r.dir, "pending"), 2, "each is written once")

		pass(1200 * ms)
		back := read(t, r.dir)
		assert.Empty(t, inFlightOf(t, back))
		assert.Equal(t, map[string]uint64{"hung": 1, "behind": 1}, countsOf(back))
	})
}

func TestASpanInFlightIsWrittenAgainWhenItChanges(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.Work(r.s, time.Second)
		span := r.p.Start(t.Context(), r.s, "step", slog.Int("layer", 1))
		pass(600 * ms)
		assert.Regexp(t, `600ms +queued +- +step \{layer=1\}`, inFlightOf(t, read(t, r.dir)))
		pass(600 * ms)
		assert.Regexp(t, `running.* step \{layer=1\}`, inFlightOf(t, read(t, r.dir)))
		span.SetAttrs(slog.Int("layer", 2))
		pass(200 * ms)
		assert.Contains(t, inFlightOf(t, read(t, r.dir)), "layer=2")
		span.End()
	})
}

// At each moment of a busy run, the folder must have all that a crash may not take.
func TestTheLogIsNeverMoreThan200msBehind(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.trace()
		other, calls := r.Stream(driver.Name("other")), uint64(0)
		long := r.p.Start(t.Context(), r.Stream(), "long")
		for i := range uint64(90) {
			if i == 30 { // from now on the records of the Calls are held back
				require.NoError(t, r.p.Call(t.Context(), "launch", func(context.Context) error { return r.Sim.Kernel(other, "stuck", 500*ms) }))
			}
			require.NoError(t, r.p.Call(t.Context(), "call", func(context.Context) error { return r.Sim.Kernel(other, "k", us) }))
			r.span("step", ms)
			pass(10 * ms)
			back := read(t, r.dir)
			counts := countsOf(back)
			if i >= 20 {
				assert.GreaterOrEqual(t, min(counts["step"], counts["call"]), i-18, i)
				assert.Contains(t, inFlightOf(t, back), "long on GPU 0", i)
			}
			assert.LessOrEqual(t, max(counts["step"], counts["call"]), i+1, i)
			if i >= 50 && i < 78 {
				assert.Contains(t, inFlightOf(t, back), `the kernel stuck in launch`, i)
			}
			calls++
		}
		long.End()
		pass(200 * ms)
		back := read(t, r.dir)
		assert.Equal(t, map[string]uint64{"step": calls, "call": calls, "launch": 1, "long": 1}, countsOf(back))
		assert.Equal(t, r.rec.Stats(), back.Stats())
		assert.Empty(t, inFlightOf(t, back))
	})
}

func TestAHungSpanHasItsKernelsSoFar(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.trace()
		for range 20 {
			r.span("step", ms, ms)
		}
		r.flush()
		r.span("step", 2*ms, time.Second)
		pass(202 * ms)
		back := read(t, r.dir)
		assert.Equal(t, uint64(41), back.Kernels()[0].Count)
		assert.True(t, slices.ContainsFunc(back.Records(), func(rec profile.Record) bool { return rec.Name == "k" && rec.Duration == 2*ms }))
		assert.Contains(t, inFlightOf(t, back), "the kernel k in step")
		r.flush()
	})
}

func TestAReplayThatHangsIsListed(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		p, _ := r.Profiler(profile.To(r.log), profile.InGraphs())
		graph := r.Graph(r.s, func() { r.Layers(p, r.s, 2, func(layer int) { r.Work(r.s, time.Duration(layer)*time.Second) }) })
		pass(time.Second)
		require.NoError(t, graph.Launch(r.s))
		pass(200 * ms)
		back := read(t, r.dir)
		assert.Equal(t, map[string]uint64{"layer 0": 1}, countsOf(back))
		assert.Regexp(t, `^1\n(.*\n)*.*running.* layer 1`, inFlightOf(t, back))
		pass(time.Second)
		assert.Empty(t, inFlightOf(t, read(t, r.dir)))
	})
}

func TestASpanThatAFilterDropsDoesNotStayInFlight(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		p, _ := r.Profiler(profile.To(sinkFunc(func(ctx context.Context, rec profile.Record) {
			if rec.Name == "wanted" {
				r.log.Handle(ctx, rec)
			}
		})))
		span := p.StartHost(t.Context(), "unwanted")
		p.StartHost(t.Context(), "wanted").End()
		pass(200 * ms)
		assert.Contains(t, inFlightOf(t, read(t, r.dir)), "(withheld) on the host")
		span.End()
		pass(300 * ms)
		back := read(t, r.dir)
		assert.Empty(t, inFlightOf(t, back))
		assert.Equal(t, map[string]uint64{"wanted": 1}, countsOf(back))
	})
}

// A redactor passes Observe on by embedding the log.
type redactor struct{ *gpulog.Sink }

func (r redactor) Handle(ctx context.Context, rec profile.Record) {
	rec.Attrs = nil
	r.Sink.Handle(ctx, rec)
}

func TestSpansInFlightDoNotTakeSecretsPastASinkInFront(t *testing.T) {
	for _, passesObserve := range []bool{false, true} {
		inBubble(t, func(t *testing.T, r *rig) {
			var front profile.Sink = redactor{r.log}
			if !passesObserve {
				front = sinkFunc(front.Handle)
			}
			p, _ := r.Profiler(profile.To(front), profile.Stacks())
			p.StartHost(t.Context(), "request").End()
			for _, name := range []string{"request", "/users/bob"} {
				defer p.StartHost(t.Context(), name, slog.String("token", "hunter2")).End()
			}
			defer r.p.StartHost(t.Context(), "direct", slog.Int("size", 8)).End()
			pass(time.Second)
			lines, list := fmt.Sprint(linesOf(t, r.dir, "pending")), inFlightOf(t, read(t, r.dir))
			assert.NotContains(t, lines, "hunter2")
			assert.Equal(t, passesObserve, strings.Contains(lines, "bob"))
			assert.Regexp(t, `request \{\(withheld\)=.*pending_test.go:`, list)
			assert.Contains(t, list, "direct {size=8}")
			assert.Len(t, linesOf(t, r.dir, "pending"), 3, "each is written once")
		})
	}
}

func TestEachFileHasTheSpansInFlight(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		defer r.p.StartHost(t.Context(), "session").End()
		pass(time.Second)
		for range 1000 {
			r.p.StartHost(t.Context(), "request").End()
			pass(ms)
		}
		files := filesOf(t, r.dir)
		require.Greater(t, len(files), 5)
		for _, file := range files {
			assert.Regexp(t, `^1\n(.*\n)*.* session on the host`, inFlightOf(t, read(t, file)))
		}
	}, gpulog.MaxBytes(128<<10))
}

func TestALongHangWritesLittle(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		defer r.p.StartHost(t.Context(), "session").End()
		pass(10 * time.Minute)
		assert.Less(t, sizeOf(t, r.dir), int64(32<<10))
		assert.Regexp(t, `running +(9m5[.\d]+s|10m0s) +session`, inFlightOf(t, read(t, r.dir)))
	})
}

func TestSpansThatDoNotFitAreCountedAndDoNotHideTheStuckOne(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		for range 100 {
			defer r.p.StartHost(t.Context(), "waiting").End()
		}
		pass(200 * ms)
		r.span("stuck", time.Second)
		pass(200 * ms)
		back := read(t, r.dir)
		assert.Contains(t, inFlightOf(t, back), "stuck on GPU 0")
		assert.Regexp(t, `had no room to list: [6-9]\d of`, tableOf(t, back))
		r.flush()
	}, gpulog.MaxBytes(256<<10))
}

func TestCloseListsWhatIsInFlight(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		defer r.p.StartHost(t.Context(), "young").End()
		pass(ms)
		require.NoError(t, r.log.Close())
		assert.Regexp(t, `running +1ms +young`, inFlightOf(t, read(t, r.dir)))
	})
}
