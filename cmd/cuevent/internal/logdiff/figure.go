package logdiff

import "math"

// A measure is what a figure is of.
type measure struct {
	name     string  // in the report
	quantile float64 // or 0 for the mean
	isTime   bool
	noise    float64 // how many times Options.Noise it may differ by between equal runs
}

// tailNoise is the noise of a tail, which is made of waits for other work, and so follows the machine's load.
const tailNoise = 8

// The measures of a span's time. The 10th percentile has so little error of its own that it would show each change of a CPU's clock.
var (
	mean = measure{"mean", 0, true, 1}
	p10  = measure{"p10", 0.1, true, 2}
	p50  = measure{"p50", 0.5, true, 1}
	p95  = measure{"p95", 0.95, true, tailNoise}
	p99  = measure{"p99", 0.99, true, tailNoise}
)

// The measures of kernels: their time in a span, how often one runs in a span, and the length of one run.
var (
	perSpan       = measure{"per span", 0, true, 1}
	medianPerSpan = measure{"p50 per span", 0.5, true, 1}
	count         = measure{"count", 0, false, 1}
	medianCount   = measure{"p50 count", 0.5, false, 1}
	length        = measure{"length", 0, true, 1}
	medianLength  = measure{"p50 length", 0.5, true, 1}
	lowLength     = measure{"p10 length", 0.1, true, 2}
)

// failures is the share of spans that failed.
var failures = measure{"failures", 0, false, 1}

// timeNoise is by how many nanoseconds any time may differ between equal runs, beside the share that Options.Noise allows.
// It matters for the shortest kernels, whose length depends on where their code and data happen to lie.
const timeNoise = 100

// A figure is one measure of a row, in both logs.
type figure struct {
	measure
	old, new  float64
	low, high float64 // the interval of new over old
	cost      float64 // the nanoseconds that the difference adds to the new log
}

func (f figure) changed() bool { return f.low > 1 || f.high < 1 }

// A judge makes the figures of one comparison.
type judge struct {
	level *level
	noise float64
}

// figures compares two series by those of the measures for which both have enough values. A rise of 1 in every value costs weight.
func (j judge) figures(before, after *series, weight float64, measures ...measure) (figures []figure) {
	if min(before.count, after.count) < minSamples {
		return nil
	}
	for _, m := range measures {
		var a, b estimate
		switch {
		case m.quantile == 0:
			a, b = meanOf(before, after, j.level), meanOf(after, before, j.level)
		case hasQuantile(before, m.quantile) && hasQuantile(after, m.quantile):
			a, b = quantileOf(before, m.quantile, m.isTime, j.level), quantileOf(after, m.quantile, m.isTime, j.level)
		default:
			continue
		}
		cost, noise := (b.value-a.value)*weight, m.noise*j.noise
		if m.quantile > 0.5 { // it speaks only for the values beyond it
			cost *= 1 - m.quantile
		}
		if m.isTime {
			noise = math.Hypot(noise, timeNoise/max(a.value, b.value, 1))
		}
		figures = append(figures, figure{m, a.value, b.value, leastRatio(b, a, noise), 1 / leastRatio(a, b, noise), cost})
	}
	return figures
}

// changes returns the first of figures that has changed, and each later one that has changed by surely more or less than all of those.
// So a span that is slower throughout has one line, and one whose tail has grown more has two.
func changes(figures []figure) (chosen []figure) {
	for _, f := range figures {
		isNews := f.changed()
		for _, c := range chosen {
			isNews = isNews && (f.low > c.high || f.high < c.low)
		}
		if isNews {
			chosen = append(chosen, f)
		}
	}
	return chosen
}
