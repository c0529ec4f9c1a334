package bench

import (
	"maps"
	"slices"
	"time"

	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/nvml"
)

const (
	clockInterval = 20 * time.Millisecond // between readings
	leastFall     = 0.02                  // the fraction by which the clock must drop to count; one step of a GPU's is about half that
)

// ClockSpeeds says how fast the GPU's multiprocessors ran during the samples. It is zero without NVML.
type ClockSpeeds struct {
	MedianMHz, MinMHz int
	MaxMHz            int    // during the samples, or before the warm-up
	Fell              bool   // by more than leastFall
	HeldDownBy        string // the cause that the driver gave, if any
}

// A clockLog reads the GPU's clock now and then during the samples.
type clockLog struct {
	c       *core.ContextState
	running bool
	next    time.Time

	readings map[int]int // how many readings gave each speed in MHz
	count    int
	highest  int // so far, and from before the warm-up
	fell     bool
	reasons  uint64
}

// readBaseline reads the clock before the warm-up, so that a fall during the warm-up is noticed too.
func (l *clockLog) readBaseline() { l.highest, _, _ = l.c.Conn.DeviceGetClock(l.c.Device.Ordinal) }

func (l *clockLog) start() { l.running, l.readings = true, map[int]int{} }

func (l *clockLog) readIfDue() {
	if l.running && !time.Now().Before(l.next) {
		l.read()
	}
}

// read takes one reading. It ignores a failure, since the times are good without a clock.
func (l *clockLog) read() {
	mhz, reasons, err := l.c.Conn.DeviceGetClock(l.c.Device.Ordinal)
	l.next = time.Now().Add(clockInterval)
	if err != nil {
		return
	}
	l.readings[mhz]++
	l.count++
	l.reasons |= reasons
	l.highest = max(l.highest, mhz)
	l.fell = l.fell || float64(mhz) < (1-leastFall)*float64(l.highest)
}

// stop takes a last reading, and sums them all up.
func (l *clockLog) stop() ClockSpeeds {
	l.read()
	l.running = false
	if l.count == 0 {
		return ClockSpeeds{}
	}
	speeds := slices.Sorted(maps.Keys(l.readings))
	s := ClockSpeeds{MinMHz: speeds[0], MaxMHz: l.highest, Fell: l.fell, HeldDownBy: nvml.ThrottleCauses(l.reasons)}
	for i, counted := 0, 0; 2*counted < l.count; i++ {
		s.MedianMHz = speeds[i]
		counted += l.readings[speeds[i]]
	}
	return s
}
