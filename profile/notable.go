package profile

import (
	"cmp"
	"slices"
	"time"

	"github.com/cuevent/cuevent/profile/internal/notable"
)

// Notable returns the records that r keeps although they are no longer among [Recorder.Records], in order of arrival.
// [Recorder.Slowest], the trace and the page show both. They are apart because a profile or a percentile of them would mislead.
//
// For each of its [Stats], r keeps these spans:
//
//   - the 8 slowest ever, and the 4 slowest of each ten minutes of the last hour;
//   - the last 8 that failed, and the last 256 that were running when their device faulted.
//
// It also keeps the last 256 kernels that a fault has left as suspects. With each of those come the spans that it is under, the spans that it
// links to or that link to it, and all the spans and kernels under it and under those linked. A span that is linked to must not have left before then.
//
// They take at most 48 MiB, of which half is for records that are still to be sorted out. If the rest is too little, the relatives
// of spans that are over an hour old go first, and then the kernels of the less slow. A Recorder whose limit is zero keeps none.
func (r *Recorder) Notable() []Record {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	kept := r.unsortedNotable()
	r.mu.Unlock()
	return inOrderOfArrival(kept)
}

// unsortedNotable needs r.mu to be held.
func (r *Recorder) unsortedNotable() (kept []keptRecord) {
	for arrival, rec := range r.keeper.Kept(r.clock.now()) {
		kept = append(kept, keptRecord{Record: *rec, arrival: arrival})
	}
	return kept
}

func inOrderOfArrival(kept []keptRecord) []Record {
	order := make([]*keptRecord, len(kept)) // records are too large to move about
	for i := range kept {
		order[i] = &kept[i]
	}
	slices.SortFunc(order, func(a, b *keptRecord) int { return cmp.Compare(a.arrival, b.arrival) })
	records := slices.Grow([]Record(nil), len(order))
	for _, k := range order {
		records = append(records, k.Record)
	}
	return records
}

// mayBeNotable reports whether rec can be kept for its own sake. Any other kernel is kept only with its span.
func (rec *Record) mayBeNotable() bool { return rec.Kind == KindSpan || rec.Err != nil }

// rank notes the latest record, which ended at that time, in *ranking. It makes the ranking if that is nil. r.mu is held.
func (r *Recorder) rank(rec *Record, ranking **notable.Ranking, at time.Duration) {
	if r.spans.limit <= 0 {
		return
	}
	if *ranking == nil {
		*ranking = r.keeper.NewRanking()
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
