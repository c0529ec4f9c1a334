package poll

import (
	"math"
	"time"

	"github.com/cuevent/cuevent/internal/sleep"
)

// The pace of polling, which docs/waiting.md tabulates.
const (
	shortestStep = 32 * time.Microsecond
	earlyStep    = shortestStep << 2  // 128 µs, for a wait that is not expected to end yet
	lazyStep     = shortestStep << 6  // 2 ms
	steadyStep   = shortestStep << 8  // 8.2 ms
	longestStep  = shortestStep << 11 // 66 ms

	// A wait that has a bell is polled only in case that is stuck behind another stream's work.
	shortestBackstop, longestBackstop = 32 * time.Millisecond, time.Second

	// laneCost is about ten times what visiting a lane takes. With very many
	// lanes it holds the poller to a tenth of a core.
	laneCost = 8 * time.Microsecond

	// longestVisit is the most watches that one lane finishes before the others
	// that are due get their visit.
	longestVisit = 256

	// burst is how many watches must finish in one visit for it to look ahead.
	burst = 8

	never = time.Duration(math.MaxInt64)
)

// step is the time between visits to one of so many lanes, when nothing has
// happened in it for age. It is shortestStep times a power of two.
func step(age time.Duration, lanes int) time.Duration {
	most := max(min(age/16, steadyStep), min(age/256, longestStep), min(age/4, time.Duration(lanes)*laneCost))
	if age < 4*time.Millisecond {
		most /= 2
	}
	return stepWithin(most)
}

func stepWithin(most time.Duration) time.Duration {
	s := shortestStep
	for 2*s <= most {
		s *= 2
	}
	return s
}

// nextDue returns when to visit a lane again, and sets a bell for it if it is time to.
func (p *Poller) nextDue(l *lane, now time.Duration) time.Duration {
	h, age, lanes := p.histories[l.stream], now-l.began, len(p.schedule)
	if wantsBell(h, age) {
		p.setBellBehind(l)
	}
	s := step(now-l.active, lanes)
	if l.lazy {
		s = max(s, lazyStep)
	}
	due := nextMultiple(s, now)
	if length, known := h.soonest(age); known && s < earlyStep {
		due = max(due, min(nextMultiple(earlyStep, now), l.began+length-lead(length)))
	}
	from, to := h.alarm(age)
	r := p.ringerOf(l.stream)
	if l.backstop = r != nil && !r.setting && r.place.Position <= l.watches[0].key && !sleep.Saturated(); l.backstop {
		due = now + r.backstop(h, age)
	}
	switch {
	case from <= age:
		due = min(due, nextMultiple(stepWithin((to-from)/16), now))
	case from < due-l.began, l.backstop && from < due-l.began+sleep.TimerSlack:
		due = l.began + from
	default:
		return due
	}
	l.backstop = false
	return due
}

// nextMultiple makes lanes share their wake-ups.
func nextMultiple(step, now time.Duration) time.Duration { return now.Truncate(step) + step }

// backstop is the pause between polls of a wait that has a bell. It seldom ends before the wait does.
func (r *ringer) backstop(h *history, age time.Duration) time.Duration {
	if r.inStream {
		return longestBackstop
	}
	pause := age / 2
	if lengths := h.lengths(); len(lengths) > 0 {
		pause = max(pause, lengths[len(lengths)-1]*5/4-age)
	}
	return min(max(pause, shortestBackstop), longestBackstop)
}

// mayBeLate reports whether nobody is waiting on the first visit, or on any soon after it. The poller then
// parks, which leaves its thread to a waiter that it has just woken.
func (p *Poller) mayBeLate() bool {
	for _, e := range p.schedule {
		if !e.item.backstop && !e.item.lazy && e.key < p.schedule[0].key+sleep.TimerSlack {
			return false
		}
	}
	return true
}
