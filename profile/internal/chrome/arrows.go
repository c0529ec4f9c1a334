package chrome

import (
	"cmp"
	"sort"
)

// An arrow takes forty times the bytes of the link that it shows, and requests that share batches have
// far more links than spans. So a trace has arrows for this many links, or for so many a span if that is more.
const linkArrowsInAnyTrace, linkArrowsPerSpan = 10_000, 4

// arrows are the flows between spans: those that join a child to its parent, and those of links.
type arrows struct {
	index   map[*Span]int // each span's place in the file
	ends    map[*Span][]arrowEnd
	count   int
	omitted int // counts the links between two of spans that have no arrow
}

// An arrowEnd is where a flow starts ("s") or finishes ("f").
type arrowEnd struct {
	kind, phase string
	flow        int
}

// arrowsBetween numbers the flows between spans, which are in the file's order. A child that is drawn inside
// its parent needs none, and nor does the link from a span of a replay to its launch.
func arrowsBetween(spans []*Span) *arrows {
	a := &arrows{index: make(map[*Span]int, len(spans)), ends: map[*Span][]arrowEnd{}}
	for i, s := range spans {
		a.index[s] = i
	}
	byID, linkCounts := indexByID(spans), make([]int, len(spans))
	var linked []*Span
	for i, s := range spans {
		if s.parent != nil && !s.drawnInside(s.parent) {
			a.add("child", s.parent, s)
		}
		linked = appendLinked(linked[:0], s, byID)
		linkCounts[i] = len(linked)
	}
	most := fairShare(linkCounts, max(linkArrowsInAnyTrace, linkArrowsPerSpan*len(spans)))
	for _, s := range spans {
		linked = appendLinked(linked[:0], s, byID)
		drawn := min(len(linked), most)
		for i := range drawn { // evenly spread, from the first to the last
			a.add("link", s, linked[i*(len(linked)-1)/max(drawn-1, 1)])
		}
		a.omitted += len(linked) - drawn
	}
	return a
}

// appendLinked appends the spans that an arrow from s could lead to.
func appendLinked(linked []*Span, s *Span, byID map[uint64]*Span) []*Span {
	for _, id := range s.Links {
		if other := byID[id]; other != nil && other != s && !s.inReplayOf(other) {
			linked = append(linked, other)
		}
	}
	return linked
}

// fairShare returns the largest cap on each of counts that keeps their sum within total.
func fairShare(counts []int, total int) int {
	return sort.Search(total, func(most int) bool {
		sum := 0
		for _, n := range counts {
			sum += min(n, most+1)
		}
		return sum > total
	})
}

// add makes a flow from the earlier of two spans to the later. Perfetto reads by time and then in
// the file's order, and drops a flow whose finish comes first.
func (a *arrows) add(kind string, from, to *Span) {
	if cmp.Or(cmp.Compare(from.At, to.At), cmp.Compare(a.index[from], a.index[to])) > 0 {
		from, to = to, from
	}
	a.count++
	a.ends[from] = append(a.ends[from], arrowEnd{kind, "s", a.count})
	a.ends[to] = append(a.ends[to], arrowEnd{kind, "f", a.count})
}
