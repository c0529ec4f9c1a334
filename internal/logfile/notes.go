package logfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile"
)

// The headings that several places use.
const (
	cutLines         = "lines that were cut short, and skipped"
	deletedMeanwhile = "files that were deleted while they were read"
)

// notes has what a read has left out, as a few examples and a count under each heading.
type notes struct{ lists []*noteList }

type noteList struct {
	heading  string
	examples []string
	more     int
}

func (n *notes) add(heading, example string) {
	const mostExamples = 4
	i := slices.IndexFunc(n.lists, func(l *noteList) bool { return l.heading == heading })
	if i < 0 {
		i, n.lists = len(n.lists), append(n.lists, &noteList{heading: heading})
	}
	switch l := n.lists[i]; {
	case slices.Contains(l.examples, example):
	case len(l.examples) < mostExamples:
		l.examples = append(l.examples, example)
	default:
		l.more++
	}
}

// lacks is called once, after the read.
func (r *reader) lacks() (l Lacks) {
	if len(r.runs) == 0 {
		l.Notes = append(l.Notes, "the log is empty")
	}
	var losses Losses
	for _, run := range r.runs {
		losses = losses.Plus(run.lossesKept())
		run.noteWhatIsMissing()
	}
	l.Losses = profile.Losses(losses)
	for _, list := range r.notes.lists {
		line := list.heading + ": " + strings.Join(list.examples, "; ")
		if list.more > 0 {
			line += fmt.Sprintf("; and %d more", list.more)
		}
		l.Notes = append(l.Notes, text.Printable(line))
	}
	return l
}

// describeRuns returns a line for each of the first and the last runs, and one that counts those between.
func (r *reader) describeRuns() (lines []string) {
	const eachEnd = 8
	for i, run := range r.runs {
		switch {
		case i < eachEnd || i >= len(r.runs)-eachEnd:
			lines = append(lines, run.describe())
		case i == eachEnd:
			lines = append(lines, fmt.Sprintf("runs between those, which were read too: %d", len(r.runs)-2*eachEnd))
		}
	}
	return lines
}

const noteTime = "2006-01-02 15:04:05.000 MST"

func (r *run) describe() string {
	b := r.first.Build
	build := []string{strings.TrimSpace(b.Package + " " + b.Version), b.Go}
	if b.Revision != "" {
		build = append(build, "revision "+b.Revision)
	}
	if b.Modified {
		build = append(build, "with changes")
	}
	parts := []string{"built as " + strings.Join(slices.DeleteFunc(build, func(s string) bool { return s == "" }), ", ")}
	for _, g := range r.gpus {
		gpu := fmt.Sprintf("GPU %d is %s", g.Device, g.Name)
		if g.CUDA != "" {
			gpu += ", with CUDA " + g.CUDA
		}
		parts = append(parts, gpu)
	}
	end := "the log was closed at %s"
	if !r.status.Closed {
		end = "the log ends at %s and was not closed"
	}
	parts = append(parts, fmt.Sprintf(end, r.end.UTC().Format(noteTime)))
	return text.Printable(text.Shorten(r.process+": "+strings.Join(parts, "; "), 2*text.MaxName))
}

func (r *run) noteWhatIsMissing() {
	if h := r.first; h.File > 1 {
		r.notes.add("spans in older files, which have been deleted or were not given",
			fmt.Sprintf("%d of %s, before %s", h.SpansBefore, r.process, h.Time.UTC().Format(noteTime)))
	}
	if r.gaps > 0 {
		r.notes.add("files that are missing between others", fmt.Sprintf("%d of %s", r.gaps, r.process))
	}
	if r.missingSpans > 0 {
		r.notes.add("spans in files or lines that are missing between others", fmt.Sprintf("%d of %s", r.missingSpans, r.process))
	}
	if !r.lostUntil.IsZero() {
		r.notes.add("the last time at which a full or slow disk cost records", fmt.Sprintf("%s, in %s", r.lostUntil.UTC().Format(noteTime), r.process))
	}
	if n := r.status.Unlisted; n > 0 {
		r.notes.add("spans that had no record yet at the end, and that the log had no room to list", fmt.Sprintf("%d of %s", n, r.process))
	}
}

// nameProcesses gives each run a name of its own. In containers, all the restarts of a program can have one host and one PID.
func nameProcesses(runs []*run) {
	nameOf := func(h *Header, more string) string {
		const longest = 128
		program, host := text.Shorten(cmp.Or(h.Program, "process"), longest), text.Shorten(cmp.Or(h.Host, "an unknown host"), longest)
		return text.Printable(fmt.Sprintf("%s (pid %d on %s%s)", program, h.PID, host, more))
	}
	for _, r := range runs {
		r.process = nameOf(r.first, "")
	}
	for _, tellApart := range []func(*Header, int) string{
		func(h *Header, _ int) string { return ", from " + h.Started.UTC().Format(time.DateTime+" MST") },
		func(_ *Header, k int) string { return fmt.Sprint(", run ", k+1) },
	} {
		uses := map[string]int{}
		for _, r := range runs {
			uses[r.process]++
		}
		for k, r := range runs {
			if uses[r.process] > 1 {
				r.process = nameOf(r.first, tellApart(r.first, k))
			}
		}
	}
}
