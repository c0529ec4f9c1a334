package profile_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/internal/testutil/seeded"
	"github.com/cuevent/cuevent/profile"
)

var usageEpoch = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

// busyFor returns a span that began at start after usageEpoch, and has no host delay.
func busyFor(name string, device int, stream uint64, start, length time.Duration) profile.Record {
	return profile.Record{Name: name, Device: device, Stream: fmt.Sprint("s", stream), StreamID: stream, Start: usageEpoch.Add(start), Duration: length}
}

func TestUsageListsDevicesAndThenStreams(t *testing.T) {
	outer, late := busyFor("outer", 0, 9, 0, 40), busyFor("late", 0, 2, 90, 10)
	late.Ended = late.Start.Add(4)
	failed, unplaced := busyFor("failed", 2, 1, 0, 10), profile.Record{Device: 3, Duration: 10}
	failed.Err = assert.AnError
	r := recorderOf(7, busyFor("not kept", 0, 9, 0, 1000),
		busyFor("elsewhere", 1, 1, 500, 7), late, busyFor("inner", 0, 9, 10, 10), outer, busyFor("host", -1, 0, 0, 1000), failed, unplaced)
	before := r.Records()
	assert.Equal(t, []profile.Usage{
		{Device: 0, Busy: 50, Window: 100, HostDelay: 4, Gaps: []profile.Gap{{Start: usageEpoch.Add(40), Duration: 50, Before: outer, After: late}}},
		{Device: 1, Busy: 7, Window: 7},
		{Device: 0, Stream: "s2", StreamID: 2, Busy: 10, Window: 100, HostDelay: 4},
		{Device: 0, Stream: "s9", StreamID: 9, Busy: 40, Window: 100},
		{Device: 1, Stream: "s1", StreamID: 1, Busy: 7, Window: 7},
	}, r.Usage())
	assert.Equal(t, before, r.Records())
	for _, empty := range []*profile.Recorder{nil, {}, recorderOf(0, outer), recorderOf(9, failed)} {
		assert.Empty(t, empty.Usage())
	}
}

func TestUsageLeavesOutTheWaitOfAQueuedSpan(t *testing.T) {
	queued := busyFor("queued", 0, 1, 20, 500)
	queued.State = profile.StateQueued
	assert.Equal(t, profile.Usage{Busy: 10, Window: 10}, recorderOf(2, busyFor("ran", 0, 1, 0, 10), queued).Usage()[0])
}

func TestARenamedStreamHasOneUsage(t *testing.T) {
	later := busyFor("later", 0, 1, 10, 10)
	later.Stream = "compute"
	assert.Equal(t, []profile.Usage{{Stream: "compute", StreamID: 1, Busy: 20, Window: 20}},
		recorderOf(2, later, busyFor("earlier", 0, 1, 0, 10)).Usage()[1:])
}

func TestAStreamWithNoNameIsNotTakenForItsDevice(t *testing.T) {
	usage := recorderOf(1, profile.Record{Start: usageEpoch, Duration: 1}).Usage()
	require.Len(t, usage, 2)
	assert.NotEmpty(t, usage[1].Stream)
}

func TestAGapWithinItsNeighboursUncertaintyDoesNotCount(t *testing.T) {
	for gap, want := range map[time.Duration]int{5: 0, 6: 1} {
		before, after := busyFor("before", 0, 1, 0, 10), busyFor("after", 0, 1, 10+gap, 10)
		before.Uncertainty, after.Uncertainty = 2, 3
		assert.Len(t, recorderOf(2, before, after).Usage()[0].Gaps, want, gap)
	}
}

func TestUsageStopsAtTheLargestDuration(t *testing.T) {
	endless := busyFor("endless", 0, 1, 20, math.MaxInt64)
	got := recorderOf(3, busyFor("first", 0, 1, 0, 10), endless, busyFor("negative", 0, 1, 30, -5)).Usage()[0]
	assert.Equal(t, []time.Duration{math.MaxInt64 - 10, math.MaxInt64, 0}, []time.Duration{got.Busy, got.Window, got.HostDelay})
	assert.Len(t, got.Gaps, 1)
}

// usageByTicks finds the Usage of some spans by looking at each nanosecond. Its gaps have no neighbours.
func usageByTicks(spans []profile.Record) (u profile.Usage) {
	var busy, certain [256]bool
	first, last := time.Duration(len(busy)), time.Duration(0)
	for _, rec := range spans {
		start := rec.Start.Sub(usageEpoch)
		first, last = min(first, start), max(last, start+rec.Duration)
		for d := range rec.Duration {
			busy[start+d], certain[start+d] = true, certain[start+d] || d >= rec.HostDelay()
		}
	}
	for tick := first; tick < last; tick++ {
		switch {
		case busy[tick]:
			if u.Busy++; !certain[tick] {
				u.HostDelay++
			}
		case busy[tick-1]:
			u.Gaps = append(u.Gaps, profile.Gap{Start: usageEpoch.Add(tick), Duration: 1})
		default:
			u.Gaps[len(u.Gaps)-1].Duration++
		}
	}
	slices.SortStableFunc(u.Gaps, func(a, b profile.Gap) int { return cmp.Compare(b.Duration, a.Duration) })
	u.Window, u.Gaps = last-first, u.Gaps[:min(len(u.Gaps), 5)]
	return u
}

func TestUsageAgreesWithACountOfEveryNanosecond(t *testing.T) {
	span := rapid.Custom(func(t *rapid.T) profile.Record {
		draw := func(label string, least, most int) time.Duration {
			return time.Duration(rapid.IntRange(least, most).Draw(t, label))
		}
		rec := busyFor("k", rapid.IntRange(0, 1).Draw(t, "device"), rapid.Uint64Range(1, 2).Draw(t, "stream"),
			10*draw("tens", 0, 20)+draw("units", 0, 9), draw("length", 1, 25))
		rec.Ended = rec.Start.Add(draw("ended", -5, 30))
		return rec
	})
	seeded.Check(t, func(t *rapid.T) {
		spans := rapid.SliceOfN(span, 1, 40).Draw(t, "spans")
		windows, unlisted := map[int]time.Duration{}, 2*len(spans)
		r := recorderOf(len(spans), spans...)
		for _, got := range r.Usage() {
			own := slices.DeleteFunc(slices.Clone(spans), func(rec profile.Record) bool {
				return rec.Device != got.Device || got.Stream != "" && rec.StreamID != got.StreamID
			})
			unlisted -= len(own)
			want := usageByTicks(own)
			if slices.ContainsFunc(r.Stats(), func(s profile.Stats) bool { return s.Device == got.Device && s.WorkHidden }) {
				want.Hidden, want.HostDelay = want.HostDelay, 0
			}
			if got.Stream == "" {
				windows[got.Device] = want.Window
			}
			want.Device, want.Stream, want.StreamID, want.Window = got.Device, got.Stream, got.StreamID, windows[got.Device]
			for i, gap := range got.Gaps {
				require.Equal(t, gap.Start, gap.Before.Start.Add(gap.Before.Duration))
				require.Equal(t, gap.Start.Add(gap.Duration), gap.After.Start)
				got.Gaps[i] = profile.Gap{Start: gap.Start, Duration: gap.Duration}
			}
			require.Equal(t, want, got)
		}
		require.Zero(t, unlisted, "each span counts for one device and one stream")
	})
}

func TestUsageCountsASpanThatIsStillRunning(t *testing.T) {
	for _, ended := range []bool{true, false} {
		inBubble(t, func(t *testing.T, r *fixture.Fixture) {
			p, rec := r.Profiler()
			s := r.Stream()
			spanOf(r, p, s, 40*time.Microsecond)
			require.NoError(t, p.Flush(r.Soon()))
			hung := p.Start(t.Context(), s, "hung")
			r.Work(s, 2*time.Second)
			if ended {
				hung.End()
			}
			time.Sleep(time.Second)
			got := rec.Usage()[0]
			assert.InDelta(t, time.Second, got.Busy, float64(time.Millisecond))
			assert.InDelta(t, got.Window, got.Busy, float64(time.Millisecond))
			assert.Less(t, got.HostDelay, time.Millisecond)
			assert.Equal(t, !ended, got.Hidden > 999*time.Millisecond, "with no End, the device may have nothing to do")
			assert.False(t, got.Partial)
			hung.End()
			require.NoError(t, p.Flush(t.Context()))
		})
	}
}

func TestUsageSaysWhenSpansWereLeftOut(t *testing.T) {
	for _, sample := range []float64{1, 0.5} {
		inBubble(t, func(t *testing.T, r *fixture.Fixture) {
			p, rec := r.Profiler(profile.Sample(sample))
			s := r.Stream()
			for range 100 {
				spanOf(r, p, s, time.Millisecond)
			}
			require.NoError(t, p.Flush(r.Soon()))
			usage := rec.Usage()
			assert.Equal(t, []bool{sample < 1, sample < 1, sample < 1}, []bool{usage[0].Partial, usage[1].Partial, strings.Contains(tableOf(t, rec), "may have been busier")})
		})
	}
}
