package logdiff

import (
	"fmt"
	"slices"
)

// SlowerBy returns a line for each span that is surely slower by more than a share, such as 0.1, in any of its figures. Where a span's
// kernels take longer than it does, as in a call that does not wait for them, their sum counts as a figure of the span.
// It is an error if no span could be compared.
func (r *Report) SlowerBy(share float64) (lines []string, err error) {
	if r.spansCompared() == 0 {
		return nil, fmt.Errorf("no span has %d times in both logs, so there is nothing to judge by", minSamples)
	}
	for _, s := range r.compared {
		figures := s.figures
		if s.new.kernelTime.mean() > s.new.time.mean() {
			figures = slices.Concat(figures, s.allKernels)
		}
		if i := slices.IndexFunc(figures, func(f figure) bool { return f.low > 1+share }); i >= 0 {
			what := figures[i].name
			if i >= len(s.figures) {
				what = "kernels' time"
			}
			lines = append(lines, fmt.Sprintf("%s: its %s is up by at least %s", s.label(), what, percent(figures[i].low-1)))
		}
	}
	return lines, nil
}

func (r *Report) spansCompared() (n int) {
	for _, s := range r.compared {
		if s.place != outsideSpans {
			n++
		}
	}
	return n
}
