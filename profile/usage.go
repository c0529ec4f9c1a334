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

// Usage says how busy a device or a stream was. It knows only of GPU spans and of kernels that were traced, and not of other work.
type Usage struct {
	Process  string // as in a Record
	Device   int
	Stream   string // its latest name, or "" for the whole device
	StreamID uint64

	// Busy is the time that its spans and kernels covered, counted once where they nest or overlap. Window runs
	// from the first of those on the device to the end of the last, and is the same for each of its streams.
	Busy, Window time.Duration
	// Kernels says that the device ran kernels that belong to no GPU span, as those of a [Profiler.Call] do. Window then
	// goes back no further than the Recorder has every kernel, nor beyond the last time that tracing began.
	Kernels bool
	// Hidden is the part of Busy in which no work is known and some may be hidden: in the spans of [Stats.WorkHidden] names,
	// and in the untraced spans of a name that has traced ones. HostDelay is the most of the rest for which the stream can
	// have been waiting for the host, as in [Record.HostDelay].
	Hidden, HostDelay time.Duration
	// Gaps has the five longest times between its spans and kernels, longest first.
	Gaps []Gap
	// Partial says that the profilers have left some spans out, as [Sample] does, or that some kernels were not seen. Busy is then only a
	// lower bound, and a gap may not have been idle.
	Partial bool
}

// A Gap is a time that no span or kernel covered. One within its neighbours' Uncertainty does not count.
type Gap struct {
	Start    time.Time
	Duration time.Duration
	// Before ended as it began, and After began as it ended. If After was queued during the gap,
	// it was the host that had nothing to give.
	Before, After Record
}

// Usage returns that of each device and then of each stream, in the order of their ordinals and
// IDs. It covers the measured GPU spans and kernels among the records kept, less the notable ones, and those that are running. The time of a
// running span whose End has not been called is Hidden.
func (r *Recorder) Usage() []Usage { return r.snapshot().usage() }

func (s *snapshot) usageByDeviceAndStream() []Usage {
	measured := s.runningOnDevices()
	for i := range s.records {
		if rec := &s.records[i]; rec.Device >= 0 && rec.Err == nil && rec.State != StateQueued && !rec.Start.IsZero() {
			measured = append(measured, rec)
		}
	}
	slices.SortStableFunc(measured, func(a, b *Record) int {
		return cmp.Or(byDevice(a, b), a.Start.Compare(b.Start), cmp.Compare(b.Duration, a.Duration))
	})
	var devices, streams []Usage
	eachRun(measured, byDevice, func(records []*Record) {
		w := s.usageWindow(records)
		if len(w.records) == 0 {
			return
		}
		device := s.usageOf(w.records)
		device.Kernels, device.Partial = w.kernels, w.partial
		devices = append(devices, device)
		slices.SortStableFunc(w.records, byStream) // each stream's records stay in order of their start
		eachRun(w.records, byStream, func(records []*Record) {
			u := s.usageOf(records)
			last := records[len(records)-1]
			u.Stream, u.StreamID = cmp.Or(last.Stream, text.Name("")), last.StreamID
			u.Window, u.Kernels, u.Partial = device.Window, w.kernels, w.partial
			streams = append(streams, u)
		})
	})
	return slices.Concat(devices, streams)
}

// runningOnDevices returns the GPU spans and kernels that are running. One that has been for long is cut
// to the time for which the other records are kept, or their streams would seem to have been idle before that.
func (s *snapshot) runningOnDevices() (running []*Record) {
	for _, rec := range s.inFlight {
		if rec.Device < 0 || rec.State != StateRunning || rec.Err != nil {
			continue
		}
		from := s.spansFrom
		if rec.Kind != KindSpan {
			from = later(from, s.kernelsFrom)
		}
		if end := endOf(&rec); end.After(from) {
			rec.Start = later(rec.Start, from)
			rec.Duration = end.Sub(rec.Start)
			running = append(running, &rec)
		}
	}
	return running
}

func byDevice(a, b *Record) int {
	return cmp.Or(cmp.Compare(a.Process, b.Process), cmp.Compare(a.Device, b.Device))
}

// byStream goes by name only for streams that have no ID, since a stream can be renamed.
func byStream(a, b *Record) int {
	if a.StreamID == 0 && b.StreamID == 0 {
		return cmp.Compare(a.Stream, b.Stream)
	}
	return cmp.Compare(a.StreamID, b.StreamID)
}

// eachRun calls f for each run of neighbours that compare equal.
func eachRun(records []*Record, compare func(a, b *Record) int, f func([]*Record)) {
	for len(records) > 0 {
		n := 1
		for n < len(records) && compare(records[0], records[n]) == 0 {
			n++
		}
		f(records[:n])
		records = records[n:]
	}
}

// An extent is a part of a device's time, counted from its first record.
type extent struct{ from, to time.Duration }

// usageOf returns the Usage of some spans and kernels of one device, which must be in order of their start.
func (s *snapshot) usageOf(records []*Record) Usage {
	u := Usage{Process: records[0].Process, Device: records[0].Device}
	// Each has its whole extent, and a part in which the device cannot have been waiting for the host:
	// all of a kernel, and what comes after a span's End.
	whole, certain := make([]extent, len(records)), make([]extent, len(records))
	var hidden []extent
	// The sum of the host delays is a bound too, and the closer one for traced spans whose kernels are no longer kept.
	var delays time.Duration
	latest := records[0] // the one that ends last, so far
	for i, rec := range records {
		from := rec.Start.Sub(records[0].Start)
		length := min(max(rec.Duration, 0), math.MaxInt64-from)
		to := from + length
		untraced := *rec
		untraced.Traced = false
		whole[i], certain[i] = extent{from, to}, extent{from + min(untraced.HostDelay(), length), to}
		if rec.Kind == KindSpan && s.hidesWork(rec) {
			hidden = append(hidden, whole[i])
		} else {
			delays = addOrMax(delays, rec.HostDelay())
		}
		if idle := from - u.Window; idle > latest.Uncertainty+rec.Uncertainty {
			u.addGap(idle, latest, rec)
		}
		if to > u.Window {
			u.Window, latest = to, rec
		}
	}
	u.Busy = sortAndMeasure(whole)
	working := sortAndMeasure(certain)
	u.Hidden = sortAndMeasure(append(certain, hidden...)) - working
	u.HostDelay = min(u.Busy-working-u.Hidden, delays)
	return u
}

// hidesWork reports whether nothing is known of what the device did during a span's host delay. Statistics judge a name by its
// traced spans if it has any, so they cannot vouch for one that was not traced.
func (s *snapshot) hidesWork(span *Record) bool {
	stats := s.series[seriesKeyOf(span)]
	return stats.WorkHidden || stats.Traced > 0 && !span.Traced || span.State == StateRunning && span.Ended.IsZero()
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
