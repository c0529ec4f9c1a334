package poll

import (
	"slices"
	"time"
)

const (
	remembered    = 12  // lengths for each stream
	mostHistories = 256 // streams for each poller; beyond that, any one is forgotten

	briefWait = 400 * time.Microsecond

	// overrun is by how much a wait can outlast a remembered length, and still be expected to have that length.
	overrun = 100 * time.Microsecond
)

// A history has the lengths of a stream's latest waits, each from when it came first in its lane.
// A nil one is empty.
type history struct {
	latest, sorted [remembered]time.Duration
	added          int
	spun           time.Duration // how long a wait has spun that is about to be parked, which is part of its length
}

// learn adds the length of a wait to a stream's history.
func (p *Poller) learn(stream uint64, length time.Duration) {
	if stream == 0 {
		return
	}
	h := p.histories[stream]
	if h == nil {
		if p.histories == nil {
			p.histories = map[uint64]*history{}
		}
		for other := range p.histories {
			if len(p.histories) < mostHistories {
				break
			}
			delete(p.histories, other)
		}
		h = new(history)
		p.histories[stream] = h
	}
	h.latest[h.added%remembered] = length
	h.added++
	h.sorted = h.latest
	slices.Sort(h.lengths())
}

// takeSpun returns how long the wait that is being parked has spun, and forgets it.
func (h *history) takeSpun() (spun time.Duration) {
	if h != nil {
		spun, h.spun = h.spun, 0
	}
	return spun
}

// lengths returns them in order of size.
func (h *history) lengths() []time.Duration {
	if h == nil {
		return nil
	}
	return h.sorted[:min(h.added, remembered)]
}

// soonest returns the shortest length that a wait of this age is likely to have, if there is one.
//
// Where the usual wait is brief, it passes over the very shortest. A small delay on the host is enough to make one
// such wait far shorter, and all the next ones would then spin and poll early, until that was forgotten.
func (h *history) soonest(age time.Duration) (_ time.Duration, known bool) {
	lengths := h.lengths()
	if len(lengths) == remembered && lengths[remembered/2] < briefWait {
		lengths = lengths[1:]
	}
	for _, length := range lengths {
		if age < length+overrun {
			return length, true
		}
	}
	return 0, false
}

// alarm returns the next ages between which a wait is likely to end, since a third of the latest did.
// A stream that alternates between two or three lengths has an alarm for each. With no alarm, both are never.
func (h *history) alarm(age time.Duration) (from, to time.Duration) {
	lengths := h.lengths()
	for i, alike := 0, max(len(lengths)/3, 2); i+alike <= len(lengths); i++ {
		first, last := lengths[i], lengths[i+alike-1]
		if age < last+overrun && last-first <= min(150*time.Microsecond+first/100, 2*time.Millisecond) {
			return first - lead(first), last + overrun
		}
	}
	return never, never
}

// lead is how early to wake for the end of a wait. A thread comes back more slowly from a longer sleep.
func lead(length time.Duration) time.Duration {
	return min(shortestStep/2+length/32, 160*time.Microsecond)
}

// estimateEnd places an end between the last poll that missed it and the one that saw it. If those are far
// apart, a bell or an alarm was late. Erring early brings the next alarm forward, where it gives a better reading.
func estimateEnd(pending, finished time.Duration) time.Duration {
	return finished - min((finished-pending)/2, 250*time.Microsecond)
}
