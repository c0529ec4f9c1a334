package profile

import (
	"fmt"
	"time"

	"github.com/cuevent/cuevent/internal/restore"
)

// A fromLog is what a Recorder that was read from a log has in place of profilers. Nothing changes it once the log has been read.
type fromLog struct {
	inFlight    recordRing
	lastHeard   map[string]time.Time // by Process, for those that left anything in flight
	runs, notes []string             // as in a restore.Summary
}

// A restorer is a Recorder that the reader of a log is filling, and that nobody else has yet.
type restorer struct{ r *Recorder }

func init() {
	restore.New = func(limit int) any {
		r := NewRecorder(limit)
		r.clock.stopped, r.log = true, &fromLog{inFlight: recordRing{limit: limit}, lastHeard: map[string]time.Time{}}
		return restore.Recorder[Record, KernelStats, Losses](restorer{r})
	}
}

func (s restorer) AddSpan(rec *Record) {
	frozen := *rec
	s.r.freeze(&frozen)
	s.r.addLocked(&frozen, false)
}

func (s restorer) AddKernel(rec *Record) {
	frozen := *rec
	s.r.freeze(&frozen)
	s.r.clock.endOf(rec, false)
	s.r.handled++
	s.r.keepKernel(&frozen, false)
}

func (s restorer) AddKernelSums(sums *KernelStats) {
	row, wasRenamed := s.r.kernelSums.rowFor(kernelPlace{sums.Span, sums.Kind, sums.Device}, sums.Name)
	if wasRenamed {
		s.r.lost[renamed].Add(sums.Count)
	}
	row.addSum(durationSum{count: sums.Count, sumLow: uint64(max(sums.Total, 0)), most: sums.Max})
}

func (s restorer) AddInFlight(rec *Record, asOf time.Time) {
	frozen, log := *rec, s.r.log
	s.r.freeze(&frozen)
	s.r.clock.at(asOf)
	log.inFlight.add(&frozen, frozen.bytes(), 0, func(*keptRecord) {})
	log.lastHeard[rec.Process] = later(log.lastHeard[rec.Process], asOf)
}

func (s restorer) Finish(summary restore.Summary[Losses]) any {
	r, log := s.r, s.r.log
	r.lost.addLosses(summary.Losses)
	log.runs, log.notes = summary.Runs, summary.Notes
	// A log has single kernels only for some spans, so there is no time for which they would show how busy a device was.
	r.kernels.lacksUntil(r.clock.time())
	if log.inFlight.evicted > 0 {
		log.notes = append(log.notes, fmt.Sprint("older spans that were left in flight: ", log.inFlight.evicted))
	}
	return r
}
