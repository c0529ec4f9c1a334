package logdiff

import "math"

// A measure is what a figure is of. Its text is the report's word for it.
type measure string

// The measures of a span's time.
const (
	mean measure = "mean"
	p50  measure = "p50"
	p95  measure = "p95"
	p99  measure = "p99"
)

// The measures of kernels.
const (
	perSpan       measure = "per span" // their time in a span
	medianPerSpan measure = "p50 per span"
	count         measure = "count" // how often one runs in a span
	medianCount   measure = "p50 count"
	length        measure = "length" // of one run
	medianLength  measure = "p50 length"
)

const failures measure = "failures" // the share of spans that failed

var quantiles = map[measure]float64{p50: 0.5, p95: 0.95, p99: 0.99, medianPerSpan: 0.5, medianCount: 0.5, medianLength: 0.5}

func (m measure) isTime() bool { return m != count && m != medianCount && m != failures }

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
	if min(before.count, after.count) < MinSamples {
		return nil
	}
	for _, m := range measures {
		var a, b estimate
		share := 1.0 // of the values, that the figure speaks for
		switch q, isQuantile := quantiles[m]; {
		case !isQuantile:
			a, b = meanOf(before, after, j.level), meanOf(after, before, j.level)
		case !hasQuantile(before, q) || !hasQuantile(after, q):
			continue
		default:
			a, b = quantileOf(before, q, m.isTime(), j.level), quantileOf(after, q, m.isTime(), j.level)
			if q > 0.5 {
				share = 1 - q
			}
		}
		noise := j.noise
		if m.isTime() {
			noise = math.Hypot(noise, timeNoise/max(a.value, b.value, 1))
		}
		f := figure{m, a.value, b.value, leastRatio(b, a, noise), 1 / leastRatio(a, b, noise), (b.value - a.value) * share * weight}
		figures = append(figures, f)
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
