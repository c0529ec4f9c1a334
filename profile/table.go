package profile

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/cuevent/cuevent/internal/text"
)

// WriteTable writes [Recorder.Stats] as a table for a terminal. Below it come a line for
// each kind of [Losses] that has occurred, and up to 64 of the spans in flight: first those
// that a device is running, then the oldest. Control characters and
// invalid UTF-8 in names are written as Go escapes.
func (r *Recorder) WriteTable(w io.Writer) error {
	return text.Write(w, "profile: write table", r.writeTable)
}

func (r *Recorder) writeTable(w io.Writer) error {
	// The name comes last, where neither its length nor wide characters can
	// move the other columns.
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "count\tfailed\ttotal\tmean\tp50\tp95\tp99\t  name")
	for _, s := range r.Stats() {
		fmt.Fprintf(table, "%d\t%d\t", s.Count, s.Failed)
		for _, d := range []time.Duration{s.Total, s.Mean, s.P50, s.P95, s.P99} {
			fmt.Fprintf(table, "%s\t", text.Statistic(d, s.Count))
		}
		fmt.Fprintf(table, "  %s\n", text.Name(s.Name))
	}
	err := table.Flush()
	for _, line := range r.omissions() {
		fmt.Fprintln(w, line)
	}
	return cmp.Or(err, writeInFlight(w, r.inFlight()))
}

func writeInFlight(w io.Writer, records []Record) error {
	if len(records) == 0 {
		return nil
	}
	fmt.Fprintf(w, "\nin flight: %d\n", len(records))
	slices.SortFunc(records, byUrgency)
	now := time.Now()
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "age\tstate\trunning for\t  span")
	for _, rec := range records[:min(len(records), mostDescribed)] {
		running, note := "-", ""
		switch {
		case rec.Err != nil:
			note = "; " + text.Value(rec.Err)
		case rec.Device >= 0 && rec.Ended.IsZero():
			note = "; End has not been called"
		}
		if rec.State == StateRunning && rec.Err == nil {
			if running = text.Duration(rec.Duration); rec.Uncertainty > rec.Duration/10 {
				running += " ± " + text.Duration(rec.Uncertainty)
			}
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t  %s%s\n", text.Duration(now.Sub(rec.Queued)), rec.State, running, describe(&rec), note)
	}
	err := table.Flush()
	if more := len(records) - mostDescribed; more > 0 {
		fmt.Fprintf(w, "and %d more\n", more)
	}
	return err
}
