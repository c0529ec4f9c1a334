package profile

import (
	"cmp"
	"math"
	"time"
)

// An estimate is a value and its 95% confidence interval.
type estimate struct{ value, low, high float64 }

func (e estimate) noise() float64 { return (e.high - e.low) / 2 / e.value }

func medianNoise(samples [][]time.Duration) float64 { return medianOf(samples[0]).noise() }

func ratioNoise(samples [][]time.Duration) float64 {
	return ratioOfMedians(samples[0], samples[1]).noise()
}

// medianOf bounds the median by two of the samples, so it assumes no distribution. It takes a time of 0 for 1 ns.
func medianOf(samples []time.Duration) estimate {
	times, n := sorted(samples), float64(len(samples))
	e := estimate{float64(max(quantile(times, 0.5), 1)), 0, math.Inf(1)}
	if rank := int((n+1)/2 - 0.98*math.Sqrt(n)); rank >= 1 {
		e.low, e.high = float64(max(times[rank-1], 1)), float64(max(times[len(times)-rank], 1))
	}
	return e
}

// ratioOfMedians gives b's over a's, for samples that were taken in pairs. Each end of the interval combines
// the ends of the two medians' own that push it that way, less the part that they have in common.
func ratioOfMedians(a, b []time.Duration) estimate {
	ofA, ofB := medianOf(a), medianOf(b)
	ratio := ofB.value / ofA.value
	if ofA.low == 0 {
		return estimate{ratio, 0, math.Inf(1)}
	}
	shared := agreement(a, b, time.Duration(ofA.value), time.Duration(ofB.value))
	reach := func(x, y float64) float64 {
		x, y = math.Log(x), math.Log(y)
		return math.Exp(math.Sqrt(x*x + y*y - 2*shared*x*y))
	}
	const rounding = 1 + 1e-12 // a timer's steps often put an end at exactly 1
	return estimate{ratio, ratio / reach(ofB.value/ofB.low, ofA.high/ofA.value) / rounding, ratio * reach(ofB.high/ofB.value, ofA.value/ofA.low) * rounding}
}

// agreement estimates the correlation of two medians, from whether a pair's samples are on the same side of
// them. It adds four pairs that show none, since even a perfect drift leaves the order within a pair to chance.
func agreement(a, b []time.Duration, medianA, medianB time.Duration) float64 {
	same := 0
	for i := range a {
		same += cmp.Compare(a[i], medianA) * cmp.Compare(b[i], medianB)
	}
	return float64(same) / float64(len(a)+4)
}
