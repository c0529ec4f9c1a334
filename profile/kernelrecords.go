package profile

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile/internal/kerneltrace"
)

// mostQueuedKernels is how many kernels may wait for one sink, unless they are all of one batch.
const mostQueuedKernels = 1 << 19

// setKernel makes rec the record of a kernel that has ended. A sink's goroutine does that for each in turn, with one Record.
func (rec *Record) setKernel(k *kerneltrace.Kernel, epoch time.Time) {
	rec.Kind, rec.Name, rec.Attrs = Kind(k.Kind), k.Name, k.Attrs
	rec.ID, rec.Parent, rec.ParentName = k.ID, k.Parent, k.ParentName
	rec.Device, rec.Stream, rec.StreamID = k.Stream.Device, k.Stream.Label, k.Stream.ID
	rec.Queued, rec.Start, rec.Duration = time.Time{}, epoch.Add(k.Start), k.Duration
	if k.LaunchSeen {
		rec.Queued = epoch.Add(k.Launched)
	}
	rec.Ended = rec.Queued
}

// sendKernels gives each sink's queue one job for all of them. It does not block. A call of wakeSinks must follow.
func (p *Profiler) sendKernels(kernels kerneltrace.Kernels) {
	n := int64(len(kernels.List))
	for _, q := range p.queues {
		queued := q.kernels.Add(n) <= max(mostQueuedKernels, n) && q.queue.Hold(delivery{to: q, job: func() { q.deliverKernels(kernels) }})
		if !queued {
			q.kernels.Add(-n)
			p.lose(undelivered, uint64(n))
		}
	}
}

// deliverKernels gives up on the rest once spans are piling up behind them, so that a slow sink loses kernels and not spans.
func (q *sinkQueue) deliverKernels(kernels kerneltrace.Kernels) {
	const run = 128
	left := len(kernels.List)
	defer func() {
		q.kernels.Add(-int64(len(kernels.List)))
		q.p.lose(undelivered, uint64(left))
	}()
	rec := Record{Uncertainty: kernels.Uncertainty}
	for some := range slices.Chunk(kernels.List, run) {
		if q.recorder != nil {
			q.recorder.noteTracingOf(q.p)
			q.recorder.addKernels(some, kernels.Epoch, &rec)
			left -= len(some)
			continue
		}
		if q.queue.Len() > q.queue.Limit/2 {
			return
		}
		for i := range some {
			left--
			rec.setKernel(&some[i], kernels.Epoch)
			q.handle(context.Background(), &rec, false)
		}
	}
}

// addKernels is add for several, since the lock would cost as much as the rest. It makes each record in rec.
func (r *Recorder) addKernels(kernels []kerneltrace.Kernel, epoch time.Time, rec *Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range kernels {
		rec.setKernel(&kernels[i], epoch)
		r.addLocked(rec, true)
	}
}

// unfinishedKernels returns a record for each kernel that a stream may be stuck in, and for how long each is known to have been there.
func (p *Profiler) unfinishedKernels() (records []Record) {
	t := p.tracing()
	if t == nil {
		return nil
	}
	for _, u := range t.Unfinished() {
		records = append(records, unfinishedRecord(&u))
	}
	return records
}

func unfinishedRecord(u *kerneltrace.Unfinished) Record {
	rec := Record{State: StateUnknown}
	rec.setKernel(&u.Kernel, u.Epoch)
	rec.Duration, rec.Uncertainty = u.Waited, u.Waited
	if u.Running {
		rec.State = StateRunning
	}
	return rec
}

// logAbandoned names a kernel whose time has been given up. Nothing will show whether it ends, so OnStall may never report it.
func (p *Profiler) logAbandoned(u *kerneltrace.Unfinished) {
	rec := unfinishedRecord(u)
	p.faults.logs.Push(func() {
		slog.Warn("cuevent: a kernel has not ended, and CUPTI cannot time those on other streams until it has, so its own time is lost",
			"kernel", describe(&rec), "after", text.Duration(rec.Duration))
	})
}

// A suspectKernel is the record of a kernel that a fault has left with no time.
type suspectKernel Record

// result implements finished.
func (k *suspectKernel) result() (context.Context, Record) { return nil, Record(*k) }

// reportSuspectKernels gives the sinks a failed record of each, and logs them.
func (p *Profiler) reportSuspectKernels(err error, suspects []kerneltrace.Suspects) {
	err = frozenErr(err)
	bySpan := make([]string, len(suspects))
	for i, s := range suspects {
		names := make([]string, len(s.Last))
		for j := range s.Last {
			rec := &Record{Err: err, State: StateUnknown}
			rec.setKernel(&s.Last[j], s.Epoch)
			if rec.Start = rec.Queued; rec.Start.IsZero() {
				rec.Start = time.Now()
			}
			p.send(delivery{span: (*suspectKernel)(rec)})
			names[j] = text.Name(rec.Name)
		}
		bySpan[i] = fmt.Sprintf("%s (%d queued): %s", describeOwner(s.Last[0].ParentName), s.Count, strings.Join(names, ", "))
	}
	device := suspects[0].Last[0].Stream.Device
	p.faults.logs.Push(func() {
		slog.Error("cuevent: the device faulted, and these are the last kernels that were queued, newest first",
			"error", text.Value(err), "device", device, "suspects", strings.Join(bySpan, "; "))
	})
}
