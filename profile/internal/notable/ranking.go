package notable

import (
	"cmp"
	"slices"
	"time"
)

// How many spans a Ranking has of each kind, unless its own limit is lower.
const (
	slowestEver     = 8
	slowestOfPeriod = 4
	latestFailed    = 8
	latestSuspects  = 256
)

// A span is recent for an hour. The slowest are ranked within each period of that, since the slowest ever would
// soon be all from the program's start, and those of one bad minute would hide the rest of the hour.
const (
	recentFor = time.Hour
	period    = 10 * time.Minute
)

// A Candidate is a span, or a kernel that has failed, as it arrives.
type Candidate struct {
	Arrival, ID uint64 // as in its Item
	At, Length  time.Duration
}

// A Ranking has the spans of one name that are worth keeping.
type Ranking struct {
	limit   int
	ever    []Candidate // longest first
	periods [recentFor/period + 1]struct {
		number  time.Duration
		slowest []Candidate
	}
	failed, suspects []Candidate // latest first
}

// AddFinished ranks a span by its length.
func (r *Ranking) AddFinished(c Candidate) {
	r.ever = insertByLength(r.ever, c, min(slowestEver, r.limit))
	number := c.At / period
	p := &r.periods[int(number)%len(r.periods)]
	if number > p.number {
		p.number, p.slowest = number, p.slowest[:0]
	}
	if number == p.number {
		p.slowest = insertByLength(p.slowest, c, min(slowestOfPeriod, r.limit))
	}
}

// AddFailed notes a span that has failed.
func (r *Ranking) AddFailed(c Candidate) {
	r.failed = insert(r.failed, 0, c, min(latestFailed, r.limit))
}

// AddSuspect notes what may have caused a fault. Suspects have a list of their own, since everything fails from then on.
func (r *Ranking) AddSuspect(c Candidate) {
	r.suspects = insert(r.suspects, 0, c, min(latestSuspects, r.limit))
}

// insertByLength puts c before those that are as long, since of equal spans the later says more of the present.
func insertByLength(list []Candidate, c Candidate, limit int) []Candidate {
	i := len(list)
	for i > 0 && list[i-1].Length <= c.Length {
		i--
	}
	return insert(list, i, c, limit)
}

// insert puts c at index i of list, and drops whatever is then beyond limit.
func insert(list []Candidate, i int, c Candidate, limit int) []Candidate {
	if i >= limit {
		return list
	}
	return slices.Insert(list[:min(len(list), limit-1)], i, c)
}

// each calls f for the spans that are ranked, some of them twice, with each one's claim to be kept.
func (r *Ranking) each(now time.Duration, f func(Candidate, claim)) {
	var room [slowestEver + len(r.periods)*slowestOfPeriod]Candidate
	slowest := append(room[:0], r.ever...)
	for i := range r.periods {
		for _, c := range r.periods[i].slowest {
			if isRecent(c, now) && !slices.Contains(r.ever, c) {
				slowest = append(slowest, c)
			}
		}
	}
	slices.SortStableFunc(slowest, func(a, b Candidate) int { return cmp.Compare(b.Length, a.Length) })
	for _, list := range [][]Candidate{slowest, r.failed, r.suspects} {
		var recent, old claim
		for _, c := range list {
			if isRecent(c, now) {
				f(c, recent)
				recent = min(recent+1, ranks-1)
			} else {
				f(c, firstOld+old)
				old = min(old+1, ranks-1)
			}
		}
	}
}

func isRecent(c Candidate, now time.Duration) bool { return now-c.At <= recentFor }
