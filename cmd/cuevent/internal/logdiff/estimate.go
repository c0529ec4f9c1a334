package logdiff

import (
	"math"
	"slices"
)

const (
	// minSamples is the fewest values from which anything is concluded.
	minSamples = 5
	// maxStretches is the most parts into which a series is cut, to see how a figure varies along it.
	maxStretches = 32
	// maxTimerStep is the coarsest timer that is allowed for, in nanoseconds. Some GPUs count in microseconds.
	maxTimerStep = 2000
)

// An estimate is a figure of one series, with the ends of its interval.
type estimate struct{ value, low, high float64 }

// A spread says how the values of a series vary. Each variance is relative, as a share of the square of the mean.
type spread struct {
	count                       float64
	stretches                   int
	ofValue, ofStretch, ofWhole float64 // the variance of one value, of a stretch's mean, and of the whole mean
}

func spreadOf(s *series) spread {
	sp := spread{count: float64(s.count), stretches: min(len(s.cells), maxStretches)}
	mean := s.mean()
	if mean == 0 {
		return sp
	}
	means := make([]float64, sp.stretches)
	for i, stretch := range s.stretches(sp.stretches) {
		for _, c := range stretch {
			means[i] += float64(c.mean) / mean / float64(len(stretch))
		}
	}
	sp.ofValue = max(s.squares/mean/mean-sp.count, 0) / (sp.count - 1)
	_, sp.ofStretch, sp.ofWhole = meanAndVariances(means)
	return sp
}

// meanAndVariances returns the mean of a sequence, the variance of its values, and that of the mean. The more alike neighbours are,
// the fewer independent values the sequence is worth, down to one for a steady drift or a single step.
func meanAndVariances(values []float64) (mean, ofValue, ofMean float64) {
	n := float64(len(values))
	for _, v := range values {
		mean += v
	}
	mean /= n
	var squares, steps float64
	for i, v := range values {
		step := v - values[max(i-1, 0)]
		squares, steps = squares+(v-mean)*(v-mean), steps+step*step
	}
	if steps == 0 {
		return mean, 0, 0
	}
	correlation := max(1-steps/squares/2, 0) // of neighbours, by von Neumann's ratio
	worth := max(n*(1-correlation)/(1+correlation), 1)
	ofValue = squares / (n - 1)
	return mean, ofValue, ofValue / worth
}

// meanOf estimates the mean of s, which is to be compared with that of other. It is taken to vary at least as a part of other
// with as many values would, since it may by chance have missed rare slow values, or a slow spell.
func meanOf(s, other *series, l *level) estimate {
	own, others := spreadOf(s), spreadOf(other)
	borrowed := min(others.ofWhole*others.count/own.count, others.ofValue/own.count+others.ofStretch)
	reach := l.student(own.stretches-1) * math.Sqrt(max(own.ofWhole, own.ofValue/own.count, borrowed))
	mean := s.mean()
	return estimate{mean, mean * (1 - reach), mean * (1 + reach)}
}

// valuesFor returns how many values a stretch needs for its own quantile q to mean something.
func valuesFor(q float64) int {
	if q == 0.5 {
		return 1
	}
	return int(math.Round(2 / min(q, 1-q)))
}

// hasQuantile reports whether s has enough values for quantileOf.
func hasQuantile(s *series, q float64) bool { return len(s.cells) >= minSamples*valuesFor(q) }

// quantileOf estimates quantile q of s. The interval holds two others. One comes from ranks, and is wide where the quantile could as well
// have fallen on another size of work. The other is around the quantile of a usual stretch, and is wide if there is drift. A warm-up
// that is a larger share of the shorter log moves only the first.
func quantileOf(s *series, q float64, isTime bool, l *level) estimate {
	sorted := sortedPicks(s.cells)
	n := float64(len(sorted))
	ranks := l.normal() * math.Sqrt(n*q*(1-q))
	e := estimate{atRank(sorted, n*q), atRank(sorted, n*q-ranks), atRank(sorted, n*q+ranks+1)}

	var ofStretches []float64
	for _, stretch := range s.stretches(min(len(sorted)/valuesFor(q), maxStretches)) {
		ofStretches = append(ofStretches, atRank(sortedPicks(stretch), float64(len(stretch))*q))
	}
	usual, step := trimmedMean(ofStretches, l), 0.0
	if isTime {
		step = timerStep(sorted)
	}
	e.low, e.high = min(e.low, usual.low, e.value-step), max(e.high, usual.high, e.value+step)
	return e
}

func sortedPicks(cells []cell) []float32 {
	picks := make([]float32, len(cells))
	for i, c := range cells {
		picks[i] = c.pick
	}
	slices.Sort(picks)
	return picks
}

// atRank returns the value of the nearest rank, which counts from 1.
func atRank(sorted []float32, rank float64) float64 {
	return float64(sorted[min(max(int(math.Ceil(rank)), 1), len(sorted))-1])
}

// trimmedMean estimates the mean of a sequence without its highest and lowest eighth, by Yuen's method. It changes the values.
func trimmedMean(values []float64, l *level) estimate {
	n, cut := len(values), (len(values)+1)/8
	kept := slices.Sorted(slices.Values(values))[cut : n-cut]
	for i, v := range values {
		values[i] = min(max(v, kept[0]), kept[len(kept)-1])
	}
	mean, _, _ := meanAndVariances(kept)
	_, _, variance := meanAndVariances(values)
	reach := l.student(len(kept)-1) * math.Sqrt(variance) * float64(n) / float64(len(kept))
	return estimate{mean, mean - reach, mean + reach}
}

// timerStep returns the least difference between two values, or 0 if that is too large to be a timer's step.
func timerStep(sorted []float32) (step float64) {
	for i := 1; i < len(sorted); i++ {
		if gap := float64(sorted[i] - sorted[i-1]); gap > 0 && gap <= maxTimerStep && (step == 0 || gap < step) {
			step = gap
		}
	}
	return step
}

// leastRatio returns the low end of the interval of a over b, by Fieller's method, with each side's own interval. noise is a further
// relative error, which is independent of those.
func leastRatio(a, b estimate, noise float64) float64 {
	switch {
	case a.low <= 0 || a.value <= 0:
		return 0
	case b.high <= 0:
		return math.Inf(1)
	}
	// The end is the r for which (a-rb)² is the sum of the squares of a's reach down and rb's reach up.
	down, up := a.value-a.low, b.high-b.value
	spare := a.value*a.value - down*down
	least := spare / (a.value*b.value + math.Sqrt(down*down*b.value*b.value+up*up*spare))
	if b.value <= 0 {
		return least / (1 + noise)
	}
	ratio := a.value / b.value
	return ratio / math.Exp(math.Hypot(math.Log(ratio/least), math.Log1p(noise)))
}
