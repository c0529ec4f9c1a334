package profile

import "slices"

// A recordRing has the latest records, up to a number of them and a number of bytes.
type recordRing struct {
	limit  int
	slots  []keptRecord // grows to limit as records arrive
	oldest int          // the index in slots of the oldest record
	kept   int          // how many slots are in use, from oldest on and wrapping round
	bytes  int          // the sum for the records kept
}

type keptRecord struct {
	Record
	bytes int
}

// add drops the oldest records until there is room for rec, and then keeps a copy of it.
func (q *recordRing) add(rec *Record) {
	if q.limit <= 0 {
		return
	}
	bytes := rec.bytes()
	for q.kept == q.limit || q.kept > 0 && q.bytes+bytes > roomFor(q.limit) {
		q.bytes -= q.slots[q.oldest].bytes
		q.slots[q.oldest] = keptRecord{}
		q.oldest, q.kept = (q.oldest+1)%len(q.slots), q.kept-1
	}
	if q.kept == len(q.slots) {
		grown := make([]keptRecord, min(2*q.kept+1, q.limit))
		copy(grown[copy(grown, q.slots[q.oldest:]):], q.slots[:q.oldest])
		q.slots, q.oldest = grown, 0
	}
	q.slots[(q.oldest+q.kept)%len(q.slots)] = keptRecord{*rec, bytes}
	q.kept, q.bytes = q.kept+1, q.bytes+bytes
}

// records returns a copy of the records, in order of arrival, or nil if there are none.
func (q *recordRing) records() []Record {
	records := slices.Grow([]Record(nil), q.kept)
	for i := range q.kept {
		records = append(records, q.slots[(q.oldest+i)%len(q.slots)].Record)
	}
	return records
}
