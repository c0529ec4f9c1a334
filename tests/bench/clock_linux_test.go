package bench

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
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
	truth := newClockCheck(r)
	for b.Loop() {
		pause := rand.N(200 * time.Millisecond)
		check(b, r.Spin(busy, pause))
		gate := r.Hold(s)
		check(b, truth.before.Record(s))
		span := p.Start(b.Context(), s, "k")
		check(b, truth.after.Record(s))
		check(b, r.Spin(s, 10*time.Microsecond))
		span.End()
		time.Sleep(pause)

		opened := time.Now()
		gate.Open()
		rec, err := span.Result(b.Context())
		check(b, err)
		truth.add(b, rec, opened, s)
	}
	truth.report(b)
}

// A clockCheck compares spans' starts with two events around them.
type clockCheck struct {
	before, after, probe *event.Event
	worst, stated        time.Duration
	outside              float64
}

func newClockCheck(r *fixture.Fixture) *clockCheck {
	return &clockCheck{before: r.Event(0), after: r.Event(0), probe: r.Event(0)}
}

// add takes a span that has just run, and cannot have started before released.
func (c *clockCheck) add(b *testing.B, rec profile.Record, released time.Time, idle *driver.Stream) {
	earliest, _ := place(b, c.before, c.probe, idle)
	_, latest := place(b, c.after, c.probe, idle)
	require.True(b, latest.After(released), "the benchmark's own placing is wrong")
	if earliest.Before(released) {
		earliest = released
	}
	if rec.Start.Add(rec.Uncertainty).Before(earliest) || rec.Start.Add(-rec.Uncertainty).After(latest) {
		c.outside++
	}
	c.stated = max(c.stated, rec.Uncertainty)
	c.worst = max(c.worst, rec.Start.Sub(earliest).Abs(), rec.Start.Sub(latest).Abs())
}

func (c *clockCheck) report(b *testing.B) {
	b.ReportMetric(float64(c.worst), "error-ns")
	b.ReportMetric(float64(c.stated), "stated-ns")
	b.ReportMetric(c.outside, "outside")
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
