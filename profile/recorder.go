package profile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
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
	limit     int
	lost      lossCounts
	profilers profilerList

	mu      sync.Mutex // guards the fields below
	ring    []Record   // grows to limit
	oldest  int        // index in ring
	handled uint64
	byName  map[string]*series
}

// NewRecorder returns a Recorder that keeps the last limit records, taking
// memory as they arrive. If limit is zero or negative it keeps statistics only.
func NewRecorder(limit int) *Recorder {
	return &Recorder{limit: limit}
}

// Handle adds rec, replacing the oldest record if the limit is reached. From
// then on it allocates only for a new name, or for the first of a name's
// durations between two powers of two.
func (r *Recorder) Handle(_ context.Context, rec Record) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handled++
	r.seriesFor(rec.Name).add(rec)
	switch {
	case len(r.ring) < r.limit:
		r.ring = append(r.ring, rec)
	case r.limit > 0:
		r.ring[r.oldest] = rec
		r.oldest = (r.oldest + 1) % r.limit
	}
}

func (r *Recorder) seriesFor(name string) *series {
	if s := r.byName[name]; s != nil {
		return s
	}
	named := len(r.byName)
	if r.byName[OtherName] != nil {
		named--
	}
	if named == maxRecorderNames && name != OtherName {
		r.lost[renamed].Add(1)
		return r.seriesFor(OtherName)
	}
	if r.byName == nil {
		r.byName = map[string]*series{}
	}
	s := new(series)
	r.byName[strings.Clone(name)] = s // name may be a small part of a large string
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
	return slices.Concat(r.ring[r.oldest:], r.ring[:r.oldest]), r.handled - uint64(len(r.ring))
}

// Stats returns the statistics of each name, largest total first. They include
// the records that are no longer kept.
func (r *Recorder) Stats() []Stats {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	all := make([]Stats, 0, len(r.byName))
	for name, s := range r.byName {
		all = append(all, s.stats(name))
	}
	r.mu.Unlock()
	slices.SortFunc(all, func(a, b Stats) int {
		return cmp.Or(cmp.Compare(b.Total, a.Total), strings.Compare(a.Name, b.Name))
	})
	return all
}

// Losses returns what was left out by the profilers that have r as a sink, and
// by r's own limit on names.
func (r *Recorder) Losses() Losses {
	if r == nil {
		return Losses{}
	}
	return r.lost.read()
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
