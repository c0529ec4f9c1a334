package profile

// A recordRing has the latest records, up to a number of them and a number of bytes.
type recordRing struct {
	limit        int
	slots        []keptRecord // grows to limit
	oldest, kept int
	bytes        int
}

type keptRecord struct {
	Record
	bytes int
}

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

// all yields the records in order of arrival.
func (q *recordRing) all(yield func(*Record) bool) {
	for i := range q.kept {
		if !yield(&q.slots[(q.oldest+i)%len(q.slots)].Record) {
			return
		}
	}
}
