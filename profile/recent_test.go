package profile_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/cuevent/cuevent/internal/testutil/seeded"
	"github.com/cuevent/cuevent/profile"
)

// endedAt returns a GPU span that ended at t.
func endedAt(t time.Time, name string, length time.Duration) profile.Record {
	return profile.Record{Name: name, Start: t.Add(-length), Duration: length}
}

func TestRecentShowsAnHourThatAWeekHides(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r profile.Recorder
		serve := func(d, length time.Duration) {
			for range d / (10 * time.Second) {
				time.Sleep(10 * time.Second)
				r.Handle(t.Context(), endedAt(time.Now(), "k", length))
			}
		}
		serve(7*24*time.Hour, time.Millisecond)
		serve(time.Hour, 5*time.Millisecond)
		assert.InEpsilon(t, time.Millisecond, r.Stats()[0].P99, 0.008)
		for _, d := range []time.Duration{time.Second, 5 * time.Minute, time.Hour, 1000 * time.Hour} {
			got := r.Recent(d)[0]
			assert.InDelta(t, min(d, time.Hour)/(10*time.Second), got.Count, 3, d)
			assert.InEpsilon(t, 5*time.Millisecond, got.P50, 0.008, d)
		}
		assert.Empty(t, r.Recent(0))
		assert.Empty(t, r.Recent(-time.Hour))

		time.Sleep(6 * time.Minute)
		assert.Empty(t, r.Recent(5*time.Minute))
		assert.InDelta(t, 4*6, r.Recent(10 * time.Minute)[0].Count, 3)
		time.Sleep(time.Hour)
		assert.Empty(t, r.Recent(1000*time.Hour))
	})
	assert.Empty(t, (*profile.Recorder)(nil).Recent(time.Hour))
	assert.Empty(t, new(profile.Recorder).Recent(time.Hour))
}

func TestRecentIsStatsOfTheRecentSpansAloneInWhateverOrderTheyCome(t *testing.T) {
	now := time.Now()
	span := rapid.Custom(func(t *rapid.T) profile.Record {
		length := func(label string) time.Duration { return time.Duration(rapid.Int64Range(0, 1e9).Draw(t, label)) }
		// None is near the start of the last 20 minutes, which is known only to the half minute.
		age := time.Duration(rapid.OneOf(rapid.IntRange(0, 19*60), rapid.IntRange(21*60, 4*3600)).Draw(t, "age")) * time.Second
		rec := endedAt(now.Add(-age), rapid.SampledFrom([]string{"a", "b"}).Draw(t, "name"), length("length"))
		rec.Device, rec.Queued, rec.Ended = rapid.IntRange(-1, 1).Draw(t, "device"), rec.Start.Add(-length("queue")), rec.Start.Add(length("delay"))
		rec.Traced, rec.Busy, rec.Idle = rapid.IntRange(0, 9).Draw(t, "traced") == 9, length("busy"), length("idle")
		if rapid.IntRange(0, 9).Draw(t, "failed") == 9 {
			rec.Err = assert.AnError
		}
		return rec
	})
	seeded.Check(t, func(t *rapid.T) {
		all := rapid.SliceOfN(span, 0, 200).Draw(t, "spans")
		recent := slices.DeleteFunc(slices.Clone(all), func(rec profile.Record) bool { return now.Sub(rec.Start) > 20*time.Minute })
		require.Equal(t, recorderOf(0, recent...).Stats(), recorderOf(0, all...).Recent(20*time.Minute+time.Since(now)))
	})
}

func TestASpanThatEndsInTheFutureDoesNotAgeTheRest(t *testing.T) {
	now := time.Now()
	r := recorderOf(0, endedAt(now, "k", us), endedAt(now.Add(24*time.Hour), "k", us), endedAt(now, "k", us))
	assert.Equal(t, r.Stats(), r.Recent(time.Hour))
}

func TestASpanThatFailsAfterALongHangIsRecent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := profile.NewRecorder(1)
		p := profile.New(profile.To(r))
		span := p.StartHost(t.Context(), "hung")
		time.Sleep(2 * time.Hour)
		p.Fail(assert.AnError)
		require.NoError(t, p.Close())
		span.End()
		assert.Equal(t, []profile.Stats{{Name: "hung", Device: -1, Host: true, Failed: 1}}, r.Recent(time.Minute))
	})
}
