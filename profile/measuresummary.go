package profile

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cuevent/cuevent/internal/text"
)

// steadySamples is the fewest samples whose noise is judged.
const steadySamples = 50

// A Summary describes the samples that [Measure] took.
type Summary struct {
	Median, Mean      time.Duration
	Min, P5, P95, Max time.Duration
	Samples           int

	// Empty is the median of a window with no work in it. The other times include
	// about this much; it is not subtracted, because work can hide part of it.
	Empty time.Duration

	// Held reports whether each sample was queued in full before it began. If not,
	// the times include any delay on the host.
	Held bool
}

// Spread returns P95 minus P5.
func (s Summary) Spread() time.Duration { return s.P95 - s.P5 }

// String gives the main figures on one line.
func (s Summary) String() string {
	line := fmt.Sprintf("median %s (p5 %s, p95 %s) of %d samples; an empty window reads %s",
		text.Duration(s.Median), text.Duration(s.P5), text.Duration(s.P95), s.Samples, text.Duration(s.Empty))
	if !s.Held {
		line += "; not held, so host delays are included"
	}
	if s.Median <= s.Empty {
		line += "; the work took no time, so it may be on another stream"
	}
	return line
}

// summarize sorts times, which must not be empty.
func summarize(times []time.Duration) Summary {
	slices.Sort(times)
	var total time.Duration
	for _, d := range times {
		total += d
	}
	return Summary{
		Median: quantile(times, 0.5), Mean: total / time.Duration(len(times)),
		Min: times[0], P5: quantile(times, 0.05), P95: quantile(times, 0.95), Max: times[len(times)-1],
		Samples: len(times),
	}
}

// quantile is the sample of the nearest rank.
func quantile(sorted []time.Duration, q float64) time.Duration {
	return sorted[max(int(math.Ceil(q*float64(len(sorted))))-1, 0)]
}

// steady sorts times, and reports whether the median's 95% confidence interval is
// within noise of it. The interval is by rank, so it assumes no distribution.
func steady(times []time.Duration, noise float64) bool {
	slices.Sort(times)
	reach := 0.98 / math.Sqrt(float64(len(times)))
	width := quantile(times, 0.5+reach) - quantile(times, 0.5-reach)
	return float64(width)/2 <= noise*float64(quantile(times, 0.5))
}
