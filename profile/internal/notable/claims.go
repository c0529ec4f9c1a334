package notable

import "time"

// A claim is how good a reason there is to keep a record. The lowest is the best. A ranked span's is its place in its list, counted
// among the recent ones or from firstOld among the others, and its relatives have the same.
type claim uint8

const (
	ranks    claim = 16
	firstOld       = ranks

	// These are for records whose fate is still open.
	awaited = 2 * ranks   // it is related to a span that has not arrived, and that may be a slow one in flight
	young   = awaited + 1 // it is, or is under, a span that has only just arrived, and a slow one may yet link to that

	noClaim = young + 1
)

const (
	youngSpans = 256  // how many of the latest spans are young
	maxAbove   = 64   // how many of the spans that a ranked one is under are kept, which also ends a chain of parents that is a loop
	maxDepth   = 4096 // how far a record is followed up to a ranked span, which bounds the stack
)

// claims works out those of one sweep. It keeps its maps from one to the next, so as not to allocate.
type claims struct {
	spans *spanIndex

	byArrival, byID map[uint64]claim // of those that are ranked
	linked, above   map[uint64]claim // by ID, of the spans that those link to, and of those that they are under
	parents         map[uint64]claim // by ID, what ofFamily has found so far for the spans that have children

	// Kernels come in runs that have one parent.
	lastParent uint64
	lastClaim  claim
}

// reset starts a sweep.
func (c *claims) reset(spans *spanIndex, rankings []*Ranking, now time.Duration) {
	for _, m := range []*map[uint64]claim{&c.byArrival, &c.byID, &c.linked, &c.above, &c.parents} {
		if *m == nil {
			*m = map[uint64]claim{}
		}
		clear(*m)
	}
	c.spans, c.lastParent, c.lastClaim = spans, 0, noClaim
	for _, r := range rankings {
		r.each(now, c.addRanked)
	}
}

// count returns how many claims reset had to note.
func (c *claims) count() int { return len(c.byArrival) + len(c.linked) + len(c.above) }

func (c *claims) addRanked(ranked Candidate, to claim) {
	improve(c.byArrival, ranked.Arrival, to)
	span, known := c.spans.byID[ranked.ID]
	if !known {
		return
	}
	improve(c.byID, ranked.ID, to)
	for _, id := range span.Links {
		improve(c.linked, id, to)
	}
	for depth := 0; span.Parent != 0 && depth < maxAbove; depth++ {
		improve(c.above, span.Parent, to)
		span = c.spans.byID[span.Parent]
	}
}

// of returns the claim of a record, and whether that is ranked itself.
func (c *claims) of(item *Item) (best claim, ranked bool) {
	if item.Indexed {
		if best = find(c.byArrival, item.Arrival); best != noClaim {
			return best, true
		}
		return min(c.ofFamily(item.ID, 0), find(c.above, item.ID)), false
	}
	if item.Parent != c.lastParent {
		c.lastParent, c.lastClaim = item.Parent, c.ofParent(item.Parent, 0)
	}
	return c.lastClaim, false
}

// ofFamily returns the claim that a span shares with all that is under it.
func (c *claims) ofFamily(id uint64, depth int) claim {
	if id == 0 {
		return noClaim
	}
	best := min(find(c.byID, id), find(c.linked, id))
	span, known := c.spans.byID[id]
	if !known {
		return min(best, awaited)
	}
	if c.spans.count-span.number < youngSpans {
		best = min(best, young)
	}
	for i, link := range span.Links {
		switch other, known := c.spans.byID[link]; {
		case !known:
			best = min(best, awaited)
		case i == 0 && span.Queued != 0 && span.Queued == other.Queued: // a span of a replay is under its launch
			best = min(best, c.ofParent(link, depth+1))
		default:
			best = min(best, find(c.byID, link))
		}
	}
	return min(best, c.ofParent(span.Parent, depth+1))
}

// ofParent is ofFamily for a span that is likely to be asked for again.
func (c *claims) ofParent(id uint64, depth int) claim {
	if id == 0 || depth > maxDepth {
		return noClaim
	}
	best, found := c.parents[id]
	if !found {
		c.parents[id] = noClaim // which ends a chain of parents that is a loop
		best = c.ofFamily(id, depth)
		c.parents[id] = best
	}
	return best
}

func find(m map[uint64]claim, key uint64) claim {
	if c, found := m[key]; found {
		return c
	}
	return noClaim
}

func improve(m map[uint64]claim, key uint64, to claim) { m[key] = min(find(m, key), to) }
