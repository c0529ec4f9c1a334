package profile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/cuevent/cuevent/internal/text"
)

// maxRecorderNames is the number of names, besides OtherName, for which a
// Recorder keeps statistics.
const maxRecorderNames = 2048

// A Recorder is a [Sink] that keeps the last records, and running statistics by
// name for every record that it has been given.
//
// Its table and trace also show the spans in flight of the profilers that feed it.
//
// Statistics are kept for the first 2048 names. Later names are counted under
// [OtherName]. Attributes and errors are formatted only when they are written,
// so their values must not change after the span starts.
//
// All methods may be called at any time from any goroutine, and a slow writer
// does not delay Handle. The zero value keeps statistics but no records. A nil
// *Recorder keeps nothing and reads as empty.
type Recorder struct {
	lost     lossCounts // by its own limits
	observed observedProfilers

	mu      sync.Mutex // guards the fields below
	ring    recordRing
	handled uint64
	series  map[seriesKey]*series
	named   int // the series that are not OtherName's
}

// NewRecorder returns a Recorder that keeps the last limit records, taking
// memory as they arrive. If limit is zero or negative it keeps statistics only.
//
// It keeps fewer if their names, attributes, links and stacks would take more than 64 MiB, or
// for a limit over 65,536 a KiB each, up to 1 GiB.
func NewRecorder(limit int) *Recorder {
	return &Recorder{ring: recordRing{limit: limit}}
}

// Handle adds rec, replacing the oldest record if the limit is reached. From
// then on it allocates only for a new name, or for the first of a name's
// durations between two powers of two.
func (r *Recorder) Handle(_ context.Context, rec Record) {
	if r == nil {
		return
	}
	if rec.fit() {
		r.lost[truncated].Add(1)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handled++
	r.seriesFor(seriesKey{rec.Name, rec.Device < 0}).add(&rec)
	r.ring.add(&rec)
}

func (r *Recorder) seriesFor(key seriesKey) *series {
	if s := r.series[key]; s != nil {
		return s
	}
	if key.name != OtherName {
		if r.named == maxRecorderNames {
			r.lost[renamed].Add(1)
			return r.seriesFor(seriesKey{OtherName, key.host})
		}
		r.named++
	}
	if r.series == nil {
		r.series = map[seriesKey]*series{}
	}
	s := new(series)
	r.series[seriesKey{strings.Clone(key.name), key.host}] = s // the name may be a small part of a large string
	return s
}

// Records returns a copy of the records that are kept, in order of arrival.
func (r *Recorder) Records() []Record {
	records, _ := r.recordsAndEvicted()
	return records
}

func (r *Recorder) recordsAndEvicted() ([]Record, uint64) {
	if r == nil {
		return nil, 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	records := slices.Grow([]Record(nil), r.ring.kept)
	for rec := range r.ring.all {
		records = append(records, *rec)
	}
	return records, r.handled - uint64(len(records))
}

// kept returns a copy of those records that are wanted.
func (r *Recorder) kept(wanted func(*Record) bool) []Record {
	return slices.DeleteFunc(r.Records(), func(rec Record) bool { return !wanted(&rec) })
}

// Slowest returns the n longest spans of a name among the records kept, longest first, or if name
// is "" of any name. Failed spans have no length, and are left out.
func (r *Recorder) Slowest(name string, n int) []Record {
	name = text.Shorten(name, text.MaxName)
	records := r.kept(func(rec *Record) bool { return rec.Err == nil && (name == "" || rec.Name == name) })
	slices.SortFunc(records, func(a, b Record) int { return cmp.Or(cmp.Compare(b.Duration, a.Duration), byAge(a, b)) })
	return append([]Record(nil), records[:min(max(n, 0), len(records))]...)
}

// Stats returns the statistics of each name, largest total first. They include
// the records that are no longer kept. A name that both host and GPU spans have gets two.
func (r *Recorder) Stats() []Stats {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	all := make([]Stats, 0, len(r.series))
	for key, s := range r.series {
		all = append(all, s.stats(key))
	}
	r.mu.Unlock()
	slices.SortFunc(all, func(a, b Stats) int {
		order := cmp.Or(cmp.Compare(b.Total, a.Total), strings.Compare(a.Name, b.Name))
		if order == 0 && a.Host != b.Host {
			if order = -1; a.Host {
				order = 1
			}
		}
		return order
	})
	return all
}

// Losses returns what was left out by the profilers that have r as a sink, and
// by r's own limits.
func (r *Recorder) Losses() Losses {
	if r == nil {
		return Losses{}
	}
	var all lossCounts
	all.add(&r.lost)
	r.observed.addLossesTo(&all)
	return all.read()
}

// omissions describes what an output lacks, one kind of loss to a line: r's
// losses, and any more that are the output's own.
func (r *Recorder) omissions(more ...omission) []string {
	l := r.Losses()
	var lines []string
	for _, o := range append([]omission{
		{"spans skipped by sampling", l.Unsampled},
		{"spans refused because too many were in flight", l.OverLimit},
		{"spans filed under " + OtherName + " because there were too many names", l.Renamed},
		{"records missed by a slow or panicking sink", l.Undelivered},
		{"spans in graphs whose stamps were overwritten or could not be paired", l.Overrun},
		{"spans whose name, attributes or links were cut short", l.Truncated},
	}, more...) {
		if o.count > 0 {
			lines = append(lines, fmt.Sprintf("%s: %d", o.what, o.count))
		}
	}
	return lines
}

type omission struct {
	what  string
	count uint64
}
