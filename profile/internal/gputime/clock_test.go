package gputime_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile/internal/gputime"
)

const us, ms = time.Microsecond, time.Millisecond

// A probe is a device whose marks are its own time in nanoseconds. Each is reached halfway through its round trip.
type probe struct {
	epoch      time.Time
	drift      float64         // by how much its clock is fast
	roundTrips []time.Duration // of the next tries; the last one repeats
	stuck      bool            // no mark is reached
	err        error           // from Queue

	marks []gputime.Mark    // those that have been queued
	kept  [][2]gputime.Mark // with each of them
}

func (p *probe) markAt(at time.Time) gputime.Mark {
	d := at.Sub(p.epoch)
	return gputime.Mark(d + time.Duration(p.drift*float64(d)))
}

func (*probe) Open(uintptr) error { return nil }
func (*probe) Close() error       { return nil }

func (p *probe) Queue(_ uintptr, keep [2]gputime.Mark) error {
	roundTrip := p.roundTrips[0]
	if len(p.roundTrips) > 1 {
		p.roundTrips = p.roundTrips[1:]
	}
	p.marks, p.kept = append(p.marks, p.markAt(time.Now().Add(roundTrip/2))), append(p.kept, keep)
	time.Sleep(roundTrip)
	return p.err
}

func (p *probe) Reached() (gputime.Mark, error) {
	if p.stuck {
		return 0, nil
	}
	return p.marks[len(p.marks)-1], nil
}

func (*probe) Between(from, to gputime.Mark) (time.Duration, bool, error) {
	return time.Duration(to - from), true, nil
}

// A clock is a Clock with its probe.
type clock struct {
	*gputime.Clock
	*probe
	t *testing.T
}

func withClock(t *testing.T, test func(*testing.T, *clock)) {
	synctest.Test(t, func(t *testing.T) {
		k := &clock{t: t, probe: &probe{epoch: time.Now().Add(-time.Hour)}}
		k.Clock = gputime.NewClock((*core.Stream)(fixture.Sim(t).Stream()).ContextState(), k.probe)
		test(t, k)
		assert.NoError(t, k.Clock.Close())
	})
}

// prepare has an old anchor renewed with these round trips, and returns how many tries that took.
func (k *clock) prepare(roundTrips ...time.Duration) (tries int) {
	k.roundTrips, k.marks, k.kept = roundTrips, nil, nil
	require.NoError(k.t, k.Prepare())
	return len(k.marks)
}

// uncertainty places a mark of this moment with no help from the bounds, and checks that the answer holds the truth.
func (k *clock) uncertainty() time.Duration {
	now := time.Now()
	start, uncertainty, _, err := k.HostTime(k.markAt(now), now.Add(-time.Second), now.Add(time.Second))
	require.NoError(k.t, err)
	assert.WithinDuration(k.t, now, start, uncertainty)
	return uncertainty
}

func TestTheFirstAnchorIsTheTightestOfAllItsTries(t *testing.T) {
	withClock(t, func(t *testing.T, k *clock) {
		assert.Equal(t, 8, k.prepare(80*us, 60*us, 20*us, 40*us))
		assert.InDelta(t, 10*us, k.uncertainty(), float64(us))
		assert.Equal(t, [2]gputime.Mark{0, k.marks[2]}, k.kept[7], "no later try may spoil the best")

		anchor := k.marks[2]
		time.Sleep(50 * ms)
		k.prepare(30*us, 20*us)
		assert.Equal(t, [][2]gputime.Mark{{anchor, 0}, {anchor, k.marks[0]}}, k.kept, "or the anchor that is in use")
	})
}

func TestAnAnchorIsRenewedAfter50msWithTheFirstTryThatIsAboutAsTight(t *testing.T) {
	withClock(t, func(t *testing.T, k *clock) {
		assert.True(t, k.IsStale(time.Now()))
		asked := time.Now()
		k.prepare(20 * us)
		time.Sleep(time.Until(asked.Add(50*ms - 1)))
		assert.Zero(t, k.prepare(20*us))
		assert.InDelta(t, 20*us, k.uncertainty(), float64(us), "it has aged by 200 parts in a million")

		time.Sleep(time.Nanosecond)
		assert.Equal(t, 3, k.prepare(100*us, 26*us, 24*us, 2*us))
		assert.InDelta(t, 12*us, k.uncertainty(), float64(us))
		assert.False(t, k.IsStale(time.Now().Add(99*ms)))
		assert.True(t, k.IsStale(time.Now().Add(100*ms)))
	})
}

func TestALooseAnchorIsRefusedUntilTheOldOneHasAgedMore(t *testing.T) {
	withClock(t, func(t *testing.T, k *clock) {
		k.prepare(20 * us)
		time.Sleep(50 * ms)
		assert.Equal(t, 8, k.prepare(200*us))
		assert.InDelta(t, 21*us, k.uncertainty(), float64(us))

		time.Sleep(time.Second)
		assert.False(t, k.RenewIfOld(time.Now()), "after one that gave no anchor, a renewal is not worth waiting for")
		require.NoError(t, k.Prepare())
		assert.InDelta(t, 100*us, k.uncertainty(), float64(us))
	})
}

func TestASlowRenewalIsWaitedForOnlySoLongAndIsNotRepeated(t *testing.T) {
	withClock(t, func(t *testing.T, k *clock) {
		k.roundTrips = []time.Duration{time.Second, 20 * us}
		asked := time.Now()
		assert.True(t, k.RenewIfOld(asked))
		assert.True(t, k.RenewIfOld(asked.Add(gputime.AnchorPatience-1)))
		assert.False(t, k.RenewIfOld(asked.Add(gputime.AnchorPatience)))
		require.NoError(t, k.Prepare())
		assert.Len(t, k.marks, 8)
	})
}

func TestWithNoAnchorAMarkIsPlacedByItsBoundsAlone(t *testing.T) {
	withClock(t, func(t *testing.T, k *clock) {
		log := fixture.CaptureLog(t)
		k.stuck = true
		assert.Equal(t, 1, k.prepare(20*us), "more marks would only fill the stream")
		assert.Equal(t, time.Second, k.uncertainty())

		k.stuck, k.err = false, errors.New("no room")
		for range 2 {
			time.Sleep(50 * ms)
			assert.ErrorIs(t, k.Prepare(), k.err)
		}
		assert.Equal(t, time.Second, k.uncertainty())
		synctest.Wait()
		assert.Equal(t, 1, strings.Count(log.String(), "no room"))
	})
}

func TestTheAnchorNarrowsTheBoundsUnlessItContradictsThem(t *testing.T) {
	withClock(t, func(t *testing.T, k *clock) {
		at := time.Now().Add(9500) // with the events' resolution, this anchor is good to 10 µs
		k.prepare(19 * us)
		for name, test := range map[string]struct{ earliest, latest, start, uncertainty time.Duration }{
			"wide bounds":       {-ms, 3 * ms, 0, 10 * us},
			"tight bounds":      {-2 * us, 3 * us, 0, 3 * us},
			"just before them":  {4 * us, ms, 4 * us, 6 * us},
			"just after them":   {-ms, -4 * us, -4 * us, 6 * us},
			"well before them":  {ms, 3 * ms, 2 * ms, ms},
			"well after them":   {-3 * ms, -ms, -2 * ms, ms},
			"bounds that cross": {ms, -ms, ms, 0},
		} {
			start, uncertainty, _, err := k.HostTime(k.markAt(at), at.Add(test.earliest), at.Add(test.latest))
			require.NoError(t, err, name)
			assert.Equal(t, []time.Duration{test.start, test.uncertainty}, []time.Duration{start.Sub(at), uncertainty}, name)
		}
		for after, want := range map[time.Duration]bool{-time.Second: true, 99 * ms: true, 100 * ms: false} {
			_, _, final, _ := k.HostTime(k.markAt(at.Add(after)), at, at)
			assert.Equal(t, want, final, "whether a mark %v after the anchor is final", after)
		}
	})
}

func TestADriftThatHasBeenMeasuredWidensTheUncertainty(t *testing.T) {
	for _, drift := range []float64{0.01, -0.01} {
		withClock(t, func(t *testing.T, k *clock) {
			k.drift = drift
			for range 2 {
				k.prepare(20 * us)
				time.Sleep(50 * ms)
			}
			assert.InDelta(t, 2*500*us, k.uncertainty(), float64(50*us), "twice what the clocks have moved apart")
		})
	}
}

func TestADurationMayExceedTheHostsOnlyByWhatDriftExplains(t *testing.T) {
	k := gputime.NewClock(nil, nil)
	for _, test := range []struct {
		d, passed time.Duration
		possible  bool
	}{
		{0, time.Second, true},
		{-1, time.Second, false},
		{1100 * ms, time.Second, true},
		{1101 * ms, time.Second, false},
		{500, 0, true},
		{501, 0, false},
	} {
		assert.Equal(t, test.possible, k.CheckDuration(test.d, test.passed) == nil, "%v in %v", test.d, test.passed)
	}
}
