package notable

import (
	"iter"
	"reflect"
	"time"
)

// MaxBytes is the most that a Keeper's records take, with what they point to. A sweep leaves keptBytes of those that have a
// claim, and openBytes of those that may yet get one. The rest is room for the records that come before the next sweep.
const (
	MaxBytes  = 48 << 20
	keptBytes = 24 << 20
	openBytes = 8 << 20
)

// leastSweep is the fewest records that are worth a sweep.
const leastSweep = 1024

// Relations are what ties a span to others.
type Relations struct {
	Parent uint64
	Links  []uint64
	Queued int64 // in nanoseconds, or 0 if that is not known
}

// A spanIndex has the spans that are in the ring or the Keeper.
type spanIndex struct {
	byID  map[uint64]indexedSpan
	count uint64 // of all that have arrived
}

type indexedSpan struct {
	Relations
	number uint64 // the index's count when it arrived
}

// An Item is what a Keeper needs to know of a record.
type Item struct {
	Arrival    uint64 // no other record has it; unlike an ID, which a record that a user has made may lack
	ID, Parent uint64
	Indexed    bool // it was given to Index, as all but plain kernels are
	Bytes      int  // of what it points to
}

// A Keeper holds records of type R that have left the ring. The zero value is ready for use.
type Keeper[R any] struct {
	rankings []*Ranking
	spans    spanIndex
	claims   claims

	held           []held[R] // in the order in which they left the ring
	bytes, sweepAt int
}

type held[R any] struct {
	Item
	grade  grade // as of the last sweep
	record R
}

// A grade orders records for when there is no room for all. The ranked spans come first, by their claims. Then come the relatives of recent
// ones, and then those of old ones; of each, the spans before the kernels, so that one span's many kernels do not crowd out another's children.
type grade uint8

const (
	firstOpen = grade(6 * ranks)
	noGrade   = firstOpen + grade(noClaim-awaited)
)

func gradeOf(c claim, ranked, kernel bool) grade {
	switch {
	case c >= awaited:
		return firstOpen + grade(c-awaited)
	case ranked:
		return grade(c)
	}
	group := 2 + 2*(c/ranks)
	if kernel {
		group++
	}
	return grade(group*ranks + c%ranks)
}

// NewRanking returns a Ranking whose spans k will keep. It has no more than limit of any kind.
func (k *Keeper[R]) NewRanking(limit int) *Ranking {
	r := &Ranking{limit: limit}
	k.rankings = append(k.rankings, r)
	return r
}

// Index notes the relations of a span, or of a kernel that is ranked, as it enters the ring. It must be given to Hold when it leaves.
func (k *Keeper[R]) Index(id uint64, r Relations) {
	if id == 0 {
		return
	}
	if k.spans.byID == nil {
		k.spans.byID = map[uint64]indexedSpan{}
	}
	k.spans.count++
	k.spans.byID[id] = indexedSpan{r, k.spans.count}
}

// Hold takes a copy of a record that is leaving the ring. It reports whether the caller must now call Sweep.
func (k *Keeper[R]) Hold(record *R, item Item) (full bool) {
	if !item.Indexed && item.Parent == 0 {
		return false
	}
	item.Bytes += k.slotBytes()
	if len(k.held) == cap(k.held) {
		k.held = append(k.held, held[R]{})
	} else {
		k.held = k.held[:len(k.held)+1] // which spares a copy
	}
	h := &k.held[len(k.held)-1]
	h.Item, h.record = item, *record
	k.bytes += item.Bytes
	return k.bytes >= k.sweepAt
}

func (*Keeper[R]) slotBytes() int { return int(reflect.TypeFor[held[R]]().Size()) }

// Sweep drops the records that have no claim, and those for which there is no room. The next is not due until
// about as many records have come as this one had to look at, so that the cost for each stays the same.
func (k *Keeper[R]) Sweep(now time.Duration) {
	excess := k.gradeAll(now)
	left := 0
	for i := range k.held {
		h := &k.held[i]
		if excess[h.grade] > 0 {
			excess[h.grade], k.bytes = excess[h.grade]-h.Bytes, k.bytes-h.Bytes
			if h.Indexed {
				delete(k.spans.byID, h.ID)
			}
			continue
		}
		if left != i {
			k.held[left] = *h
		}
		left++
	}
	clear(k.held[left:])
	k.held = k.held[:left]
	const largestRecord = 64 << 10 // so that the one that calls for a sweep is within the limit too
	k.sweepAt = min(2*k.bytes+(leastSweep+len(k.rankings)+k.claims.count())*k.slotBytes(), MaxBytes-largestRecord)
}

// gradeAll grades the records, and returns how many bytes of each grade must go.
func (k *Keeper[R]) gradeAll(now time.Duration) (excess [noGrade + 1]int) {
	k.claims.reset(&k.spans, k.rankings, now)
	for i := range k.held {
		h := &k.held[i]
		c, ranked := k.claims.of(&h.Item)
		h.grade = gradeOf(c, ranked, !h.Indexed)
		excess[h.grade] += h.Bytes
	}
	makeRoom(excess[:firstOpen], keptBytes)
	makeRoom(excess[firstOpen:noGrade], openBytes)
	return excess
}

// makeRoom subtracts room from bytes, beginning with the first.
func makeRoom(bytes []int, room int) {
	for i := range bytes {
		fits := min(bytes[i], room)
		bytes[i], room = bytes[i]-fits, room-fits
	}
}

// Kept sweeps, and yields the ranked spans that have left the ring and the relatives of all ranked spans that have, each with its Arrival.
func (k *Keeper[R]) Kept(now time.Duration) iter.Seq2[uint64, *R] {
	return func(yield func(uint64, *R) bool) {
		k.Sweep(now)
		for i := range k.held {
			if h := &k.held[i]; h.grade < firstOpen && !yield(h.Arrival, &h.record) {
				return
			}
		}
	}
}
