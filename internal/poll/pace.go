package poll

import (
	"math"
	"time"
)

// The pace of polling, which docs/waiting.md tabulates.
const (
	shortestStep = 32 * time.Microsecond
	lazyStep     = shortestStep << 6  // 2 ms
	steadyStep   = shortestStep << 8  // 8.2 ms
	longestStep  = shortestStep << 11 // 66 ms

	// laneCost is about ten times what visiting a lane takes. With very many
	// lanes it holds the poller to a tenth of a core.
	laneCost = 8 * time.Microsecond

	// longestVisit is the most watches that one lane finishes before the others
	// that are due get their visit.
	longestVisit = 256

	never = time.Duration(math.MaxInt64)
)

// step is the time between visits to one of so many lanes, when nothing has
// happened in it for age. It is shortestStep times a power of two.
func step(age time.Duration, lanes int) time.Duration {
	most := max(min(age/16, steadyStep), min(age/256, longestStep), min(age/4, time.Duration(lanes)*laneCost))
	if age < 4*time.Millisecond {
		most /= 2
	}
	s := shortestStep
	for 2*s <= most {
		s *= 2
	}
	return s
}

// nextDue is a multiple of the lane's step, so that lanes share their wake-ups.
func (l *lane) nextDue(now time.Duration, lanes int) time.Duration {
	s := step(now-l.active, lanes)
	if l.lazy {
		s = max(s, lazyStep)
	}
	return now.Truncate(s) + s
}
