package logdiff

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/cuevent/cuevent/internal/text"
)

// Unless all is asked for, so many kernels are listed under a span, and so many spans in each list but that of the changes.
const (
	maxKernelLines = 10
	maxListed      = 20
)

// Text returns the report for a terminal. With all, it has every span and kernel, whether it changed or not.
func (r *Report) Text(all bool) string {
	var b strings.Builder
	// Names come last, where neither their length nor wide characters can move the figures.
	p := printer{tabwriter.NewWriter(&b, 0, 0, 2, ' ', tabwriter.AlignRight), all}
	p.line("old: %s", r.old.describe())
	p.line("new: %s", r.new.describe())
	p.changes(r.compared)
	p.onlyIn("old", r.went)
	p.onlyIn("new", r.came)
	p.failures(r.failing)
	p.tooFew(r.tooFew)
	p.line("")
	for _, line := range slices.Concat(r.summary(), r.old.omissions("old"), r.new.omissions("new")) {
		p.line("%s", line)
	}
	_ = p.Flush() // a Builder does not fail
	return b.String()
}

type printer struct {
	*tabwriter.Writer
	all bool
}

func (p printer) line(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

// listed returns how many of n items to list, and a function that then counts the rest.
func (p printer) listed(n, most int, indent string) (int, func()) {
	if p.all || n <= most {
		return n, func() {}
	}
	return most, func() { p.line("%sand %d more, which -all lists", indent, n-most) }
}

func (p printer) changes(results []*spanResult) {
	heading := "\ncost\tchange\tinterval\told\tnew\tof\tspans\t  name\n"
	for _, s := range results {
		if !p.all && !s.changed() {
			continue
		}
		_, _ = io.WriteString(p, heading)
		heading = ""
		if s.place == outsideSpans {
			p.line("\t\t\t\t\t\t\t  %s", s.label())
		}
		for _, f := range changesOrFirst(s.figures) {
			p.figure(f, "", counts(s.old.time.count, s.new.time.count), s.label())
		}
		p.kernels(s)
	}
}

func (p printer) kernels(s *spanResult) {
	kernels := s.kernels
	if !p.all {
		kernels = s.changedKernels()
	}
	if len(s.kernels) > 1 && len(kernels) > 0 || len(kernels) == 0 && len(changes(s.allKernels)) > 0 {
		for _, f := range changesOrFirst(s.allKernels) {
			p.figure(f, "", counts(s.old.kernelTime.count, s.new.kernelTime.count), "  (all kernels)")
		}
	}
	n, countRest := p.listed(len(kernels), maxKernelLines, "\t\t\t\t\t\t\t    ")
	for _, k := range kernels[:n] {
		for _, f := range k.figures {
			p.figure(f, k.presence, "", "  "+text.Name(k.name))
		}
	}
	countRest()
}

// changed reports whether the span's own time has, that of its kernels together, or that of any one.
func (s *spanResult) changed() bool {
	return slices.ContainsFunc(slices.Concat(s.figures, s.allKernels), figure.changed) || len(s.changedKernels()) > 0
}

func (s *spanResult) changedKernels() []kernelResult {
	return slices.DeleteFunc(slices.Clone(s.kernels), func(k kernelResult) bool { return !k.changed })
}

func changesOrFirst(figures []figure) []figure {
	if changed := changes(figures); len(changed) > 0 {
		return changed
	}
	return figures[:min(len(figures), 1)]
}

func (p printer) figure(f figure, presence, spans, name string) {
	cost, change, interval := "", "~", signedPercent(f.low)+" to "+signedPercent(f.high)
	before, after := f.format(f.old), f.format(f.new)
	switch {
	case presence == "came":
		change, interval, before = presence, "", "-"
	case presence == "went":
		change, interval, after = presence, "", "-"
	case f.changed():
		change = signedPercent(f.new / f.old)
	}
	if change != "~" && f.cost != 0 {
		if cost = nanoseconds(f.cost); f.cost > 0 {
			cost = "+" + cost
		}
	}
	p.line("%s\t%s\t%s\t%s\t%s\t%s\t%s\t  %s", cost, change, interval, before, after, f.name, spans, name)
}

func (p printer) onlyIn(side string, pairs []pair) {
	p.list("Only in the "+side+" log:", "spans\tfailed\ttotal\tmean", len(pairs), func(i int) (string, *pair) {
		r := pairs[i].old
		if r.failed.count == 0 {
			r = pairs[i].new
		}
		return fmt.Sprintf("%d\t%.0f\t%s\t%s", r.failed.count, r.failed.sum, nanoseconds(r.time.sum), meanTime(r)), &pairs[i]
	})
}

func (p printer) failures(results []failureResult) {
	slices.SortStableFunc(results, func(a, b failureResult) int {
		return largerFirst(a.new.failed.mean()-a.old.failed.mean(), b.new.failed.mean()-b.old.failed.mean())
	})
	p.list("Failed spans:", "change\told\tnew", len(results), func(i int) (string, *pair) {
		before, after := &results[i].old.failed, &results[i].new.failed
		change := "~"
		switch {
		case before.sum == 0:
			change = "came"
		case after.sum == 0:
			change = "went"
		case results[i].changed && after.mean() > before.mean():
			change = "more"
		case results[i].changed:
			change = "fewer"
		}
		return fmt.Sprintf("%s\t%.0f of %d\t%.0f of %d", change, before.sum, before.count, after.sum, after.count), &results[i].pair
	})
}

func (p printer) tooFew(pairs []pair) {
	title := fmt.Sprintf("Too few to compare, with under %d times in a log:", minSamples)
	p.list(title, "old mean\tnew mean\tspans", len(pairs), func(i int) (string, *pair) {
		before, after := pairs[i].old, pairs[i].new
		return meanTime(before) + "\t" + meanTime(after) + "\t" + counts(before.time.count, after.time.count), &pairs[i]
	})
}

// list prints a table of n pairs, unless n is 0.
func (p printer) list(title, headings string, n int, item func(i int) (cells string, of *pair)) {
	if n == 0 {
		return
	}
	p.line("\n%s\n%s\t  name", title, headings)
	n, countRest := p.listed(n, maxListed, "  ")
	for i := range n {
		cells, of := item(i)
		p.line("%s\t  %s", cells, of.label())
	}
	countRest()
}

func (m measure) format(value float64) string {
	if m.isTime {
		return nanoseconds(value)
	}
	return strconv.FormatFloat(math.Round(value*1000)/1000, 'f', -1, 64)
}

func nanoseconds(n float64) string {
	const most = 1 << 62
	return text.Duration(time.Duration(math.Round(min(max(n, -most), most))))
}

func meanTime(r *row) string {
	if r.time.count == 0 {
		return "-"
	}
	return nanoseconds(r.time.mean())
}

func counts(before, after uint64) string { return fmt.Sprint(before, "/", after) }

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprint(n, " ", noun, "s")
}

func percent(share float64) string {
	return strconv.FormatFloat(math.Round(share*1000)/10, 'f', -1, 64) + "%"
}

// signedPercent formats a ratio as a change.
func signedPercent(ratio float64) string {
	switch change := (ratio - 1) * 100; {
	case math.IsInf(change, 1):
		return "+∞"
	case math.Abs(change) >= 100:
		return fmt.Sprintf("%+.0f%%", change)
	default:
		return fmt.Sprintf("%+.1f%%", change)
	}
}
