package profile

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cuevent/cuevent/profile/internal/export"
)

// A snapshot is a Recorder at one moment. Each output is made from one, so that its parts agree
// although records keep arriving. Nothing changes it once it is taken.
type snapshot struct {
	time     time.Time
	log      *fromLog // nil unless the Recorder was read from one
	records  []Record // the last spans and kernels, in order of arrival
	notable  []Record // the older ones that are kept, likewise
	evicted  evictions
	inFlight []Record      // most urgent first; none of them is in records
	stats    []Stats       // largest total first
	kernels  []KernelStats // largest total first
	recent   recentSlots   // of the last five minutes
	losses   Losses

	series                 map[seriesKey]seriesSnapshot // stats again, by name and GPU
	names                  map[seriesKey]bool           // has the onAnyGPU of each of those
	spansFrom, kernelsFrom time.Time                    // from when records lacks none of each

	usage func() []Usage // of records, worked out at the first call
}

type seriesSnapshot struct {
	Stats
	hostDelays uint64 // how many spans its host delay is of
}

// evictions counts the records that a Recorder has in its statistics and no longer keeps.
type evictions struct{ spans, kernels uint64 }

// recentOnPage is how far back the page's recent statistics go.
const recentOnPage = 5 * time.Minute

func (r *Recorder) snapshot() *snapshot {
	if r == nil {
		r = new(Recorder)
	}
	// The spans in flight are read first. One that finishes before the records are read is then in
	// both lists, and is removed from the first. In the other order it would be in neither.
	pending := inFlight(r.observed.alive()...)
	if r.log != nil {
		pending = append(pending, r.log.inFlight.records()...)
	}
	s := r.snapshotOfFinished()
	s.inFlight = removeFinished(removeFinished(pending, s.records), s.notable)
	slices.SortFunc(s.inFlight, byUrgency)
	slices.SortFunc(s.stats, byTotal)
	slices.SortFunc(s.kernels, byKernelTotal)
	s.usage = sync.OnceValue(s.usageByDeviceAndStream)
	return s
}

// snapshotOfFinished does the part of snapshot that needs the lock. It sorts nothing, so as not to delay Handle.
func (r *Recorder) snapshotOfFinished() *snapshot {
	s := &snapshot{log: r.log, series: map[seriesKey]seriesSnapshot{}, names: map[seriesKey]bool{}}
	r.mu.Lock()
	defer r.mu.Unlock()
	s.time, s.recent = r.clock.time(), r.recentSlots(recentOnPage)
	notableSpans, notableKernels := r.notableRecords()
	s.records, s.notable = recordsOf(&r.spans, &r.kernels), recordsOf(notableSpans, notableKernels)
	s.evicted = evictions{r.spans.evicted - uint64(notableSpans.kept), r.kernels.evicted - uint64(notableKernels.kept)}
	s.spansFrom, s.kernelsFrom = r.spans.wholeFrom, r.kernels.wholeFrom
	s.stats, s.kernels, s.losses = r.unsortedStats(), r.kernelSums.unsortedStats(), r.Losses()
	for _, stats := range s.stats {
		key := stats.key()
		s.series[key], s.names[key.onAnyGPU()] = seriesSnapshot{stats, r.series.rows[key].total.hostDelay.count}, true
	}
	return s
}

// asOf returns the moment at which a record in flight is known to have been so.
func (s *snapshot) asOf(rec *Record) time.Time {
	if s.log != nil {
		return cmp.Or(s.log.lastHeard[rec.Process], s.time)
	}
	return s.time
}

// runs returns a line for each run of the log that the Recorder was read from, if any.
func (s *snapshot) runs() []string {
	if s.log == nil {
		return nil
	}
	return s.log.runs
}

// Package web takes its snapshots through package export, which keeps them out of the public API.
func init() {
	export.TakeSnapshot = func(recorder any) any {
		s := recorder.(*Recorder).snapshot()
		return &export.Snapshot[Record, Stats, KernelStats, Usage]{
			Time: s.time, FromLog: s.log != nil, Runs: s.runs(), Records: s.records, Evicted: s.evicted.spans, EvictedKernels: s.evicted.kernels,
			Stats: s.stats, Recent: s.recent.stats(), Kernels: s.kernels,
			HostDelays: func(stats Stats) uint64 { return s.series[stats.key()].hostDelays }, KernelsBySpan: s.kernelsBySpan,
			Usage: s.usage, Trace: sync.OnceValue(s.trace), WriteTable: s.writeTable,
		}
	}
}

func (s *snapshot) kernelsBySpan() (all [][]KernelStats) {
	groups, strays := groupKernels(s.kernels)
	for _, g := range append(groups, strays) {
		if g != nil {
			all = append(all, g.kernels)
		}
	}
	return all
}

// removeFinished removes from pending the spans that are in finished.
func removeFinished(pending, finished []Record) []Record {
	stillPending := map[uint64]bool{}
	for i := range pending {
		stillPending[pending[i].ID] = true
	}
	for i := range finished {
		delete(stillPending, finished[i].ID)
	}
	return slices.DeleteFunc(pending, func(rec Record) bool { return !stillPending[rec.ID] })
}

// describeLosses returns a line for each kind of thing that an output lacks.
func (s *snapshot) describeLosses(evicted evictions) (lines []string) {
	l, named := s.losses, "spans"
	if len(s.kernels) > 0 {
		named = "spans or kernels"
	}
	for _, kind := range []struct {
		what  string
		count uint64
	}{
		{"spans skipped by sampling", l.Unsampled},
		{"spans refused because too many were in flight", l.OverLimit},
		{named + " filed under " + OtherName + " because there were too many names", l.Renamed},
		{"records missed by a slow or panicking sink", l.Undelivered},
		{"spans in graphs whose stamps were overwritten or could not be paired", l.Overrun},
		{"spans whose name, attributes or links were cut short", l.Truncated},
		{"kernels, copies and fills that were traced and gave no time", l.Kernels},
		{"older records, now only in the statistics", evicted.spans},
		{"older kernels, now only in the sums", evicted.kernels},
	} {
		if kind.count > 0 {
			lines = append(lines, fmt.Sprintf("%s: %d", kind.what, kind.count))
		}
	}
	if s.log != nil {
		lines = append(lines, s.log.notes...)
	}
	return lines
}
