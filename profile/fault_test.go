package profile_test

import (
	"errors"
	"fmt"
	"strings"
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
			assert.Contains(t, log.String(), `suspects="layer 1 on GPU 0, a"`+strings.Repeat(" streams_without_breadcrumbs=b", int(sample))+"\n")
		})
	}
}
