package profile

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/cuevent/cuevent/internal/text"
)

// mostGaps is how many gaps a Usage lists.
const mostGaps = 5

// Usage says how busy a device or a stream was. It knows only of spans, and not of work outside them.
type Usage struct {
	Device   int
	Stream   string // its latest name, or "" for the whole device
	StreamID uint64

	// Busy is the time that its spans covered, counted once where they nest or overlap. Window runs
	// from the device's first span to the end of its last, and is the same for each of its streams.
	Busy, Window time.Duration
	// HostDelay is the most of Busy for which it can have been waiting for the host, as in [Record.HostDelay].
	HostDelay time.Duration
	// Gaps has the five longest times between its spans, longest first.
	Gaps []Gap
	// Partial says that the profilers have left some spans out, as [Sample] does. Busy is then only a lower bound, and a gap may not have been idle.
	Partial bool
}

// A Gap is a time that no span covered. One within its neighbours' Uncertainty does not count.
type Gap struct {
	Start    time.Time
	Duration time.Duration
	// Before ended as it began, and After began as it ended. If After was queued during the gap,
	// it was the host that had nothing to give.
	Before, After Record
}

// Usage returns that of each device and then of each stream, in the order of their ordinals and
// IDs. It covers the measured GPU spans among the records kept.
func (r *Recorder) Usage() []Usage {
	return usageByDeviceAndStream(r.Records(), r.Losses())
}

func usageByDeviceAndStream(records []Record, losses Losses) []Usage {
	var spans []*Record
	for i := range records {
		if rec := &records[i]; rec.Device >= 0 && rec.Err == nil && rec.State != StateQueued && !rec.Start.IsZero() {
			spans = append(spans, rec)
		}
	}
	slices.SortStableFunc(spans, func(a, b *Record) int {
		return cmp.Or(byDevice(a, b), a.Start.Compare(b.Start), cmp.Compare(b.Duration, a.Duration))
	})
	var devices, streams []Usage
	eachRun(spans, byDevice, func(spans []*Record) {
		device := usageOf(spans)
		devices = append(devices, device)
		slices.SortStableFunc(spans, byStream) // each stream's spans stay in order of their start
		eachRun(spans, byStream, func(spans []*Record) {
			u := usageOf(spans)
			last := spans[len(spans)-1]
			u.Stream, u.StreamID, u.Window = cmp.Or(last.Stream, text.Name("")), last.StreamID, device.Window
			streams = append(streams, u)
		})
	})
	all := slices.Concat(devices, streams)
	for i := range all {
		all[i].Partial = losses.spansLeftOut() > 0
	}
	return all
}

func byDevice(a, b *Record) int { return cmp.Compare(a.Device, b.Device) }

// byStream goes by name only for streams that have no ID, since a stream can be renamed.
func byStream(a, b *Record) int {
	if a.StreamID == 0 && b.StreamID == 0 {
		return cmp.Compare(a.Stream, b.Stream)
	}
	return cmp.Compare(a.StreamID, b.StreamID)
}

// eachRun calls f for each run of neighbours that compare equal.
func eachRun(spans []*Record, compare func(a, b *Record) int, f func([]*Record)) {
	for len(spans) > 0 {
		n := 1
		for n < len(spans) && compare(spans[0], spans[n]) == 0 {
			n++
		}
		f(spans[:n])
		spans = spans[n:]
	}
}

// An extent is a part of a device's time, counted from its first span.
type extent struct{ from, to time.Duration }

// usageOf returns the Usage of some spans of one device, which must be in order of their start.
func usageOf(spans []*Record) Usage {
	u := Usage{Device: spans[0].Device}
	// Each span has its whole extent, and the part after its host delay, in which the device cannot
	// have been waiting for the host.
	whole, certain := make([]extent, len(spans)), make([]extent, len(spans))
	latest := spans[0] // the one that ends last, so far
	for i, rec := range spans {
		from := rec.Start.Sub(spans[0].Start)
		length := min(max(rec.Duration, 0), math.MaxInt64-from)
		to := from + length
		whole[i], certain[i] = extent{from, to}, extent{from + min(rec.HostDelay(), length), to}
		if idle := from - u.Window; idle > latest.Uncertainty+rec.Uncertainty {
			u.addGap(idle, latest, rec)
		}
		if to > u.Window {
			u.Window, latest = to, rec
		}
	}
	u.Busy = sortAndMeasure(whole)
	u.HostDelay = u.Busy - sortAndMeasure(certain)
	return u
}

// addGap keeps a gap if it is among the longest so far.
func (u *Usage) addGap(length time.Duration, before, after *Record) {
	i := len(u.Gaps)
	for i > 0 && u.Gaps[i-1].Duration < length {
		i--
	}
	if i < mostGaps {
		u.Gaps = slices.Insert(u.Gaps[:min(len(u.Gaps), mostGaps-1)], i, Gap{after.Start.Add(-length), length, *before, *after})
	}
}

// sortAndMeasure sorts extents, and returns the length of their union.
func sortAndMeasure(extents []extent) (length time.Duration) {
	slices.SortFunc(extents, func(a, b extent) int { return cmp.Compare(a.from, b.from) })
	var reached time.Duration
	for _, e := range extents {
		length += max(e.to-max(e.from, reached), 0)
		reached = max(reached, e.to)
	}
	return length
}
