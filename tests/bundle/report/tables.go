package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/cuevent/cuevent/internal/text"
)

func format(v float64, unit string) string {
	nanoseconds := unit == perOp || strings.HasSuffix(unit, "-ns")
	switch {
	case math.IsNaN(v):
		return "-"
	case strings.HasSuffix(unit, times):
		return fmt.Sprintf("%.3gx", v)
	case nanoseconds && v < 100:
		return fmt.Sprintf("%.1fns", v)
	case nanoseconds:
		return text.Duration(time.Duration(math.Round(v)))
	case strings.HasSuffix(unit, "-B"):
		return fmt.Sprintf("%.1f MiB", v/(1<<20))
	case strings.HasSuffix(unit, "%") && v < 1:
		return fmt.Sprintf("%.2f%%", v)
	case strings.HasSuffix(unit, "%"):
		return fmt.Sprintf("%.1f%%", v)
	}
	return fmt.Sprintf("%.4g", v)
}

// judge returns the last two cells of a row.
func judge(v, most float64, unit string) (limit, verdict string) {
	switch {
	case math.IsNaN(most):
		return "", ""
	case v > most:
		return format(most, unit), "MISSED"
	}
	return format(most, unit), "met"
}

// A page leaves out the rows of benchmarks that did not run, and counts them.
type page struct {
	strings.Builder
	header []string // of a table that has no row yet
	absent int
}

func (p *page) table(header ...string) { p.header = header }

// row is left out if the figure that it is about is NaN.
func (p *page) row(about float64, cells ...string) {
	if math.IsNaN(about) {
		p.absent++
		return
	}
	if p.header != nil {
		fmt.Fprintf(p, "\n| %s |\n%s|\n", strings.Join(p.header, " | "), strings.Repeat("|---", len(p.header)))
		p.header = nil
	}
	fmt.Fprintf(p, "| %s |\n", strings.Join(cells, " | "))
}

func (r results) tables() string {
	p := new(page)
	r.pairedTable(p)
	r.pythonTable(p)
	r.waitTable(p)
	r.exactTable(p)
	r.targetTable(p)
	if p.absent > 0 {
		fmt.Fprintf(p, "\n%d rows were not measured.\n", p.absent)
	}
	return p.String()
}

func (r results) targetTable(p *page) {
	p.table("Case", "Ours", "Against", "Ratio", "At most", "")
	for _, t := range slices.Concat(targets, waitTargets()) {
		ours, theirs := r.median(t.ours, t.unit), r.median(t.against, t.unit)
		judged, unit, ratio := ours, t.unit, ""
		if t.against != "" {
			judged, unit = ours/theirs, times
			ratio = format(judged, unit)
		}
		limit, verdict := judge(judged, t.most, unit)
		p.row(judged, t.what, format(ours, t.unit), format(theirs, t.unit), ratio, limit, verdict)
	}
}

// pairedTable gives the span of the processes' intervals, since they differ by more than each one's width.
func (r results) pairedTable(p *page) {
	p.table("Call", "Ours", "Against", "Ratio", "95% intervals", "At most", "")
	for _, t := range pairedTargets {
		ratio, interval := r.median(t.ours, times), ""
		if low, high := r.sorted(t.ours, "low-times"), r.sorted(t.ours, "high-times"); len(low) > 0 && len(high) > 0 {
			interval = fmt.Sprintf("%.2f to %.2f", low[0], high[len(high)-1])
		}
		limit, verdict := judge(ratio, t.most, times)
		p.row(ratio, t.what, format(r.median(t.ours, perOp), perOp), format(r.median(t.ours, "their-ns"), perOp),
			format(ratio, times), interval, limit, verdict)
	}
}

func (r results) pythonTable(p *page) {
	p.table("Call", "Ours", "CuPy", "PyTorch", "")
	for _, t := range againstPython {
		ours, cupy, torch := r.median(t.ours, t.unit), r.median(t.ours+"/cupy", t.unit), r.median(t.ours+"/pytorch", t.unit)
		best := min(cupy, torch)
		if math.IsNaN(cupy) {
			best = torch
		} else if math.IsNaN(torch) {
			best = cupy
		}
		_, verdict := judge(ours, math.Nextafter(best, 0), t.unit)
		p.row(ours/best, t.what, format(ours, t.unit), format(cupy, t.unit), format(torch, t.unit), verdict)
	}
}

func (r results) waitTable(p *page) {
	p.table("Kernel", "Ours: median, p95, CPU", "Blocking sync", "Spinning")
	for _, set := range waitSets {
		for _, length := range set.lengths {
			for _, pattern := range patterns {
				benchmark := set.benchmark + "/" + length + "/" + pattern
				cells := []string{set.prefix + length + " " + pattern}
				for _, way := range []string{set.way, "block", "spin"} {
					var figures []string
					for _, unit := range []string{p50, p95, cpu} {
						if v := r.median(benchmark+" "+way, unit); !math.IsNaN(v) {
							figures = append(figures, format(v, unit))
						}
					}
					cells = append(cells, strings.Join(figures, ", "))
				}
				p.row(r.median(benchmark+" "+set.way, p50), cells...)
			}
		}
	}
}
