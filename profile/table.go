package profile

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/cuevent/cuevent/internal/text"
)

// WriteTable writes [Recorder.Stats] as a table for a terminal, and below it a
// line for each kind of [Losses] that has occurred. Control characters and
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
	return err
}
