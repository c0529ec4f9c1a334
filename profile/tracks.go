package profile

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cuevent/cuevent/internal/text"
)

// A bar is a record with its place in a trace.
type bar struct {
	*Record
	at, length time.Duration // at counts from the trace's origin
	queuedAt   time.Duration // where its flow starts, if it hasQueueFlow
	hostDelay  time.Duration
}

func (b bar) hasLength() bool {
	return b.Err == nil && (b.State == StateFinished || b.State == StateRunning)
}

func (b bar) hasQueueFlow() bool { return b.hasLength() && b.Device >= 0 && !b.Queued.IsZero() }

func (b bar) end() time.Duration { return b.at + b.length }

// A track is a row of a trace. Viewers drop or misdraw spans that overlap on a
// row without nesting, so a stream gets as many tracks as it needs to avoid that.
type track struct {
	device int
	name   string
	bars   []bar

	lastStart time.Duration
	open      []bar // the last span and those that hold it, outermost first
}

// layOut spreads records over tracks, the host's first and then by device and
// stream. It changes and sorts records, and the tracks point into it.
func layOut(records []Record, origin time.Time) []*track {
	nestReplays(records)
	slices.SortStableFunc(records, func(a, b Record) int {
		return cmp.Or(compareStreams(&a, &b), a.Start.Compare(b.Start), cmp.Compare(b.Duration, a.Duration),
			cmp.Compare(a.ID, b.ID)) // of two that coincide, the one that was started first holds the other
	})
	var tracks []*track
	first := 0 // the first track of the current stream
	type label struct {
		device int
		name   string
	}
	namesakes := map[label]int{}
	var name string
	for i := range records {
		rec := &records[i]
		if i == 0 || compareStreams(rec, &records[i-1]) != 0 {
			first = len(tracks)
			name = "spans"
			if rec.Device >= 0 {
				name = text.Name(rec.Stream)
			}
			l := label{rec.Device, name}
			if namesakes[l]++; namesakes[l] > 1 {
				name = fmt.Sprintf("%s #%d", name, namesakes[l])
			}
			tracks = append(tracks, &track{device: rec.Device, name: name})
		}
		b := bar{Record: rec, at: rec.Start.Sub(origin), length: max(rec.Duration, 0), hostDelay: rec.HostDelay()}
		for n := first; !tracks[n].take(b); n++ {
			if n == len(tracks)-1 {
				overflow := fmt.Sprintf("%s (overlap %d)", name, len(tracks)-first)
				tracks = append(tracks, &track{device: rec.Device, name: overflow})
			}
		}
	}
	for _, t := range tracks {
		t.separateStarts()
	}
	placeQueueing(tracks, origin)
	return tracks
}

// separateStarts makes each bar start at least a nanosecond after the one before, and keeps its end.
// A flow names its end by track and time alone, and recent versions of Perfetto give it to the
// innermost of the bars that start then.
func (t *track) separateStarts() {
	slices.SortStableFunc(t.bars, func(a, b bar) int { return cmp.Compare(a.at, b.at) })
	for i := 1; i < len(t.bars); i++ {
		b := &t.bars[i]
		at := max(b.at, t.bars[i-1].at+1)
		b.at, b.length = at, max(b.end()-at, 0)
	}
}

// placeQueueing sets each queuedAt to a nanosecond of its own, for the same reason: the spans of a
// replay were all queued at once. Within its uncertainty a span can seem to start before it was
// queued, but a flow must go forwards.
func placeQueueing(tracks []*track, origin time.Time) {
	var bars []*bar
	for _, t := range tracks {
		for i := range t.bars {
			if b := &t.bars[i]; b.hasQueueFlow() {
				b.queuedAt = min(b.Queued.Sub(origin), b.at-1)
				bars = append(bars, b)
			}
		}
	}
	slices.SortStableFunc(bars, func(a, b *bar) int {
		return cmp.Or(cmp.Compare(a.queuedAt, b.queuedAt), cmp.Compare(a.at, b.at))
	})
	for i := 1; i < len(bars); i++ {
		bars[i].queuedAt = max(bars[i].queuedAt, bars[i-1].queuedAt+1)
	}
	next := time.Duration(math.MaxInt64)
	for _, b := range slices.Backward(bars) {
		b.queuedAt = max(min(b.queuedAt, b.at-1, next-1), 1)
		next = b.queuedAt
	}
}

// nestReplays moves the spans of each replay, all together, into the span of its launch if they are
// outside it by no more than their uncertainties. The two are placed from different anchors.
func nestReplays(records []Record) {
	replays := map[uint64][]*Record{} // by launch
	for i := range records {
		if rec := &records[i]; len(rec.Links) > 0 && rec.Err == nil {
			replays[rec.Links[0]] = append(replays[rec.Links[0]], rec)
		}
	}
	for i := range records {
		launch := &records[i]
		if launch.Err != nil || len(replays[launch.ID]) == 0 {
			continue
		}
		spans := slices.DeleteFunc(replays[launch.ID], func(rec *Record) bool {
			return !inReplay(rec, launch)
		})
		var early, late time.Duration
		slack := time.Duration(math.MaxInt64)
		for _, rec := range spans {
			offset := rec.Start.Sub(launch.Start)
			early, late = max(early, -offset), max(late, offset+rec.Duration-launch.Duration)
			slack = min(slack, rec.Uncertainty+launch.Uncertainty)
		}
		if shift := early - late; shift.Abs() <= slack {
			for _, rec := range spans {
				rec.Start = rec.Start.Add(shift)
			}
		}
		delete(replays, launch.ID)
	}
}

// inReplay reports whether rec is a span of the graph that launch replayed, and so
// did not get its link to it from [Span.Link].
func inReplay(rec, launch *Record) bool {
	return len(rec.Links) > 0 && rec.Links[0] == launch.ID && rec.Device >= 0 &&
		compareStreams(rec, launch) == 0 && rec.Queued.Equal(launch.Queued)
}

func compareStreams(a, b *Record) int {
	return cmp.Or(cmp.Compare(a.Device, b.Device), cmp.Compare(a.StreamID, b.StreamID), cmp.Compare(a.Stream, b.Stream))
}

// take adds b if it follows, or nests in, each span on t. An empty track takes
// any bar. Bars must come in order of their start. A host span does not nest in one
// of its own name: those are requests that ran side by side, not a call and its caller.
//
// Spans that ran back to back can seem to overlap, because each is placed on the
// host's clock separately. So b may be moved later, by no more than its
// uncertainty or half its length.
func (t *track) take(b bar) bool {
	if b.hasLength() {
		at, depth := max(b.at, t.lastStart), len(t.open)
		for ; depth > 0; depth-- {
			end := t.open[depth-1].end()
			if at < end && at+b.length <= end {
				break
			}
			at = max(at, end)
		}
		if at > b.at && at-b.at > min(b.Uncertainty, b.length/2) {
			return false
		}
		if b.Device < 0 && slices.ContainsFunc(t.open[:depth], func(outer bar) bool { return outer.Name == b.Name }) {
			return false
		}
		b.at, t.lastStart = at, at
		t.open = append(t.open[:depth], b)
	}
	t.bars = append(t.bars, b)
	return true
}
