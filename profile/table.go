package profile

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile/internal/export"
)

// WriteTable writes [Recorder.Stats] as a table for a terminal, the GPUs' spans first and the
// host's apart. If there are several GPUs, each row names its own. The queue columns are the time from being queued to starting, and the host columns are
// [Record.HostDelay], or a question mark if [Stats.WorkHidden].
//
// Once spans have been traced, more columns count those and give their mean [Record.Busy], and for Calls their [Record.Idle].
// A list of [Recorder.Kernels] follows: the top five for each of 32 names of spans and for no span, and sums of the rest.
//
// Below come a line for each device's [Usage] and for
// each kind of [Losses] that has occurred, for each run if r was read from a log, and up to 64 of the spans in flight: first those
// that a device is running or is stuck before, then the oldest. Control characters and
// invalid UTF-8 in names are written as Go escapes.
func (r *Recorder) WriteTable(w io.Writer) error {
	return text.Write(w, "profile: write table", func(w io.Writer) error { return r.snapshot().writeTable(w) })
}

// writeTable checks only some of its writes, so w must keep failing once it has failed, as a bufio.Writer does.
func (s *snapshot) writeTable(w io.Writer) (err error) {
	var onDevice, onHost []Stats
	for _, stats := range s.stats {
		if stats.Host {
			onHost = append(onHost, stats)
		} else {
			onDevice = append(onDevice, stats)
		}
	}
	if len(onDevice) > 0 || len(onHost)+len(s.kernels) == 0 {
		err = s.writeStats(w, onDevice, false)
	}
	if len(onHost) > 0 {
		if len(onDevice) > 0 {
			fmt.Fprintln(w)
		}
		err = cmp.Or(err, s.writeStats(w, onHost, true))
	}
	writeParagraph(w, describeHidden(s.stats))
	err = cmp.Or(err, writeKernels(w, s.kernels))
	// The statistics count the records that the rings have dropped, so the table does not list those as lost.
	writeParagraph(w, append(describeDevices(s.usage()), s.describeLosses(evictions{})...))
	if runs := s.runs(); len(runs) > 0 {
		writeParagraph(w, append([]string{"runs in the log:"}, runs...))
	}
	return cmp.Or(err, s.writeInFlight(w))
}

// writeParagraph writes lines after a blank one, unless there are none.
func writeParagraph(w io.Writer, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintf(w, "\n%s\n", strings.Join(lines, "\n"))
	}
}

// writeStats writes one table, of GPU spans or of host spans.
func (s *snapshot) writeStats(w io.Writer, all []Stats, host bool) error {
	traced := slices.ContainsFunc(all, func(stats Stats) bool { return stats.Traced > 0 })
	headings := "count\tfailed\ttotal\tmean\tp50\tp95\tp99\tmax\t"
	if !host {
		headings += "queue-mean\tqueue-p99\t"
	}
	if traced {
		headings += "traced\tbusy-mean\t"
	}
	manyGPUs := slices.ContainsFunc(all, func(stats Stats) bool { return stats.Device != all[0].Device })
	// The name comes last, where neither its length nor wide characters can move the other columns.
	switch {
	case !host:
		headings += "host-mean\thost-p99\t  name"
	case traced:
		headings += "idle-mean\tidle-p99\t  host span"
	default:
		headings += "  host span"
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, headings)
	cells := func(count uint64, durations ...time.Duration) {
		for _, d := range durations {
			fmt.Fprintf(table, "%s\t", text.Statistic(d, count))
		}
	}
	for _, stats := range all {
		cellsUnlessHidden := cells
		if stats.WorkHidden {
			cellsUnlessHidden = func(_ uint64, durations ...time.Duration) { fmt.Fprint(table, strings.Repeat("?\t", len(durations))) }
		}
		fmt.Fprintf(table, "%d\t%d\t", stats.Count, stats.Failed)
		cells(stats.Count, stats.Total, stats.Mean, stats.P50, stats.P95, stats.P99, stats.Max)
		if !host {
			cells(stats.Queued, stats.QueueMean, stats.QueueP99)
		}
		if traced {
			fmt.Fprintf(table, "%d\t", stats.Traced)
			cellsUnlessHidden(stats.Traced, meanOf(stats.Busy, stats.Traced))
		}
		if traced || !host {
			cellsUnlessHidden(s.series[stats.key()].hostDelays, stats.HostDelayMean, stats.HostDelayP99)
		}
		fmt.Fprintf(table, "  %s\n", nameOnGPU(stats.Name, stats.Device, manyGPUs))
	}
	return table.Flush()
}

// nameOnGPU returns the label of a row, which names its GPU if the table has several.
func nameOnGPU(name string, device int, manyGPUs bool) string {
	if manyGPUs && device >= 0 {
		return fmt.Sprintf("%s on GPU %d", text.Name(name), device)
	}
	return text.Name(name)
}

// describeHidden returns the lines that explain the question marks in a table of all.
func describeHidden(all []Stats) (lines []string) {
	for _, traced := range []bool{false, true} {
		if slices.ContainsFunc(all, func(s Stats) bool { return s.WorkHidden && (s.Traced > 0) == traced }) {
			lines = append(lines, "?: not known. "+strings.ReplaceAll(export.WhyHidden(traced), ". ", ".\n   "))
		}
	}
	return lines
}

// describeDevices returns a line for each whole device, and one more if kernels limit the time that those cover.
func describeDevices(usage []Usage) (lines []string) {
	for _, u := range usage {
		if u.Stream != "" || u.Window == 0 {
			continue
		}
		seen := "spans"
		if u.Kernels {
			seen = "spans or kernels"
		}
		line := fmt.Sprintf("GPU %d%s: in %s for %s of %s (%.0f%%)",
			u.Device, ofProcess(u.Process), seen, text.Duration(u.Busy), text.Duration(u.Window), 100*u.Busy.Seconds()/u.Window.Seconds())
		var parts []string
		if u.Hidden > 0 {
			parts = append(parts, text.Duration(u.Hidden)+" not known (?)")
		}
		if u.HostDelay > 0 || u.Hidden == 0 && !u.Kernels {
			parts = append(parts, "up to "+text.Duration(u.HostDelay)+" waiting for the host")
		}
		if len(parts) > 0 {
			line += ", of which " + strings.Join(parts, " and ")
		}
		if len(u.Gaps) > 0 {
			gap := &u.Gaps[0]
			line += fmt.Sprintf("; longest gap %s, between %s and %s", text.Duration(gap.Duration), text.Name(gap.Before.Name), text.Name(gap.After.Name))
		}
		if u.Partial {
			line += "; but " + seen + " were left out, so it may have been busier, and in its gaps too"
		}
		lines = append(lines, line)
	}
	if slices.ContainsFunc(usage, func(u Usage) bool { return u.Kernels && u.Window > 0 }) {
		lines = append(lines, "That covers only the time since tracing last began, and since the oldest kernel kept.")
	}
	return lines
}

// writeInFlight lists the first of the records that are in flight.
func (s *snapshot) writeInFlight(w io.Writer) error {
	records, heading := s.inFlight, "in flight"
	if len(records) == 0 {
		return nil
	}
	if s.log != nil {
		heading += " when the log ended"
	}
	fmt.Fprintf(w, "\n%s: %d\n", heading, len(records))
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "age\tstate\trunning for\t  span")
	for _, rec := range records[:min(len(records), mostDescribed)] {
		age, running, note := "-", "-", ""
		if !rec.Queued.IsZero() { // a kernel's launch may not be known
			age = text.Duration(s.asOf(&rec).Sub(rec.Queued))
		}
		switch {
		case rec.Err != nil:
			note = "; " + text.Value(rec.Err)
		case rec.Kind == KindSpan && rec.Device >= 0 && rec.Ended.IsZero():
			note = "; End has not been called: the host may be late, or a call in it may be waiting for the GPU"
		}
		if rec.State == StateQueued && rec.Duration > 0 {
			note += "; the stream has not moved for " + text.Duration(rec.Duration)
		}
		if rec.State == StateRunning && rec.Err == nil {
			running = text.Duration(rec.Duration)
			if rec.Kind != KindSpan { // it may have begun at any time since
				running = "up to " + running
			} else if rec.Uncertainty > rec.Duration/10 {
				running += " ± " + text.Duration(rec.Uncertainty)
			}
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t  %s%s\n", age, rec.State, running, describe(&rec), note)
	}
	err := table.Flush()
	if more := len(records) - mostDescribed; more > 0 {
		fmt.Fprintf(w, "and %d more\n", more)
	}
	return err
}
