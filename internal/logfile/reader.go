package logfile

import (
	"container/heap"
	"time"

	"github.com/cuevent/cuevent/internal/jsonio"
	"github.com/cuevent/cuevent/internal/recordjson"
	"github.com/cuevent/cuevent/internal/restore"
	"github.com/cuevent/cuevent/profile"
)

// A visitor is given what the logs hold, roughly in the order of time. Its arguments are valid only during the call, but for the slices of a record.
type visitor interface {
	record(*run, *profile.Record)
	sums(*run, *Sums)
	inFlight(r *run, rec *profile.Record, asOf time.Time)
	endRun(*run)
	// err ends the read unless it is nil.
	err() error
}

// A reader has what the runs of one read share.
type reader struct {
	visitor      visitor
	decoder      recordjson.Decoder
	progress     progressCounter
	notes        notes
	pendingBytes int
	runs         []*run // in the order in which they began
}

// read gives v all that the logs at paths hold.
func read(paths []string, progress Progress, v visitor) (*reader, error) {
	r := &reader{visitor: v, progress: progressCounter{report: progress}}
	r.decoder.Strings = new(jsonio.StringCache)
	x := &index{runs: map[string]map[int]*segment{}, notes: &r.notes}
	defer x.removeCopies()
	files, err := x.list(paths)
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		r.progress.total += f.size
	}
	if err := x.addAll(files, r.progress.addIndexed); err != nil {
		return nil, err
	}
	for k, segments := range x.sorted() {
		first := segments[0].header
		r.runs = append(r.runs, &run{reader: r, idOffset: uint64(k) * restore.IDsPerRun, unread: segments, first: first, end: first.Time})
	}
	nameProcesses(r.runs)
	if err := r.merge(); err != nil {
		return nil, err
	}
	r.progress.finish()
	return r, nil
}

// merge takes the lines of all runs in the order of their spans' ends. A run takes memory only from its start to its end.
func (r *reader) merge() error {
	var begun runHeap
	for waiting := r.runs; len(waiting) > 0 || len(begun) > 0; {
		var next *run
		isNew := len(waiting) > 0 && (len(begun) == 0 || waiting[0].first.Started.Before(begun[0].nextTime))
		if isNew {
			next, waiting = waiting[0], waiting[1:]
		} else {
			next = begun[0]
			next.takeLine()
		}
		more, err := next.advance()
		switch {
		case err != nil:
			return err
		case more && isNew:
			heap.Push(&begun, next)
		case more:
			heap.Fix(&begun, 0)
		case isNew:
			next.finish()
		default:
			heap.Pop(&begun).(*run).finish()
		}
		if err := r.visitor.err(); err != nil {
			return err
		}
	}
	return nil
}

// A runHeap has first the run whose next line is the earliest.
type runHeap []*run

func (h runHeap) Len() int           { return len(h) }
func (h runHeap) Less(i, j int) bool { return h[i].nextTime.Before(h[j].nextTime) }
func (h runHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(r any)        { *h = append(*h, r.(*run)) }

func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// A Progress is told how many of the logs' bytes have been dealt with. It may be nil.
type Progress func(done, total int64)

// A progressCounter gives the pass that makes the index a part of the whole, in proportion to its cost.
type progressCounter struct {
	report                         Progress
	total, indexed, read, reported int64
}

func (p *progressCounter) addIndexed(bytes int64) {
	p.indexed += bytes
	p.add(0)
}

func (p *progressCounter) add(bytes int64) {
	const step, indexShare = 1 << 20, 8
	p.read += bytes
	if done := (p.indexed + (indexShare-1)*p.read) / indexShare; p.report != nil && done-p.reported >= step {
		p.reported = done
		p.report(done, p.total)
	}
}

func (p *progressCounter) finish() {
	if p.report != nil {
		p.report(p.total, p.total)
	}
}
