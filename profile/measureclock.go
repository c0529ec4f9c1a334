package profile

import (
	"maps"
	"slices"
	"time"

	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/nvml"
)

const (
	clockPause = 20 * time.Millisecond
	leastFall  = 0.02 // of the clock; a GPU's steps are about half that
)

// A clockLog reads the GPU's clock now and then during the samples.
type clockLog struct {
	c       *core.ContextState
	running bool
	next    time.Time

	readings map[int]int // how many gave each speed
	count    int
	highest  int // so far, and from before the warm-up
	fell     bool
	reasons  uint64
}

func (l *clockLog) noteBefore() { l.highest, _, _ = l.c.Calls.DeviceGetClock(l.c.Device) }

func (l *clockLog) start() { l.running, l.readings = true, map[int]int{} }

func (l *clockLog) readIfDue() {
	if l.running && !time.Now().Before(l.next) {
		l.read()
	}
}

// read ignores a failure, since the times are good without a clock.
func (l *clockLog) read() {
	mhz, reasons, err := l.c.Calls.DeviceGetClock(l.c.Device)
	if l.next = time.Now().Add(clockPause); err != nil {
		return
	}
	l.readings[mhz]++
	l.count++
	l.reasons |= reasons
	l.highest = max(l.highest, mhz)
	l.fell = l.fell || float64(mhz) < (1-leastFall)*float64(l.highest)
}

// stop returns a Summary with the clock's fields.
func (l *clockLog) stop() (s Summary) {
	l.read()
	if l.running = false; l.count == 0 {
		return s
	}
	speeds, below := slices.Sorted(maps.Keys(l.readings)), 0
	for _, s.ClockMHz = range speeds {
		if below += l.readings[s.ClockMHz]; 2*below >= l.count {
			break
		}
	}
	s.MinClockMHz, s.MaxClockMHz, s.SlowedBy = speeds[0], l.highest, nvml.Limits(l.reasons)
	s.Slowed = l.fell || s.SlowedBy != ""
	return s
}
