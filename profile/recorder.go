package profile

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile/internal/notable"
)

// A Recorder is a [Sink] that keeps the last records, and running statistics by
// name for every record that it has been given. Kernels have room of their own for both, so they crowd out no span.
// Of older records it keeps the slowest and the failed: see [Recorder.Records].
//
// Its table and trace also show the spans in flight of the profilers that feed it. Each
// is of one moment, however many records arrive while it is written.
//
// Statistics are kept for the first 2,048 names, in up to 16,384 rows of a name and a GPU. Later names, and those beyond a profiler's [MaxNames], are
// counted under [OtherName]. Their records keep their names, and are [Record.OverMaxNames].
//
// All methods may be called at any time from any goroutine, and a slow writer
// does not delay Handle. The zero value keeps statistics but no records. A nil
// *Recorder keeps nothing and reads as empty.
type Recorder struct {
	observed    observedProfilers
	tracedSince atomic.Pointer[time.Time] // the last that noteTracingOf has met
	log         *fromLog                  // nil unless it was read from one

	mu             sync.Mutex // guards the fields below, and is taken before observed.mu
	spans, kernels recordRing
	handled        uint64 // counts every record, whether or not a ring still has it
	kernelSums     kernelTable
	series         seriesTable
	clock          recorderClock
	keeper         notable.Keeper[Record] // takes what leaves the rings
	suspectKernels *notable.Ranking
	lost           lossCounts // by the Recorder's own limits; may be read without mu
}

// NewRecorder returns a Recorder that keeps the last limit spans, and as many kernels, taking
// memory as they arrive. If limit is zero or negative it keeps statistics only.
//
// It keeps the slowest and the failed spans for longer, in up to 48 MiB more: see [Recorder.Records].
//
// It keeps fewer of the last ones if their names, attributes, links, errors and stacks would take more than 64 MiB, or
// for a limit over 65,536 a KiB each, up to 1 GiB.
func NewRecorder(limit int) *Recorder {
	return &Recorder{spans: recordRing{limit: limit}, kernels: recordRing{limit: limit}}
}

// Handle adds rec, replacing the oldest span or kernel if the limit is reached. From then on it seldom allocates: for a new
// name, for the first of a name's durations between two powers of two, and twice a minute for each name. It shares rec's slices,
// as any copy of a Record does, but keeps the values of its attributes and its error as they are now: see [Span.SetAttrs].
func (r *Recorder) Handle(ctx context.Context, rec Record) {
	if r == nil {
		return
	}
	p := SourceOf(ctx).Profiler()
	if p != nil {
		r.observeSource(p)
	}
	r.freeze(&rec)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.addLocked(&rec, p != nil)
}

func (r *Recorder) freeze(rec *Record) {
	rec.Notable = false // it may have been in another Recorder
	if cut := rec.freeze(); cut {
		r.lost[truncated].Add(1)
	}
}

// add is Handle for a record from a profiler, which is frozen and within the limits. The caller may reuse rec afterwards.
func (r *Recorder) add(rec *Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.addLocked(rec, true)
}

// addLocked is told whether a profiler has only just made rec.
func (r *Recorder) addLocked(rec *Record, fresh bool) {
	r.handled++
	switch {
	case rec.Kind == KindSpan:
		r.addSpan(rec, r.clock.endOf(rec, fresh))
	case rec.Err != nil || rec.State != StateFinished: // it is not a run
		r.keepKernel(rec, fresh)
	default:
		row, wasRenamed := r.kernelSums.rowFor(kernelPlace{rec.ParentName, rec.Kind, rec.Device}, rec.Name)
		if wasRenamed {
			r.lost[renamed].Add(1)
		}
		row.add(rec.Duration)
		r.kernels.add(rec, rec.bytesBesideAttrs()+row.attrs.bytes(rec.Attrs), r.handled, r.holdEvicted)
	}
}

// addSpan counts and keeps a span that ended at that time. If its name is one too many for r, it counts a loss and marks rec as over the limit.
func (r *Recorder) addSpan(rec *Record, at time.Duration) {
	row, wasRenamed := r.series.row(seriesKeyOf(rec))
	if wasRenamed {
		r.lost[renamed].Add(1)
		rec.OverMaxNames = true
	}
	sample := sampleOf(rec)
	row.total.add(&sample)
	if recent := row.recent.at(at); recent != nil {
		recent.add(&sample)
	}
	r.rank(rec, &row.ranking, at)
	r.spans.add(rec, rec.bytes(), r.handled, r.holdEvicted)
}

// keepKernel keeps a kernel without adding it to the sums.
func (r *Recorder) keepKernel(rec *Record, fresh bool) {
	if rec.mayBeNotable() {
		r.rank(rec, &r.suspectKernels, r.clock.endOf(rec, fresh))
	}
	r.kernels.add(rec, rec.bytes(), r.handled, r.holdEvicted)
}

// addLateBusy counts a Call as traced, although its record was not, because a Flush came before its kernels had ended.
// name is the one under which the profiler counts it.
func (r *Recorder) addLateBusy(name string, busy time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	row, _ := r.series.row(seriesKey{name, -1})
	row.total.addBusy(busy)
	if recent := row.recent.at(r.clock.now()); recent != nil {
		recent.addBusy(busy)
	}
}

// noteTracingOf tells r since when p has seen kernels without a break, so that Usage does not take the time before for idle.
func (r *Recorder) noteTracingOf(p *Profiler) {
	if since := p.tracedSince.Load(); since != nil && r.tracedSince.Swap(since) != since {
		r.tracingBegan(*since)
	}
}

func (r *Recorder) tracingBegan(t time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.kernels.lacksUntil(t)
}

// Records returns a copy of the records that are kept, spans and kernels together, in order of arrival.
//
// Those are the last spans and kernels, up to the limit, and before them some that are [Record.Notable]. Leave
// those out of any statistics of your own, as package gpupprof does. For each of its [Stats], r keeps so many, or its limit if that is fewer:
//
//   - the 8 slowest spans ever, and the 4 slowest of each ten minutes of the last hour;
//   - the last 8 that failed, and the last 256 that were running when their device faulted.
//
// It also keeps the last 256 kernels that a fault has left as suspects. With each of all those come up to 64 spans that it is under, the spans that it
// links to or that link to it, and the spans and kernels under it and under those linked. A span that it links to must have been kept until it came.
//
// Notable records take at most 24 MiB, and as much again is for records that are still to be sorted out. If that is too
// little, the relatives of spans that are over an hour old go first, and then the kernels of the less slow.
func (r *Recorder) Records() []Record {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	notableSpans, notableKernels := r.notableRecords()
	return recordsOf(notableSpans, notableKernels, &r.spans, &r.kernels)
}

// Slowest returns the n longest spans of a name among the records kept, longest first, or if name is "" of any name.
// [OtherName] gives those that are counted under it. Failed spans have no length, and are left out.
// The slowest of each name are kept however old they are: see [Recorder.Records].
func (r *Recorder) Slowest(name string, n int) []Record {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	records := r.spans.records()
	for _, rec := range r.keeper.Kept(r.clock.now()) {
		if rec.Kind == KindSpan {
			records = append(records, *rec)
		}
	}
	r.mu.Unlock()
	name = text.Shorten(name, text.MaxName)
	records = slices.DeleteFunc(records, func(rec Record) bool {
		return rec.Err != nil || name != "" && rec.Name != name && (name != OtherName || !rec.OverMaxNames)
	})
	slices.SortFunc(records, func(a, b Record) int { return cmp.Or(cmp.Compare(b.Duration, a.Duration), byAge(a, b)) })
	return append([]Record(nil), records[:min(max(n, 0), len(records))]...)
}

// Stats returns the statistics of each name of spans, on each GPU and on the host, largest total first. They include
// the records that are no longer kept.
func (r *Recorder) Stats() []Stats {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	stats := r.unsortedStats()
	r.mu.Unlock()
	slices.SortFunc(stats, byTotal)
	return stats
}

// unsortedStats needs r.mu to be held. Its callers sort afterwards, so as not to delay Handle.
func (r *Recorder) unsortedStats() []Stats {
	stats := make([]Stats, 0, len(r.series.rows))
	for key, row := range r.series.rows {
		stats = append(stats, row.total.stats(key, r.kernelSums.strays))
	}
	return stats
}

// Kernels returns the sums of all the kernels, copies and fills that have run, largest total first. They include
// those that are no longer kept, but not those that failed or had not ended.
//
// The first 8,192 rows have names of their own. Later kernels are summed by span, kind and GPU under [OtherName], and counted in
// [Losses.Renamed]. After as many of those rows, one last row takes the rest: its Span is OtherName too, and its Device is -1.
func (r *Recorder) Kernels() []KernelStats {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	stats := r.kernelSums.unsortedStats()
	r.mu.Unlock()
	slices.SortFunc(stats, byKernelTotal)
	return stats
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
