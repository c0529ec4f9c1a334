package bench

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

// BenchmarkClock compares spans' starts with the truth, ten times a second, while
// another stream is kept busy. Run it with -benchtime 60s.
//
// Each span begins between two events of the benchmark's own, behind a gate. So it
// starts after the gate is opened, and between those events, which are placed on the
// host's clock straight afterwards. The error is taken from the far end of that
// bracket, so it is an upper bound.
func BenchmarkClock(b *testing.B) {
	r := fixture.GPU(b)
	s, busy, p := r.Stream(), r.Stream(), recording(b, r)
	before, after, probe := r.Event(0), r.Event(0), r.Event(0)
	var worst, stated time.Duration
	var outside float64
	for b.Loop() {
		pause := rand.N(200 * time.Millisecond)
		check(b, r.Spin(busy, pause))
		gate := r.Hold(s)
		check(b, before.Record(s))
		span := p.Start(b.Context(), s, "k")
		check(b, after.Record(s))
		check(b, r.Spin(s, 10*time.Microsecond))
		span.End()
		time.Sleep(pause)

		opened := time.Now()
		gate.Open()
		rec, err := span.Result(b.Context())
		check(b, err)
		earliest, _ := place(b, before, probe, s)
		_, latest := place(b, after, probe, s)
		require.True(b, latest.After(opened), "the benchmark's own placing is wrong")
		if earliest.Before(opened) {
			earliest = opened
		}

		if rec.Start.Add(rec.Uncertainty).Before(earliest) || rec.Start.Add(-rec.Uncertainty).After(latest) {
			outside++
		}
		stated = max(stated, rec.Uncertainty)
		worst = max(worst, rec.Start.Sub(earliest).Abs(), rec.Start.Sub(latest).Abs())
	}
	b.ReportMetric(float64(worst), "error-ns")
	b.ReportMetric(float64(stated), "stated-ns")
	b.ReportMetric(outside, "outside")
	b.ReportMetric(0, "ns/op")
}

// place returns two host times between which a recent event was reached. Each round
// trip of the probe gives such a pair, and the truth is inside all of them.
func place(b *testing.B, e, probe *event.Event, idle *driver.Stream) (earliest, latest time.Time) {
	for trip := range 16 {
		sent := time.Now()
		check(b, probe.Record(idle))
		check(b, probe.Synchronize())
		back := time.Now()
		since, err := e.Elapsed(probe)
		check(b, err)
		if t := sent.Add(-since); trip == 0 || t.After(earliest) {
			earliest = t
		}
		if t := back.Add(-since); trip == 0 || t.Before(latest) {
			latest = t
		}
	}
	return earliest, latest
}
