package gpuotel

import (
	"sync"
	"time"

	"github.com/cuevent/cuevent/profile"
)

// busyCounters counts, for each device, the time that is in at least one span.
type busyCounters struct {
	mu       sync.Mutex
	byDevice map[int]*busyCounter
}

type busyCounter struct {
	origin time.Time // of the times in spans
	spans  union

	reported   time.Duration // by the last call of advance
	reportedAt time.Time     // zero before the first call
}

// add counts a GPU span, or as much of it as has run. Adding it again does no harm.
func (b *busyCounters) add(rec *profile.Record) {
	b.mu.Lock()
	defer b.mu.Unlock()
	c := b.byDevice[rec.Device]
	if c == nil {
		if b.byDevice == nil {
			b.byDevice = map[int]*busyCounter{}
		}
		c = &busyCounter{origin: rec.Start}
		b.byDevice[rec.Device] = c
	}
	start := rec.Start.Sub(c.origin)
	c.spans.add(start, start+rec.Duration)
}

// advance brings each device's count up to date, and returns them. None grows faster than the clock, so
// that its rate is at most 1 even when records come late: the excess is left for later calls.
func (b *busyCounters) advance() map[int]time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	now, values := time.Now(), map[int]time.Duration{}
	for device, c := range b.byDevice {
		growth := c.spans.total - c.reported
		if !c.reportedAt.IsZero() {
			growth = min(growth, now.Sub(c.reportedAt))
		}
		c.reported, c.reportedAt = c.reported+max(growth, 0), now
		values[device] = c.reported
	}
	return values
}
