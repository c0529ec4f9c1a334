package logfile

import (
	"container/list"
	"time"

	"github.com/cuevent/cuevent/profile"
)

// maxWaitingBytes bounds the sums that wait for the records of their spans.
const maxWaitingBytes = 64 << 20

// A ScanFunc is given a span with the sums of the kernels that belong to it, or a nil span with sums that belong to no span's
// record. Each sum has Span, which is "" for none. The arguments are valid only during the call. An error ends the scan.
type ScanFunc func(span *profile.Record, kernels []profile.KernelStats) error

// Lacks is what some logs do not have.
type Lacks struct {
	Losses profile.Losses // of their profilers and sinks
	Notes  []string       // a printable line for each other kind, such as deleted files and cut lines
}

// Scan calls f for each finished or failed span of the logs, and for all their sums. It returns any error of f's as it is.
//
// A span that is not Traced may have only some of its kernels, or none, and the rest then come with a nil span. Scan clears Traced if some may have been in a
// file or a line that is missing, or have had to wait behind 64 MiB of others.
func Scan(paths []string, progress Progress, f ScanFunc) (Lacks, error) {
	r, err := read(paths, progress, &joiner{f: f, waiting: map[uint64]*list.Element{}})
	if err != nil {
		return Lacks{}, err
	}
	return r.lacks(), nil
}

// A joiner is the visitor that brings each span and its sums together. Those come first, in any number of lines.
type joiner struct {
	f       ScanFunc
	failure error                    // that f has returned
	waiting map[uint64]*list.Element // by the span's ID
	oldest  list.List                // of *waitingSums
	bytes   int
	spare   *waitingSums
}

type waitingSums struct {
	SumTable
	run    *run
	parent uint64
	bytes  int
}

func (*joiner) inFlight(*run, *profile.Record, time.Time) {}
func (j *joiner) err() error                              { return j.failure }

func (j *joiner) call(span *profile.Record, kernels []profile.KernelStats) {
	if j.failure == nil {
		j.failure = j.f(span, kernels)
	}
}

func (j *joiner) record(r *run, rec *profile.Record) {
	if rec.Kind != profile.KindSpan {
		return
	}
	if rec.Traced && rec.Start.Before(r.wholeFrom) {
		rec.Traced = false
	}
	if e := j.waiting[rec.ID]; e != nil {
		j.give(rec, e)
	} else {
		j.call(rec, nil)
	}
}

func (j *joiner) sums(r *run, s *Sums) {
	const overhead = 128
	if s.Parent == 0 {
		j.call(nil, s.Kernels)
		return
	}
	e := j.waiting[s.Parent]
	if e == nil {
		w := j.spare
		if j.spare = nil; w == nil {
			w = new(waitingSums)
		}
		w.run, w.parent, w.bytes = r, s.Parent, overhead
		e = j.oldest.PushBack(w)
		j.waiting[s.Parent], j.bytes = e, j.bytes+overhead
	}
	w := e.Value.(*waitingSums)
	for i := range s.Kernels {
		if isNew := w.Add(&s.Kernels[i]); isNew {
			bytes := overhead + len(s.Kernels[i].Name) + len(s.ParentName)
			w.bytes, j.bytes = w.bytes+bytes, j.bytes+bytes
		}
	}
	for j.bytes > maxWaitingBytes {
		first := j.oldest.Front()
		its := first.Value.(*waitingSums).run
		its.wholeFrom = later(its.wholeFrom, its.end)
		j.give(nil, first)
	}
}

func (j *joiner) give(span *profile.Record, e *list.Element) {
	w := j.oldest.Remove(e).(*waitingSums)
	delete(j.waiting, w.parent)
	j.call(span, w.withMeans())
	j.bytes -= w.bytes
	w.Reset()
	j.spare = w
}

func (j *joiner) endRun(r *run) {
	for e := j.oldest.Front(); e != nil; {
		next := e.Next()
		if e.Value.(*waitingSums).run == r {
			j.give(nil, e)
		}
		e = next
	}
}
