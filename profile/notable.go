package profile

import (
	"time"

	"github.com/cuevent/cuevent/profile/internal/notable"
)

// notableRecords returns the spans and the kernels that have left r's rings and are still kept, each as a ring that nothing is added to. r.mu is held.
func (r *Recorder) notableRecords() (spans, kernels *recordRing) {
	spans, kernels = new(recordRing), new(recordRing)
	for arrival, rec := range r.keeper.Kept(r.clock.now()) {
		q := kernels
		if rec.Kind == KindSpan {
			q = spans
		}
		q.slots = append(q.slots, keptRecord{Record: *rec, arrival: arrival})
		q.slots[q.kept].Notable = true
		q.kept++
	}
	return spans, kernels
}

// mayBeNotable reports whether rec can be kept for its own sake. Any other kernel is kept only with its span.
func (rec *Record) mayBeNotable() bool { return rec.Kind == KindSpan || rec.Err != nil }

// rank notes the latest record, which ended at that time, in *ranking. It makes the ranking if that is nil. r.mu is held.
func (r *Recorder) rank(rec *Record, ranking **notable.Ranking, at time.Duration) {
	if r.spans.limit <= 0 {
		return
	}
	if *ranking == nil {
		*ranking = r.keeper.NewRanking(r.spans.limit)
	}
	relations := notable.Relations{Parent: rec.Parent, Links: rec.Links}
	if !rec.Queued.IsZero() {
		relations.Queued = rec.Queued.UnixNano()
	}
	r.keeper.Index(rec.ID, relations)
	switch c := (notable.Candidate{Arrival: r.handled, ID: rec.ID, At: at, Length: rec.Duration}); {
	case rec.Err == nil:
		(*ranking).AddFinished(c)
	case rec.State == StateRunning || rec.Kind != KindSpan:
		(*ranking).AddSuspect(c)
	default:
		(*ranking).AddFailed(c)
	}
}

// holdEvicted gives the keeper a record that is leaving a ring. r.mu is held.
func (r *Recorder) holdEvicted(k *keptRecord) {
	item := notable.Item{Arrival: k.arrival, ID: k.ID, Parent: k.Parent, Indexed: k.mayBeNotable(), Bytes: k.bytes}
	if full := r.keeper.Hold(&k.Record, item); full {
		r.keeper.Sweep(r.clock.now())
	}
}
