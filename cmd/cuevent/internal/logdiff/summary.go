package logdiff

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile"
)

// wideInterval is the change that the interval of an unchanged span must be able to show, or else the report says that it cannot.
const wideInterval = 0.1

func isNarrow(f figure) bool { return f.high <= f.low*(1+wideInterval)*(1+wideInterval) }

// summary returns the verdict, and what could not be compared.
func (r *Report) summary() []string {
	var spans, changedSpans, kernels, changedKernels int
	var wide examples
	anyChange := false
	for _, s := range r.compared {
		anyChange = anyChange || s.changed()
		kernels, changedKernels = kernels+len(s.kernels), changedKernels+len(s.changedKernels())
		if s.place == outsideSpans {
			continue
		}
		spans++
		switch {
		case len(changes(s.figures)) > 0:
			changedSpans++
		case !slices.ContainsFunc(s.figures, isNarrow):
			wide.add(s.name)
		}
	}
	var lines []string
	switch {
	case spans+kernels == 0:
		lines = append(lines, "Nothing could be compared.")
	case !anyChange && kernels == 0:
		lines = append(lines, fmt.Sprintf("No change in the time of %s.", plural(spans, "span")))
	case !anyChange:
		lines = append(lines, fmt.Sprintf("No change in the time of %s and %s.", plural(spans, "span"), plural(kernels, "kernel")))
	case kernels == 0:
		lines = append(lines, fmt.Sprintf("Changed: %d of %s.", changedSpans, plural(spans, "span")))
	default:
		lines = append(lines, fmt.Sprintf("Changed: %d of %s, and %d of %s.", changedSpans, plural(spans, "span"), changedKernels, plural(kernels, "kernel")))
	}
	if spans+kernels > 0 {
		lines = append(lines, fmt.Sprintf("The intervals hold together at %s, and let equal runs differ by %s, or more in a tail.",
			percent(1-risk), percent(r.old.options.Noise)))
	}
	for _, note := range []struct {
		what string
		of   *examples
	}{
		{"Too few or too varied to show a change of " + percent(wideInterval), &wide},
		{"Kernels not compared, since a log traced too few of these spans", &r.tracedInOne},
		{"Kernels that ran too seldom to compare", &r.rareKernels},
	} {
		if len(note.of.names) > 0 {
			lines = append(lines, fmt.Sprintf("%s: %s", note.what, note.of))
		}
	}
	if keys := &r.new.keys; len(keys.names) > 0 && len(r.new.options.By) == 0 && (anyChange || len(wide.names) > 0) {
		lines = append(lines, fmt.Sprintf("If the mix of work may differ, -by KEY compares like with like. The spans have: %s", keys))
	}
	if r.old.traced != r.new.traced {
		lines = append(lines, "Only one log has the times of kernels. Tracing them makes each launch take longer.")
	}
	return lines
}

func (l *Log) describe() string {
	s := text.Printable(l.path) + ", " + plural(int(min(l.spans, math.MaxInt)), "span")
	if l.failed > 0 {
		s += fmt.Sprintf(", %d failed", l.failed)
	}
	return s
}

// omissions returns lines that count what the log lacks or has in no row.
func (l *Log) omissions(side string) (lines []string) {
	losses := l.lacks.Losses
	var parts []string
	for _, kind := range []struct {
		count uint64
		what  string
	}{
		{losses.Unsampled, "spans skipped by sampling"},
		{losses.OverLimit, "spans refused because too many were in flight"},
		{losses.Undelivered, "records that did not reach the log"},
		{losses.Overrun, "spans in graphs whose stamps were lost"},
		{losses.Truncated, "spans' names, attributes or links, in part"},
		{losses.Kernels, "kernels that gave no time"},
		{l.overMaxNames, "spans whose names are counted under " + profile.OtherName},
	} {
		if kind.count > 0 {
			parts = append(parts, fmt.Sprint(kind.count, " ", kind.what))
		}
	}
	if l.untied > 0 {
		parts = append(parts, text.Duration(l.untied)+" of kernels that are in no traced span's record")
	}
	if len(parts) > 0 {
		lines = append(lines, "Left out of the "+side+" log: "+strings.Join(parts, "; ")+".")
	}
	for _, note := range l.lacks.Notes {
		lines = append(lines, "In the "+side+" log, "+note)
	}
	return lines
}
