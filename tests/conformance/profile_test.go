package conformance

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

func TestSpansNestAndLieWhereTheWorkRan(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		rec := profile.NewRecorder(10)
		p := fixture.Keep(profile.New(profile.To(rec)), nil)(r)
		s := r.Stream(driver.Name("main"))
		gate := r.Hold(s)
		outer := p.Start(t.Context(), s, "outer")
		r.Work(s, time.Millisecond)
		inner := p.Start(t.Context(), s, "inner")
		r.Work(s, time.Millisecond)
		inner.End()
		outer.End()
		time.Sleep(20 * time.Millisecond)
		opened := time.Now()
		gate.Open()
		require.NoError(t, p.Flush(r.Soon()))
		flushed := time.Now()

		require.Len(t, rec.Records(), 2)
		a, err := outer.Result(r.Soon())
		require.NoError(t, err)
		b, err := inner.Result(r.Soon())
		require.NoError(t, err)
		t.Logf("uncertainty %v", a.Uncertainty)
		assert.Equal(t, "main", a.Stream)
		assert.GreaterOrEqual(t, b.Duration, 990*time.Microsecond)
		assert.GreaterOrEqual(t, a.Duration, b.Duration+990*time.Microsecond)
		assert.False(t, a.Start.Add(a.Uncertainty).Before(opened), "it ran after the gate opened")
		assert.False(t, a.Start.Add(a.Duration-a.Uncertainty).After(flushed))
		assert.GreaterOrEqual(t, b.Start.Sub(a.Start)+a.Uncertainty+b.Uncertainty, 990*time.Microsecond)
	})
}

func TestHostDelayTellsASlowKernelFromAStalledHost(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		const delay = 20 * time.Millisecond
		p, _ := r.Profiler()
		s := r.Stream()
		gate := r.Hold(s) // so that the slow kernel's span is whole before it begins, however slow this machine is
		slow := p.Start(t.Context(), s, "slow kernel")
		r.Work(s, delay)
		slow.End()
		gate.Open()
		a, err := slow.Result(r.Soon())
		require.NoError(t, err)

		stalled := p.Start(t.Context(), s, "stalled host")
		require.NoError(t, s.Synchronize())
		time.Sleep(delay)
		r.Work(s, 0)
		stalled.End()
		b, err := stalled.Result(r.Soon())
		require.NoError(t, err)

		t.Logf("result: host delay %v of %v for a slow kernel, and %v of %v for a stalled host", a.HostDelay(), a.Duration, b.HostDelay(), b.Duration)
		assert.GreaterOrEqual(t, a.Duration, delay*99/100)
		assert.LessOrEqual(t, a.HostDelay(), 2*a.Uncertainty)
		assert.GreaterOrEqual(t, b.HostDelay(), delay*99/100)
	})
}
