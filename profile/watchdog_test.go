package profile_test

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

// stallsOf returns a profiler with a limit of a second. reports gives each stall so far, with when it was reported and its Duration.
func stallsOf(r *fixture.Fixture, opts ...profile.Option) (p *profile.Profiler, reports func() []string) {
	const step = 100 * time.Millisecond
	var mu sync.Mutex
	var all []string
	start := time.Now()
	p, _ = r.Profiler(append(opts, profile.OnStall(time.Second, func(stalled []profile.Record) {
		mu.Lock()
		defer mu.Unlock()
		for _, rec := range stalled {
			all = append(all, fmt.Sprint(rec.Name, " ", rec.State, " for ", rec.Duration.Truncate(step), " at ", time.Since(start).Truncate(step)))
		}
	}))...)
	return p, func() []string {
		require.NoError(r.T, p.Flush(r.Soon()))
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(all)
	}
}

func namedSpan(r *fixture.Fixture, p *profile.Profiler, s *driver.Stream, name string, d time.Duration) {
	defer p.Start(r.T.Context(), s, name).End()
	r.Work(s, d)
}

func TestOnStallReportsAStreamThatDoesNotMoveAndNoOther(t *testing.T) {
	const ms = time.Millisecond
	type queue struct {
		span func(name string, d time.Duration)
		work func(d time.Duration)
		p    *profile.Profiler
		s    *driver.Stream
		r    *fixture.Fixture
	}
	launch := func(q queue, layers int, d time.Duration) {
		side := q.r.Stream()
		require.NoError(q.r.T, q.r.Graph(side, func() { q.r.Layers(q.p, side, layers, func(int) { q.r.Work(side, d) }) }).Launch(q.s))
	}
	for name, test := range map[string]struct {
		queue func(queue)
		want  []string
	}{
		"stuck before its first span": {
			func(q queue) { q.work(5000 * ms); q.span("head", ms); q.span("behind", ms) },
			[]string{"head queued for 1s at 1s"},
		},
		"stuck between spans, twice": {
			func(q queue) {
				q.span("a", 500*ms)
				q.work(2000 * ms)
				q.span("b", 500*ms)
				q.work(2000 * ms)
				q.span("c", ms)
			},
			[]string{"b queued for 1s at 1.5s", "c queued for 1s at 4s"},
		},
		"idle, and then stuck": {
			func(q queue) { q.span("a", ms); time.Sleep(3000 * ms); q.work(2000 * ms); q.span("b", ms) },
			[]string{"b queued for 1s at 4s"},
		},
		"stuck in a span, behind which others come later": {
			func(q queue) { q.span("stuck", 5000*ms); q.span("a", ms); time.Sleep(2000 * ms); q.span("b", ms) },
			[]string{"stuck running for 1s at 1s"},
		},
		"stuck in a span, with nothing behind it at first": {
			func(q queue) { q.span("stuck", 5000*ms); time.Sleep(2000 * ms); q.span("a", ms) },
			[]string{"stuck running for 1s at 1s"},
		},
		"stuck inside a span that was reported long before": {
			func(q queue) {
				defer q.p.Start(q.r.T.Context(), q.s, "outer").End()
				for range 4 {
					q.span("step", 500*ms)
				}
				q.work(2000 * ms)
				q.span("head", ms)
			},
			[]string{"outer running for 1s at 1s", "head queued for 1s at 3s"},
		},
		"stuck inside a span that was reported while it was idle": {
			func(q queue) {
				defer q.p.Start(q.r.T.Context(), q.s, "idle").End()
				time.Sleep(3000 * ms)
				q.work(2000 * ms)
				q.span("head", ms)
				time.Sleep(3000 * ms)
			},
			[]string{"idle running for 1s at 1s", "head queued for 1s at 4s"},
		},
		"borrowed anew for each span of a long queue that moves, and then stuck": {
			func(q queue) {
				raw, err := q.r.Stream().Detach()
				require.NoError(q.r.T, err)
				for i := range 30 {
					q.r.Within(func(r *fixture.Fixture) {
						s := fixture.Keep(r.Context.BorrowStream(raw))(r)
						r.Work(s, time.Duration(i/29)*2000*ms)
						namedSpan(r, q.p, s, fmt.Sprint("request ", i), 100*ms)
					})
				}
				fixture.Keep(q.r.Context.StreamFromRaw(raw))(q.r)
			},
			[]string{"request 29 queued for 1s at 3.9s"},
		},
		"stuck before a replay": {
			func(q queue) { q.work(5000 * ms); launch(q, 2, ms); time.Sleep(100 * ms); q.span("behind", ms) },
			[]string{"layer 0 queued for 1s at 1s"},
		},
		"stuck between the spans of each replay": {
			func(q queue) {
				side := q.r.Stream()
				g := q.r.Graph(side, func() {
					namedSpan(q.r, q.p, side, "a", 100*ms)
					q.r.Work(side, 1500*ms)
					namedSpan(q.r, q.p, side, "b", 0)
				})
				for range 2 {
					require.NoError(q.r.T, g.Launch(q.s))
					time.Sleep(5000 * ms)
				}
			},
			[]string{"b queued for 1s at 1.1s", "b queued for 1s at 6.1s"},
		},
		"a long queue of replays that moves, after an idle time": {
			func(q queue) {
				g := q.r.Graph(q.s, func() { q.work(600 * ms); q.span("layer", 600*ms) })
				for range 2 {
					require.NoError(q.r.T, errors.Join(g.Launch(q.s), g.Launch(q.s), g.Launch(q.s)))
					time.Sleep(8000 * ms)
				}
			},
			nil,
		},
		"stuck while another library replays its graph elsewhere": {
			func(q queue) {
				launch, err := q.r.Capture(q.s, func() error { q.span("layer", ms); return nil })
				require.NoError(q.r.T, err)
				q.work(3000 * ms)
				q.span("head", ms)
				for other := q.r.Stream(); q.p.InFlight() != nil; time.Sleep(100 * ms) {
					require.NoError(q.r.T, launch(other))
				}
			},
			[]string{"head queued for 1s at 1s"},
		},
		"a long queue that moves": {
			func(q queue) {
				for range 10 {
					q.work(800 * ms)
					q.span("step", 800*ms)
				}
			},
			nil,
		},
		"behind a long replay that moves": {func(q queue) { launch(q, 10, 500*ms); q.span("behind", ms) }, nil},
		"behind a replay that is stuck": {
			func(q queue) { launch(q, 1, 5000*ms); time.Sleep(2000 * ms); q.span("behind", ms) },
			[]string{"layer 0 running for 1s at 1s"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(_ *testing.T, r *fixture.Fixture) {
				p, reports := stallsOf(r, profile.InGraphs(), profile.Prefill(r.Context, 32))
				s := r.Stream()
				test.queue(queue{func(name string, d time.Duration) { namedSpan(r, p, s, name, d) }, func(d time.Duration) { r.Work(s, d) }, p, s, r})
				time.Sleep(20 * time.Second)
				assert.Equal(t, test.want, reports())
			})
		})
	}
}

func TestAStreamThatIsHeldUpShowsInFlightInTheTableAndInTheLog(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		log := fixture.CaptureLog(t)
		p, rec := r.Profiler(profile.OnStall(time.Second, nil))
		s := r.Stream(driver.Name("compute"))
		namedSpan(r, p, s, "before", 2*time.Second/3)
		gate := r.Hold(s)
		defer gate.Open()
		namedSpan(r, p, s, "head", 0)
		namedSpan(r, p, s, "behind", 0)
		time.Sleep(4 * time.Second)

		got := p.InFlight()
		require.Equal(t, []string{"head queued", "behind queued"}, fixture.States(got))
		assert.InDelta(t, 10.0/3, got[0].Duration.Seconds(), 0.001)
		assert.Zero(t, got[1].Duration)
		assert.Contains(t, tableOf(t, rec), "head on GPU 0, compute; the stream has not moved for 3.333s\n")
		assert.Regexp(t, `^[^\n]+ streams have not moved [^\n]+ waiting="head on GPU 0, compute"\n$`, log.String())
	})
}

func TestTheNextSpanOfAReplayIsInFlightOnlyWhileItIsTheHeadOfItsStream(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		p, rec := r.Profiler(profile.InGraphs(), profile.Prefill(r.Context, 8))
		s := r.Stream()
		g := twoLayers(r, p, s)
		namedSpan(r, p, s, "before", time.Second)
		gate := r.Hold(s)
		require.NoError(t, errors.Join(g.Launch(s), g.Launch(s)))
		assert.Equal(t, []string{"before running"}, fixture.States(p.InFlight()))
		time.Sleep(3 * time.Second)
		head := p.InFlight()
		require.Equal(t, []string{"layer 0 queued"}, fixture.States(head))
		assert.InDelta(t, 2, head[0].Duration.Seconds(), 0.001)
		gate.Open()
		require.NoError(t, p.Flush(r.Soon()))
		assert.Empty(t, p.InFlight())
		assert.Equal(t, head[0].ID, rec.Records()[1].ID)
	})
}

func TestASpanWhoseStartIsStalledOnAFullStreamIsItsHead(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		p, reports := stallsOf(r, profile.Prefill(r.Context, 8))
		s := r.Stream()
		_, end := r.Fill(func() error { return r.Spin(s, 0) }, s)
		time.AfterFunc(2*time.Second, end)
		p.Start(t.Context(), s, "stalled").End()
		got := reports()
		require.Len(t, got, 1)
		assert.Contains(t, got[0], "stalled queued for 1s at ")
	}, sim.QueueLimit(8))
}

func TestWatchingIdleSpansCostsTheSameHoweverManyThereAre(t *testing.T) {
	cost := func(spans int) (calls int, bytes uint64) {
		synctest.Test(t, func(t *testing.T) {
			var counted fixture.Calls
			r := fixture.Sim(t, counted.Count)
			p, _ := r.Profiler(profile.MaxInFlight(1<<20), profile.OnStall(time.Minute, nil), profile.OnStall(100*time.Millisecond, func([]profile.Record) {}))
			idle, held := r.Stream(), r.Stream()
			gate := r.Hold(held)
			for i := range spans {
				defer p.StartHost(t.Context(), "request").End()
				defer p.Start(t.Context(), idle, "running").End()
				if i%20 == 0 {
					defer p.Start(t.Context(), held, "queued").End()
				}
			}
			defer gate.Open()
			time.Sleep(time.Second)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			calls = -counted.Of("")
			time.Sleep(time.Second)
			runtime.ReadMemStats(&after)
			calls, bytes = calls+counted.Of(""), after.TotalAlloc-before.TotalAlloc
		})
		return calls, bytes
	}
	fewCalls, _ := cost(20)
	calls, bytes := cost(1000)
	assert.InEpsilon(t, fewCalls, calls, 0.1)
	if !fixture.Race { // under which counting a call allocates
		assert.Less(t, bytes, uint64(1<<20))
	}
}
