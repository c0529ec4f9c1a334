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
	hostDelay  time.Duration
}

func (b bar) hasLength() bool {
	return b.Err == nil && (b.State == StateFinished || b.State == StateRunning)
}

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
		return cmp.Or(compareStreams(&a, &b), a.Start.Compare(b.Start), cmp.Compare(b.Duration, a.Duration))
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
		b := bar{rec, rec.Start.Sub(origin), max(rec.Duration, 0), rec.HostDelay()}
		for n := first; !tracks[n].take(b); n++ {
			if n == len(tracks)-1 {
				overflow := fmt.Sprintf("%s (overlap %d)", name, len(tracks)-first)
				tracks = append(tracks, &track{device: rec.Device, name: overflow})
			}
		}
	}
	return tracks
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
