package profile_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/internal/stamp"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

// inBubble runs f with a simulated GPU and a clock that only waiting moves.
func inBubble(t *testing.T, f func(*testing.T, *fixture.Fixture), opts ...sim.Option) {
	synctest.Test(t, func(t *testing.T) { f(t, fixture.On(t, sim.New(opts...))) })
}

// twoLayers is a graph with spans of 1 and 2 ms.
func twoLayers(r *fixture.Fixture, p *profile.Profiler, s *driver.Stream) *driver.Graph {
	return r.Graph(s, func() { r.Layers(p, s, 2, func(i int) { r.Work(s, time.Duration(i+1)*time.Millisecond) }) })
}

func TestAReplaysRecordsGetTheStreamAndContextOfItsLaunch(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		type key struct{}
		var values []any
		p, rec := r.Profiler(profile.InGraphs(), profile.To(sinkFunc(func(ctx context.Context, rec profile.Record) {
			if rec.Name == "layer 1" {
				values = append(values, ctx.Value(key{}))
			}
		})))
		g, s := twoLayers(r, p, r.Stream(driver.Name("captured"))), r.Stream(driver.Name("launched"))
		time.Sleep(time.Hour)
		queued := time.Now()
		require.NoError(t, g.Launch(s))
		span, err := p.Launch(context.WithValue(t.Context(), key{}, "request"), s, g, "launch")
		require.NoError(t, errors.Join(err, p.Flush(r.Soon())))

		launch, err := span.Result(r.Soon())
		require.NoError(t, err)
		assert.Equal(t, 3*time.Millisecond, launch.Duration)
		assert.Equal(t, []any{nil, "request"}, values)
		ids := map[uint64]bool{}
		for _, got := range rec.Records() {
			if ids[got.ID] = true; got.Name != "layer 1" {
				continue
			}
			want := profile.Record{Name: "layer 1", ID: got.ID, Stream: "launched", StreamID: launch.StreamID,
				Start: queued.Add(time.Millisecond), Uncertainty: got.Uncertainty, Duration: 2 * time.Millisecond}
			if len(got.Links) > 0 {
				want.Parent, want.Links = launch.ID, []uint64{launch.ID}
				want.Queued, want.Ended, want.Start = queued, queued, queued.Add(4*time.Millisecond)
			}
			assert.WithinDuration(t, want.Start, got.Start, got.Uncertainty)
			assert.Less(t, got.Uncertainty, 20*time.Microsecond, "after an idle hour")
			got.Start = want.Start
			assert.Equal(t, want, got)
		}
		assert.Len(t, ids, 5)
	})
}

func TestTenThousandReplaysQueuedAtOnceAreAllRecorded(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		rec := profile.NewRecorder(0)
		p := fixture.Keep(profile.New(profile.To(rec), profile.InGraphs()), nil)(r)
		s := r.Stream()
		g := r.Graph(s, func() { r.Layers(p, s, 20, func(int) {}) })
		gate := r.Hold(s)
		for range 10_000 {
			require.NoError(t, g.Launch(s))
		}
		gate.Open()
		require.NoError(t, p.Flush(r.Soon()))
		assert.Zero(t, p.Losses())
		require.Len(t, rec.Stats(), 20)
		for _, stats := range rec.Stats() {
			assert.Equal(t, []uint64{10_000, 0}, []uint64{stats.Count, stats.Failed})
		}
	})
}

func TestAStampIsPlacedWithinItsUncertaintyWhateverTheDrift(t *testing.T) {
	for _, ppm := range []float64{-150, 15, 5000} {
		inBubble(t, func(t *testing.T, r *fixture.Fixture) {
			p, rec := r.Profiler(profile.InGraphs())
			s := r.Stream()
			g := twoLayers(r, p, s)
			for _, idle := range []time.Duration{time.Second, 70 * time.Millisecond, 0, time.Minute, 30 * time.Millisecond} {
				time.Sleep(idle)
				launched := time.Now()
				require.NoError(t, errors.Join(g.Launch(s), p.Flush(r.Soon())))
				got := rec.Records()[len(rec.Records())-1]
				assert.WithinDuration(t, launched.Add(time.Millisecond), got.Start, got.Uncertainty, "%v ppm, after %v", ppm, idle)
			}
		}, sim.Drift(ppm))
	}
}

func TestTheResultOfACapturedSpanIsItsFirstRecord(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		p, rec := r.Profiler(profile.InGraphs())
		s := r.Stream()
		capture := func() (span *profile.Span, g *driver.Graph) {
			g = r.Graph(s, func() { span = spanOf(r, p, s, time.Millisecond) })
			return span, g
		}
		span, g := capture()
		_, err := span.Result(r.Briefly())
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Empty(t, p.InFlight())
		require.NoError(t, errors.Join(g.Launch(s), g.Launch(s), g.Close()))
		first, err := span.Result(r.Soon())
		require.NoError(t, errors.Join(err, p.Flush(r.Soon())))
		assert.Equal(t, rec.Records()[0], first)

		span, g = capture()
		require.NoError(t, g.Close())
		assert.ErrorContains(t, resultOf(r, span), "its graph was destroyed")
		span, _ = capture()
		require.NoError(t, p.Close())
		assert.ErrorContains(t, resultOf(r, span), "the profiler was closed")
		assert.Len(t, rec.Records(), 2)
	})
}

func TestASpanMustBeWhollyInOneCapture(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		p, rec := r.Profiler(profile.InGraphs())
		s := r.Stream()
		var leaves, changes *profile.Span
		enters := p.Start(t.Context(), s, "enters")
		g := r.Graph(s, func() {
			enters.Next("inside").End()
			leaves, changes = p.Start(t.Context(), s, "leaves"), p.Start(t.Context(), s, "changes")
		})
		leaves.End()
		r.Graph(s, func() {
			changes.End()
			_, err := p.Launch(t.Context(), s, g, "launch")
			assert.ErrorIs(t, err, driver.ErrCapturing)
		})
		for _, span := range []*profile.Span{enters, leaves, changes} {
			assert.ErrorIs(t, resultOf(r, span), driver.ErrCapturing)
		}
		require.NoError(t, errors.Join(g.Launch(s), p.Flush(r.Soon())))
		assert.Equal(t, []string{"enters unknown", "leaves unknown", "changes unknown", "launch unknown", "inside finished"}, fixture.States(rec.Records()))
		assert.Empty(t, p.InFlight(), "half a span is no hang")
	})
}

func TestLaunchWorksWithoutAProfilerAndReportsItsFailure(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		s, ran := r.Stream(), 0
		g := r.Graph(s, func() { require.NoError(t, r.Sim.RunFunc(s, 0, func() { ran++ })) })
		closed, _ := r.Profiler()
		require.NoError(t, closed.Close())
		for _, p := range []*profile.Profiler{nil, {}, closed, profile.New(profile.Sample(0))} {
			span, err := p.Launch(t.Context(), s, g, "launch")
			assert.NoError(t, err)
			assert.Error(t, resultOf(r, span))
		}
		require.NoError(t, s.Wait(r.Soon()))
		assert.Equal(t, 4, ran)

		p, _ := r.Profiler(profile.InGraphs())
		span, err := p.Launch(t.Context(), s, nil, "launch")
		assert.ErrorIs(t, err, driver.ErrClosed)
		assert.Equal(t, err, resultOf(r, span))
	})
}

func TestReplaysAreSampledWhole(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		const replays = 200
		p, rec := r.Profiler(profile.InGraphs(), profile.Sample(0.5))
		s := r.Stream()
		g := twoLayers(r, p, s)
		for range replays {
			_, err := p.Launch(t.Context(), s, g, "launch")
			require.NoError(t, errors.Join(err, g.Launch(s)))
		}
		require.NoError(t, p.Flush(r.Soon()))
		counts := map[string]int{}
		for _, got := range rec.Records() {
			counts[got.Name+strings.Repeat(" linked", len(got.Links))]++
		}
		assert.Equal(t, []int{counts["launch"], counts["launch"], counts["layer 0"]}, []int{counts["layer 0 linked"], counts["layer 1 linked"], counts["layer 1"]})
		assert.InDelta(t, replays/2, counts["layer 0"], replays/2-1)
		assert.EqualValues(t, 5*replays-len(rec.Records()), p.Losses().Unsampled)
	})
}

func TestCopiesOfAGraphThatRunAtOnceAreNeverPairedWithEachOther(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		p, rec := r.Profiler(profile.InGraphs())
		api, c, a, b := r.Driver.API(), r.Context.Raw(), r.Stream(), r.Stream()
		require.Zero(t, api.StreamBeginCapture(c, a.Raw()))
		spanOf(r, p, a, 10*time.Millisecond)
		graph, _ := api.StreamEndCapture(c, a.Raw())
		one, _ := api.GraphInstantiate(c, graph)
		two, _ := api.GraphInstantiate(c, graph)
		for _, apart := range []time.Duration{3 * time.Millisecond, 11 * time.Millisecond} {
			require.Zero(t, api.GraphLaunch(c, one, a.Raw()))
			time.Sleep(apart)
			require.Zero(t, api.GraphLaunch(c, two, b.Raw()))
			require.NoError(t, errors.Join(b.Wait(r.Soon()), p.Flush(r.Soon())))
		}
		require.Zero(t, api.GraphDestroy(c, graph)|api.GraphExecDestroy(c, one)|api.GraphExecDestroy(c, two))

		assert.Equal(t, profile.Losses{Overrun: 2}, p.Losses())
		assert.Equal(t, []uint64{2, uint64(20 * time.Millisecond)}, []uint64{rec.Stats()[0].Count, uint64(rec.Stats()[0].Total)})
		var table strings.Builder
		require.NoError(t, rec.WriteTable(&table))
		assert.Contains(t, table.String(), "could not be paired: 2")
	})
}

func TestFailAndCloseReachTheSpanThatAReplayIsIn(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		p, rec := r.Profiler(profile.InGraphs())
		other, otherRec := r.Profiler(profile.InGraphs())
		s, mine := r.Stream(), errors.New("mine")
		g := r.Graph(s, func() {
			defer other.Start(t.Context(), s, "other").End()
			r.Layers(p, s, 3, func(int) { r.Work(s, time.Second) })
		})
		require.NoError(t, g.Launch(s))
		time.Sleep(500 * time.Millisecond)
		p.Fail(mine)
		require.NoError(t, g.Launch(s))
		time.Sleep(4 * time.Second)
		require.NoError(t, errors.Join(p.Close(), other.Flush(r.Soon())))

		records := rec.Records()
		require.Equal(t, []string{"layer 0 unknown", "layer 1 unknown", "layer 2 unknown", "layer 0 finished", "layer 1 unknown"}, fixture.States(records))
		for _, failed := range records[:3] {
			assert.Equal(t, []any{mine, failed.Start}, []any{failed.Err, failed.Queued})
		}
		assert.ErrorIs(t, records[4].Err, driver.ErrClosed)
		assert.Equal(t, 3*time.Second, otherRec.Records()[0].Duration)
	})
}

func TestPrefillLoadsTheKernelsSoThatACaptureDoesNotWait(t *testing.T) {
	var calls fixture.Calls
	r := fixture.Sim(t, calls.Count)
	p, _ := r.Profiler(profile.Prefill(r.Context, 4), profile.InGraphs(), profile.Breadcrumbs())
	held, s := r.Stream(), r.Stream()
	gate := r.Hold(held)
	allocated := calls.Of("MemHostAlloc")
	_, err := p.Launch(t.Context(), s, twoLayers(r, p, s), "launch")
	require.NoError(t, errors.Join(err, p.Flush(r.Soon())))
	assert.Equal(t, []int{1, allocated}, []int{calls.Of("ModuleLoadData"), calls.Of("MemHostAlloc")})
	gate.Open()
}

func TestAContextHasALimitOfStampsAndGetsThemBackWithTheirGraph(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		p, rec := r.Profiler(profile.InGraphs())
		s := r.Stream()
		var last *profile.Span
		full := r.Graph(s, func() {
			last = p.Start(t.Context(), s, "k")
			for range stamp.Marks - 2 {
				last = last.Next("k")
			}
			last.End()
		})
		assert.ErrorContains(t, resultOf(r, last), "65535 stamps, which is the limit")
		require.NoError(t, errors.Join(p.Close(), full.Launch(s), full.Close(), s.Wait(r.Soon())))
		synctest.Wait()
		assert.Len(t, rec.Records(), 1)

		p, rec = r.Profiler(profile.InGraphs())
		require.NoError(t, errors.Join(twoLayers(r, p, s).Launch(s), p.Flush(r.Soon())))
		assert.Equal(t, []string{"layer 0 finished", "layer 1 finished"}, fixture.States(rec.Records()), "and nothing of the old graph")
		assert.Zero(t, p.Losses())
	})
}

func TestARingPassesToTheNextWrapperOfItsContext(t *testing.T) {
	var calls fixture.Calls
	g := sim.New()
	t.Cleanup(func() { assert.NoError(t, g.Check()) })
	owner := fixture.Bare(t, g.Driver())
	d, theirs := fixture.Bare(t, g.Driver(), calls.Count), owner.Stream()
	require.NoError(t, d.Context.Close())
	var graphs []*driver.Graph
	for range 3 {
		c := fixture.Keep(d.Driver.BorrowContext(owner.Context.Raw()))(d)
		s := fixture.Keep(c.BorrowStream(theirs.Raw()))(d)
		p, rec := d.Profiler(profile.InGraphs())
		graphs = append(graphs, owner.Graph(theirs, func() { p.Start(t.Context(), s, "k").End() }))
		for _, graph := range graphs {
			require.NoError(t, graph.Launch(theirs))
		}
		require.NoError(t, errors.Join(p.Close(), s.Close(), c.Close()))
		assert.Len(t, rec.Records(), 1)
	}
	assert.Equal(t, []int{1, 0}, []int{calls.Of("ModuleLoadData"), calls.Of("ModuleUnload")})

	for _, graph := range graphs {
		require.NoError(t, graph.Close())
	}
	assert.Zero(t, calls.Of("ModuleUnload"), "a context that has been handed back is left alone")
	require.NoError(t, fixture.Keep(d.Driver.BorrowContext(owner.Context.Raw()))(d).Close())
	assert.Equal(t, 1, calls.Of("ModuleUnload"))
}

func TestACaptureCanTakeTheMarksOfAGraphThatCameAndWentMeanwhile(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		p, rec := r.Profiler(profile.InGraphs())
		s, other := r.Stream(), r.Stream()
		g := r.Graph(s, func() {
			defer p.Start(t.Context(), s, "older").End()
			newer := twoLayers(r, p, other)
			require.NoError(t, errors.Join(newer.Launch(other), newer.Close()))
			time.Sleep(time.Second)
		})
		require.NoError(t, errors.Join(g.Launch(s), p.Flush(r.Soon())))
		assert.Equal(t, []string{"layer 0 finished", "layer 1 finished", "older finished"}, fixture.States(rec.Records()))
		assert.Zero(t, p.Losses())
	})
}

func TestAGraphOfOursNeedsNoUserObjectAndIsFollowedUntilItsLastReplay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t, func(api *driver.API) { api.GraphRetainUserObject = nil })
		p, rec := r.Profiler(profile.InGraphs())
		held, s := r.Stream(), r.Stream()
		ours, shared := twoLayers(r, p, s), twoLayers(r, p, s)
		gate := r.Hold(held)
		require.Zero(t, r.Driver.API().GraphLaunch(r.Context.Raw(), shared.Raw(), held.Raw()))
		require.NoError(t, errors.Join(ours.Launch(held), ours.Close(), shared.Close()))
		time.Sleep(time.Minute)
		require.NoError(t, errors.Join(twoLayers(r, p, s).Launch(s), s.Wait(r.Soon())), "which must not take their marks")
		gate.Open()
		require.NoError(t, p.Flush(r.Soon()))
		assert.Len(t, rec.Records(), 6)
		assert.Zero(t, p.Losses())
	})
}

func TestTheMarksOfSharedGraphsComeBackInTheEnd(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		p, rec := r.Profiler(profile.InGraphs())
		s := r.Stream()
		for range 9 {
			g := r.Graph(s, func() {
				for range stamp.Marks / 16 {
					p.Start(t.Context(), s, "k").End()
				}
			})
			g.Raw()
			require.NoError(t, g.Close())
			time.Sleep(time.Second)
		}
		assert.Empty(t, rec.Records(), "a span that had no mark would have failed")
	})
}

func TestEveryReplayIsOnTheStreamOfItsOwnLaunchHoweverTheyAreMixed(t *testing.T) {
	for seed := range uint64(40) {
		synctest.Test(t, func(t *testing.T) {
			var failing atomic.Bool
			r, random := fixture.Sim(t, fixture.Failing("GraphLaunch", 1, &failing)), rand.New(rand.NewPCG(seed, 0))
			p, rec := r.Profiler(profile.InGraphs())
			captured, streams := r.Stream(), []*driver.Stream{r.Stream(driver.Name("a")), r.Stream(driver.Name("b"))}
			g := r.Graph(captured, func() { spanOf(r, p, captured, time.Millisecond) })
			var want, got []string
			for range 30 {
				i, inSpan := random.IntN(5)/4, random.IntN(6) == 0
				failing.Store(random.IntN(6) == 0)
				var err error
				if inSpan {
					_, err = p.Launch(t.Context(), streams[i], g, "launch")
				} else {
					err = g.Launch(streams[i])
				}
				if err == nil {
					want = append(want, fmt.Sprint("ab"[i:i+1], inSpan))
				}
				switch random.IntN(30) {
				case 0:
					g.Raw()
				case 1, 2:
					p.Fail(assert.AnError)
				case 3, 4, 5, 6:
					time.Sleep(time.Duration(random.IntN(40)) * time.Millisecond)
				}
			}
			require.NoError(t, errors.Join(p.Flush(r.Soon()), streams[0].Wait(r.Soon()), streams[1].Wait(r.Soon()), p.Flush(r.Soon())))
			for _, record := range rec.Records() {
				if record.Name == "k" {
					got = append(got, fmt.Sprint(record.Stream, record.Parent != 0))
				}
			}
			assert.Equal(t, want, got, "seed %d", seed)
			assert.Zero(t, p.Losses(), "seed %d", seed)
		})
	}
}
