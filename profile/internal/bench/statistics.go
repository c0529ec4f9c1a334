package bench

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Sorted returns a sorted copy of some times.
func Sorted(times []time.Duration) []time.Duration { return slices.Sorted(slices.Values(times)) }

// Mean returns the mean of at least one time.
func Mean(times []time.Duration) (total time.Duration) {
	for _, d := range times {
		total += d
	}
	return total / time.Duration(len(times))
}

// Quantile returns the sample of the nearest rank.
func Quantile(sorted []time.Duration, q float64) time.Duration {
	return sorted[max(int(math.Ceil(q*float64(len(sorted))))-1, 0)]
}

// middleMean is the mean of the middle half. Like a median it ignores a tail, and like a mean it is finer than the timer's step.
func middleMean(times []time.Duration) time.Duration {
	quarter := len(times) / 4
	return Mean(Sorted(times)[quarter : len(times)-quarter])
}

// An Estimate is a value and its 95% confidence interval.
type Estimate struct{ Value, Low, High float64 }

// noise returns half the width of the interval, as a fraction of the value.
func (e Estimate) noise() float64 { return (e.High - e.Low) / 2 / e.Value }

// estimateOf returns what a measurement is after: the median of one piece of work, or the ratio of two.
func estimateOf(samples [][]time.Duration) Estimate {
	if len(samples) == 1 {
		return medianOf(samples[0])
	}
	return RatioOfMedians(samples[0], samples[1])
}

// medianOf bounds the median by two of the samples, so it assumes no distribution. It takes a time of 0 for 1 ns.
func medianOf(samples []time.Duration) Estimate {
	times, n := Sorted(samples), float64(len(samples))
	e := Estimate{float64(max(Quantile(times, 0.5), 1)), 0, math.Inf(1)}
	if rank := int((n+1)/2 - 0.98*math.Sqrt(n)); rank >= 1 {
		e.Low, e.High = float64(max(times[rank-1], 1)), float64(max(times[len(times)-rank], 1))
	}
	return e
}

// RatioOfMedians gives b's over a's, for samples that were taken in pairs. Each end of the interval combines
// the ends of the two medians' own that push it that way, less the part that they have in common.
func RatioOfMedians(a, b []time.Duration) Estimate {
	ofA, ofB := medianOf(a), medianOf(b)
	ratio := ofB.Value / ofA.Value
	if ofA.Low == 0 {
		return Estimate{ratio, 0, math.Inf(1)}
	}
	shared := agreement(a, b, time.Duration(ofA.Value), time.Duration(ofB.Value))
	reach := func(x, y float64) float64 {
		x, y = math.Log(x), math.Log(y)
		return math.Exp(math.Sqrt(x*x + y*y - 2*shared*x*y))
	}
	const rounding = 1 + 1e-12 // a timer's steps often put an end at exactly 1
	return Estimate{ratio, ratio / reach(ofB.Value/ofB.Low, ofA.High/ofA.Value) / rounding, ratio * reach(ofB.High/ofB.Value, ofA.Value/ofA.Low) * rounding}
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
