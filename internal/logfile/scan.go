package logfile

import (
	"container/list"
	"time"

	"github.com/cuevent/cuevent/profile"
)

// maxWaitingBytes bounds the sums that wait for the records of their spans.
const maxWaitingBytes = 64 << 20

// Scan calls f for each finished or failed span of the logs, with the sums of the kernels that belong to it, and with a nil span for sums that belong to no
// span's record (each sum has Span, which is "" for none). The arguments are valid only during the call. It returns what the logs say that they lack.
//
// A span that is not Traced may have only some of its kernels, or none, and the rest then come with a nil span. Scan clears Traced if some may have been in a
// file or a line that is missing, or have had to wait behind 64 MiB of others.
func Scan(paths []string, progress Progress, f func(span *profile.Record, kernels []profile.KernelStats)) (profile.Losses, error) {
	r, err := read(paths, progress, &joiner{f: f, waiting: map[uint64]*list.Element{}})
	if err != nil {
		return profile.Losses{}, err
	}
	return r.losses(), nil
}

// A joiner is the visitor that brings each span and its sums together. Those come first, in any number of lines.
type joiner struct {
	f       func(*profile.Record, []profile.KernelStats)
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
		j.f(rec, nil)
	}
}

func (j *joiner) sums(r *run, s *Sums) {
	const overhead = 128
	if s.Parent == 0 {
		j.f(nil, s.Kernels)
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
	j.f(span, w.withMeans())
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
