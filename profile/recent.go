package profile

import (
	"slices"
	"time"
)

// Recent statistics are kept for each half minute of the last hour.
const (
	recentSlot    = 30 * time.Second
	longestRecent = time.Hour
)

// Recent is [Recorder.Stats] for the spans that ended in about the last d, which can be up to an hour. A name that had none is left out.
//
// Spans are counted by the half minute, and each of those is taken if its middle is within d, so the start of that time is
// right to within 15 seconds. The latest is taken if any of its spans is within d. For a Recorder that was read from a log, d
// counts back from the end of the log.
func (r *Recorder) Recent(d time.Duration) []Stats {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	recent := r.recentSlots(d)
	r.mu.Unlock()
	return recent.stats()
}

// recentSlots are what the statistics of some recent time are made from. Nothing changes them, so that needs no lock.
type recentSlots struct {
	bySeries map[seriesKey][]*closedSlot
	strays   bool
}

// recentSlots needs r.mu to be held.
func (r *Recorder) recentSlots(d time.Duration) recentSlots {
	recent := recentSlots{map[seriesKey][]*closedSlot{}, r.kernelSums.strays}
	if d <= 0 {
		return recent
	}
	from := r.clock.now() - min(d, longestRecent)
	for key, row := range r.series.rows {
		if slots := row.recent.since(from); len(slots) > 0 {
			recent.bySeries[key] = slots
		}
	}
	return recent
}

// stats returns them with the largest total first.
func (recent recentSlots) stats() []Stats {
	stats := make([]Stats, 0, len(recent.bySeries))
	var sum series
	for key, slots := range recent.bySeries {
		sum.reset()
		for _, slot := range slots {
			sum.addPacked(&slot.packedSeries)
		}
		stats = append(stats, sum.stats(key, recent.strays))
	}
	slices.SortFunc(stats, byTotal)
	return stats
}

// A recentSeries is a series for each slot of time. Only the one that is being added to is unpacked, so
// a name that is rare or steady takes a few hundred bytes for each.
type recentSeries struct {
	open     series
	openedAt slotTimes // zero until the first span
	closed   [longestRecent/recentSlot + 1]*closedSlot
}

// slotTimes are those of the first and the last span in a slot, on the Recorder's clock.
type slotTimes struct{ first, last time.Duration }

func (t slotTimes) number() int64 { return int64(t.first / recentSlot) }

type closedSlot struct {
	slotTimes
	packedSeries
}

// at returns the series in which to count a span that ended at t, or nil if that is too long ago.
func (s *recentSeries) at(t time.Duration) *series {
	// Spans come a little out of order. Those that are just too old for the open slot go in it, so that it is not closed again and again.
	const slack = time.Second
	if start := s.openedAt.first.Truncate(recentSlot); start-slack <= t && t < start+recentSlot {
		s.openedAt = slotTimes{min(s.openedAt.first, max(t, start)), max(s.openedAt.last, t)}
		return &s.open
	}
	times := slotTimes{t, t}
	earlier := *s.closedFor(times)
	if t < s.openedAt.last-longestRecent || earlier != nil && earlier.number() > times.number() {
		return nil
	}
	if s.openedAt != (slotTimes{}) {
		*s.closedFor(s.openedAt) = s.packOpen()
	}
	s.open.reset()
	if earlier != nil && earlier.number() == times.number() {
		s.open.addPacked(&earlier.packedSeries)
		times, *s.closedFor(times) = slotTimes{min(earlier.first, t), max(earlier.last, t)}, nil
	}
	s.openedAt = times
	return &s.open
}

func (s *recentSeries) closedFor(t slotTimes) **closedSlot {
	return &s.closed[t.number()%int64(len(s.closed))]
}

func (s *recentSeries) packOpen() *closedSlot { return &closedSlot{s.openedAt, s.open.pack()} }

// since returns the slots that are mostly after from.
func (s *recentSeries) since(from time.Duration) (slots []*closedSlot) {
	for _, slot := range &s.closed {
		if slot != nil && slot.first+(slot.last-slot.first)/2 >= from {
			slots = append(slots, slot)
		}
	}
	if s.openedAt.last >= from {
		slots = append(slots, s.packOpen())
	}
	return slots
}
