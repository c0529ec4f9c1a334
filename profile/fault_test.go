package profile_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

func TestAWatchdogFindsAFaultThatNobodyElseAsksAbout(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		log := fixture.CaptureLog(t)
		p, rec := r.Profiler(profile.Breadcrumbs(), profile.OnStall(time.Second, nil))
		s := r.Stream(driver.Name("compute"))
		host, open := p.StartHost(t.Context(), "request"), p.Start(t.Context(), s, "open")
		require.NoError(t, r.Crash(s))
		time.Sleep(time.Minute)
		host.End()
		open.Next("after").End()
		require.NoError(t, p.Flush(r.Soon()))
		assert.Equal(t, []string{"request unknown", "open running", "after queued"}, fixture.States(rec.Records()))
		assert.Regexp(t, `^[^\n]+ suspects="open on GPU 0, compute, from \S+TestAWatchdogFinds\S+ \(\S+fault_test.go:\d+\)"\n$`, log.String())
	})
}

func TestWhereBreadcrumbsCannotBeLeftSpansAreTimedAndNothingIsGuessed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, log := fixture.Sim(t, func(api *driver.API) { api.StreamWriteValue64 = nil }), fixture.CaptureLog(t)
		p, rec := r.Profiler(profile.Breadcrumbs())
		s := r.Stream()
		require.NoError(t, resultOf(r, spanOf(r, p, s, time.Millisecond)))
		spanOf(r, p, s, time.Second)
		r.Sim.Fault(700)
		require.NoError(t, p.Flush(r.Soon()))
		synctest.Wait()
		assert.Equal(t, []string{"k finished", "k unknown"}, fixture.States(rec.Records()))
		assert.Equal(t, 1, strings.Count(log.String(), "CUDA 11.7"), log)
		assert.Contains(t, log.String(), "no span was known to be running")
	})
}

func TestASpanThatIsLeftOpenAfterItsCrashIsStillNamed(t *testing.T) {
	for name, giveUp := range map[string]func(*fixture.Fixture, *profile.Profiler, error) error{
		"Close": func(_ *fixture.Fixture, p *profile.Profiler, _ error) error { return p.Close() },
		"Flush": func(r *fixture.Fixture, p *profile.Profiler, _ error) error { return p.Flush(r.Soon()) },
		"Fail": func(r *fixture.Fixture, p *profile.Profiler, fault error) error {
			p.Fail(fmt.Errorf("my batch: %w", fault))
			return p.Flush(r.Soon())
		},
	} {
		inBubble(t, func(t *testing.T, r *fixture.Fixture) {
			log := fixture.CaptureLog(t)
			p, rec := r.Profiler(profile.Breadcrumbs())
			s := r.Stream(driver.Name("compute"))
			p.Start(t.Context(), s, "culprit")
			require.NoError(t, r.Crash(s))
			require.NoError(t, giveUp(r, p, s.Wait(r.Soon())))
			require.Equal(t, []string{"culprit running"}, fixture.States(rec.Records()), name)
			assert.ErrorIs(t, rec.Records()[0].Err, driver.ErrDeviceFault, name)
			assert.Contains(t, log.String(), `suspects="culprit on GPU 0, compute`, name)
		})
	}
}

func TestTheSuspectsOfAReplayComeWithTheStreamsThatLeftNoTrace(t *testing.T) {
	for _, sample := range []float64{1, 0} {
		inBubble(t, func(t *testing.T, r *fixture.Fixture) {
			log := fixture.CaptureLog(t)
			p, rec := r.Profiler(profile.InGraphs(), profile.Sample(sample))
			a, b := r.Stream(driver.Name("a")), r.Stream(driver.Name("b"))
			_, err := p.Launch(t.Context(), a, twoLayers(r, p, a), "launch")
			span := p.Start(t.Context(), b, "culprit")
			require.NoError(t, errors.Join(err, r.Spin(b, 2*time.Millisecond), r.Crash(b)))
			span.End()
			require.NoError(t, p.Flush(r.Soon()))
			assert.Contains(t, fixture.States(rec.Records()), "layer 1 running")
			assert.Equal(t, sample == 0, strings.Contains(log.String(), "the culprit may be one of those"))
			assert.Contains(t, log.String(), `suspects="layer 1 on GPU 0, a"`+strings.Repeat(" streams_without_breadcrumbs=b", int(sample))+"\n")
		})
	}
}

func TestAFaultFailsOnlyTheHostSpansThatItMayHaveStopped(t *testing.T) {
	inBubble(t, func(t *testing.T, healthy *fixture.Fixture) {
		dead := fixture.Sim(t)
		p, rec := healthy.Profiler()
		good, bad := healthy.Stream(), dead.Stream()
		open := func(name string, streams ...*driver.Stream) (*profile.Span, context.Context) {
			span := p.StartHost(t.Context(), name)
			ctx := profile.NewContext(t.Context(), span)
			for _, s := range streams {
				p.Start(ctx, s, "work").End()
			}
			t.Cleanup(span.End)
			return span, ctx
		}
		open("with no known work")
		open("on both", good, bad)
		_, onGood := open("on the healthy GPU", good)
		defer p.StartHost(onGood, "its child").End()
		_, onBad := open("with a grandchild on the dead GPU", good)
		middle := p.StartHost(onBad, "middle")
		p.Start(profile.NewContext(onBad, middle), bad, "work").End()
		middle.End()
		linked, _ := open("linked to the healthy GPU")
		linked.Link(spanOf(healthy, p, good, 0))
		served, _ := open("linked from the dead GPU", good)
		batch := p.Start(t.Context(), bad, "work")
		batch.Link(served)
		batch.End()
		require.NoError(t, p.Flush(healthy.Soon()))

		dead.Sim.Fault(700)
		require.ErrorIs(t, bad.Synchronize(), driver.ErrDeviceFault)
		time.Sleep(time.Minute)
		open("begun after the program knew")
		healthCheck := func() error { return resultOf(dead, p.Start(t.Context(), bad, "work")) }
		require.ErrorIs(t, healthCheck(), driver.ErrDeviceFault)
		open("begun after the profiler knew", bad)
		require.ErrorIs(t, healthCheck(), driver.ErrDeviceFault)

		require.NoError(t, p.Flush(healthy.Soon()))
		var failed []string
		for _, record := range rec.Records() {
			if record.Device < 0 && record.Err != nil {
				failed = append(failed, record.Name)
			}
		}
		assert.Equal(t, []string{"with no known work", "on both", "with a grandchild on the dead GPU", "linked from the dead GPU"}, failed)
	})
}

func TestTheLogNamesAStreamThatFaultedOutsideItsSpans(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		log := fixture.CaptureLog(t)
		p, _ := r.Profiler(profile.Breadcrumbs())
		culprit, other := r.Stream(driver.Name("culprit")), r.Stream(driver.Name("other"))
		namedSpan(r, p, other, "bystander", time.Second)
		namedSpan(r, p, other, "behind it", time.Second)
		require.NoError(t, errors.Join(r.Spin(culprit, time.Millisecond), r.Crash(culprit)))
		namedSpan(r, p, culprit, "behind the crash", 0)
		require.NoError(t, p.Flush(r.Soon()))
		assert.Regexp(t, `suspects="bystander on GPU 0, other[^"]*" streams_busy_outside_spans=culprit\n$`, log.String())
	})
}

func TestOnlyStatisticsLoseTheNamesBeyondTheLimit(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		log := fixture.CaptureLog(t)
		p, rec := r.Profiler(profile.InGraphs(), profile.MaxNames(1), profile.OnStall(time.Second, nil))
		s := r.Stream()
		g := r.Graph(s, func() {
			r.Layers(p, s, 3, func(layer int) {
				if layer == 2 {
					require.NoError(t, errors.Join(r.Spin(s, 3*time.Second), r.Crash(s)))
				}
			})
		})
		require.NoError(t, g.Launch(s))
		time.Sleep(2 * time.Second)
		assert.Equal(t, []string{"layer 2 running"}, fixture.States(p.InFlight()))
		require.NoError(t, p.Flush(r.Soon()))

		assert.Regexp(t, `(?s)spans="layer 2 on .*suspects="layer 2 on `, log.String())
		assert.Equal(t, []string{"layer 0 finished", "layer 1 finished", "layer 2 running"}, fixture.States(rec.Records()))
		counts := map[string]uint64{}
		for _, stats := range rec.Stats() {
			counts[stats.Name] = stats.Count + stats.Failed
		}
		assert.Equal(t, map[string]uint64{"layer 0": 1, profile.OtherName: 2}, counts)
		assert.Equal(t, profile.Losses{Renamed: 2}, rec.Losses())
		assert.Equal(t, []string{"layer 1 finished"}, fixture.States(rec.Slowest(profile.OtherName, 5)))
	})
}

func TestMemoryThatCannotBeHadIsAskedForSeldomAndFoundWhenItCan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls fixture.Calls
		var outOfMemory atomic.Bool
		outOfMemory.Store(true)
		r := fixture.Sim(t, fixture.Failing("MemHostAlloc", 2, &outOfMemory), calls.Count)
		fixture.CaptureLog(t)
		p, rec := r.Profiler(profile.InGraphs(), profile.Breadcrumbs())
		s := r.Stream()
		spans := func(n int) (last *profile.Span) {
			for range n {
				last = p.Start(t.Context(), s, "k")
				last.End()
			}
			return last
		}
		require.NoError(t, resultOf(r, spans(1000)))
		r.Graph(s, func() { assert.ErrorIs(t, resultOf(r, spans(1000)), driver.Result(2)) })
		assert.Equal(t, []int{20, 1}, []int{calls.Of("MemHostAlloc"), calls.Of("ModuleLoadData")})

		outOfMemory.Store(false)
		time.Sleep(time.Second)
		require.NoError(t, errors.Join(resultOf(r, spans(1)), r.Graph(s, func() { spans(1) }).Launch(s), p.Flush(r.Soon())))
		assert.Equal(t, []int{2, 1002}, []int{calls.Of("StreamWriteValue64"), int(rec.Stats()[0].Count)})
	})
}

func TestADeadGPUFailsHostSpansOnceHoweverOftenItsContextIsBorrowed(t *testing.T) {
	inBubble(t, func(t *testing.T, dead *fixture.Fixture) {
		p, rec := dead.Profiler()
		ours, err := driver.New(dead.Driver.API())
		require.NoError(t, err)
		raw := dead.Context.Raw()
		dead.Sim.Fault(700)
		for range 3 {
			time.Sleep(time.Minute)
			request := p.StartHost(t.Context(), "request")
			dead.Within(func(r *fixture.Fixture) {
				c := fixture.Keep(ours.BorrowContext(raw))(r)
				assert.ErrorIs(t, resultOf(r, p.Start(t.Context(), c.DefaultStream(), "health check")), driver.ErrDeviceFault)
			})
			request.End()
		}
		require.NoError(t, p.Flush(dead.Soon()))
		assert.Len(t, rec.Slowest("request", 3), 2, "only the one that was open when the fault was found has failed")
	})
}
