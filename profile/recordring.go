package profile

import (
	"slices"
	"time"
)

// A recordRing has the latest records, up to a number of them and a number of bytes.
type recordRing struct {
	limit   int
	slots   []keptRecord // grows to limit as records arrive
	oldest  int          // the index in slots of the oldest record
	kept    int          // how many slots are in use, from oldest on and wrapping round
	bytes   int          // the sum for the records kept
	evicted uint64       // counts the records that were added and are not kept

	// wholeFrom is the time from which it lacks no record. Records come in no particular order, so it may have some from before then.
	wholeFrom time.Time
}

type keptRecord struct {
	Record
	bytes   int
	arrival uint64 // orders it among the records of other rings too
}

// index returns where in slots the i'th oldest record is, or would be.
func (q *recordRing) index(i int) int {
	if i += q.oldest; i >= len(q.slots) {
		i -= len(q.slots)
	}
	return i
}

// add drops the oldest records until there is room for rec and its bytes, and then keeps a copy of it. It shows evicted each one that it drops.
func (q *recordRing) add(rec *Record, bytes int, arrival uint64, evicted func(*keptRecord)) {
	if q.limit <= 0 {
		q.evicted++
		return
	}
	if q.kept == q.limit {
		evicted(q.evict()) // rec takes its slot, so that need not be cleared
	}
	for q.kept > 0 && q.bytes+bytes > roomFor(q.limit) {
		slot := q.evict()
		evicted(slot)
		*slot = keptRecord{}
	}
	if q.kept == len(q.slots) {
		grown := make([]keptRecord, min(2*q.kept+1, q.limit))
		copy(grown[copy(grown, q.slots[q.oldest:]):], q.slots[:q.oldest])
		q.slots, q.oldest = grown, 0
	}
	slot := &q.slots[q.index(q.kept)]
	slot.Record, slot.bytes, slot.arrival = *rec, bytes, arrival
	q.kept, q.bytes = q.kept+1, q.bytes+bytes
}

// evict stops keeping the oldest record, and returns its slot.
func (q *recordRing) evict() *keptRecord {
	slot := &q.slots[q.oldest]
	q.oldest, q.kept, q.bytes, q.evicted = q.index(1), q.kept-1, q.bytes-slot.bytes, q.evicted+1
	q.lacksUntil(endOf(&slot.Record))
	return slot
}

// lacksUntil notes that records from before t may be missing.
func (q *recordRing) lacksUntil(t time.Time) {
	if t.After(q.wholeFrom) {
		q.wholeFrom = t
	}
}

// records returns a copy of the records, in order of arrival, or nil if there are none.
func (q *recordRing) records() []Record { return recordsOf(q) }

// recordsOf is records for those of several rings together.
func recordsOf(rings ...*recordRing) []Record {
	count, taken := 0, make([]int, len(rings))
	for _, q := range rings {
		count += q.kept
	}
	records := slices.Grow([]Record(nil), count)
	for range count {
		var first *keptRecord
		from := 0
		for i, q := range rings {
			if taken[i] == q.kept {
				continue
			}
			if slot := &q.slots[q.index(taken[i])]; first == nil || slot.arrival < first.arrival {
				first, from = slot, i
			}
		}
		records = append(records, first.Record)
		taken[from]++
	}
	return records
}
