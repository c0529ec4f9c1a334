package profile_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

func TestHostDelayIsThePartOfASpanBeforeEnd(t *testing.T) {
	at := func(d time.Duration) time.Time { return time.Unix(1e9, 0).Add(d) }
	for name, c := range map[string]struct {
		record profile.Record
		want   time.Duration
	}{
		"ended before it began":         {profile.Record{Ended: at(-50), Duration: 100}, 0},
		"ended as it began":             {profile.Record{Ended: at(0), Duration: 100}, 0},
		"ended on the way":              {profile.Record{Ended: at(30), Duration: 100}, 30},
		"ended after its work":          {profile.Record{Ended: at(500), Duration: 100}, 100},
		"uncertain":                     {profile.Record{Ended: at(30), Duration: 100, Uncertainty: 5}, 35},
		"perhaps ended after it began":  {profile.Record{Ended: at(-2), Duration: 100, Uncertainty: 5}, 3},
		"on the host":                   {profile.Record{Device: -1, Ended: at(0), Duration: 100}, 100},
		"running and still open":        {profile.Record{State: profile.StateRunning, Duration: 100}, 100},
		"running and ended":             {profile.Record{State: profile.StateRunning, Ended: at(30), Duration: 100}, 30},
		"queued":                        {profile.Record{State: profile.StateQueued}, 0},
		"a replay with no launch":       {profile.Record{Duration: 100, Uncertainty: 5}, 0},
		"a running one":                 {profile.Record{State: profile.StateRunning, Ended: at(0), Duration: 100, Uncertainty: 5}, 0},
		"negative":                      {profile.Record{Ended: at(30), Duration: -100}, 0},
		"negative and also on the host": {profile.Record{Device: -1, Duration: -100}, 0},
	} {
		c.record.Start = at(0)
		assert.Equal(t, c.want, c.record.HostDelay(), name)
	}
}

func TestHostDelayTellsAStalledHostFromASlowKernel(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		const delay, slack = 5 * time.Millisecond, float64(50 * time.Microsecond)
		p, rec := r.Profiler()
		s := r.Stream()
		for name, hold := range map[string]func(){
			"slow kernel":  func() { r.Work(s, delay) },
			"stalled host": func() { time.Sleep(delay) },
		} {
			span := p.Start(t.Context(), s, name)
			hold()
			r.Work(s, time.Millisecond)
			assert.Equal(t, delay+time.Millisecond, endedRecord(r, span).Duration)
		}
		require.NoError(t, p.Flush(r.Soon()))
		stats := rec.Stats()
		require.Len(t, stats, 2)
		slow, stalled := stats[0], stats[1]
		assert.Equal(t, slow.P99, stalled.P99)
		assert.InDelta(t, 0, slow.HostDelayP99, slack)
		assert.InDelta(t, delay, stalled.HostDelayP99, slack)
		assert.InDelta(t, delay, rec.Usage()[0].HostDelay, slack)
	})
}

func TestASpanThatWaitedItsTurnHasQueueTimeAndNoHostDelay(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		p, rec := r.Profiler()
		s := r.Stream()
		r.Work(s, 20*time.Millisecond)
		span := p.Start(t.Context(), s, "k")
		time.Sleep(5 * time.Millisecond) // which the device does not notice
		r.Work(s, time.Millisecond)
		got := endedRecord(r, span)
		require.NoError(t, p.Flush(r.Soon()))
		assert.Zero(t, got.HostDelay())
		assert.InDelta(t, 20*time.Millisecond, rec.Stats()[0].QueueMean, float64(got.Uncertainty))
	})
}

func TestOnlyALaunchGivesAReplayQueueTime(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		p, rec := r.Profiler(profile.InGraphs())
		s := r.Stream()
		g := twoLayers(r, p, s)
		require.NoError(t, g.Launch(s))
		_, err := p.Launch(t.Context(), s, g, "launch")
		require.NoError(t, errors.Join(err, p.Flush(r.Soon())))
		got := rec.Stats()[0]
		assert.Equal(t, []any{"layer 1", uint64(2), uint64(1)}, []any{got.Name, got.Count, got.Queued})
		assert.InDelta(t, 4*time.Millisecond, got.QueueMean, float64(50*time.Microsecond))
		assert.Zero(t, got.HostDelayP99)
	})
}
