package chrome

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cuevent/cuevent/internal/text"
)

// A Stream has the spans of one GPU stream, or all those of the host.
type Stream struct {
	Device int    // negative for the host
	Name   string // printable, and numbered if an earlier stream of the device has the same

	// Viewers drop or misdraw spans that overlap on a track without nesting, so a
	// stream has as many tracks as it needs to avoid that.
	tracks []*track
}

// Spans yields the spans of one track after another.
func (stream *Stream) Spans(yield func(*Span) bool) {
	for _, t := range stream.tracks {
		for _, s := range t.spans {
			if !yield(s) {
				return
			}
		}
	}
}

// A track has spans that follow one another or nest.
type track struct {
	spans []*Span // in order of At

	lastStart time.Duration // of the last bar that was added
	open      []*Span       // that bar and those that hold it, outermost first
}

// spreadOverTracks sets At and Length in each span, and puts it on a track of its stream.
func spreadOverTracks(spans []*Span, origin time.Time) (streams []*Stream) {
	spans = slices.Clone(spans)
	slices.SortStableFunc(spans, compareForNesting)
	type label struct {
		device int
		name   string
	}
	uses := map[label]int{}
	for i, s := range spans {
		if i == 0 || compareStreams(s, spans[i-1]) != 0 {
			name := "spans"
			if s.Device >= 0 {
				name = text.Name(s.Stream)
			}
			l := label{s.Device, name}
			uses[l]++
			if uses[l] > 1 {
				name = fmt.Sprintf("%s #%d", name, uses[l])
			}
			streams = append(streams, &Stream{Device: s.Device, Name: name})
		}
		s.At, s.Length = s.Start.Sub(origin), max(s.Duration, 0)
		streams[len(streams)-1].add(s)
	}
	for _, stream := range streams {
		for _, t := range stream.tracks {
			t.separateStarts()
		}
	}
	return streams
}

// compareForNesting orders spans by stream and start, with a span before those that it may hold.
// Of two that coincide, the one that the program started first has the lower ID and holds the other.
func compareForNesting(a, b *Span) int {
	if order := compareStreams(a, b); order != 0 {
		return order
	}
	return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(b.Duration, a.Duration), cmp.Compare(a.ID, b.ID))
}

// add puts s on the first track that has room for it. Spans must come in order of their start.
func (stream *Stream) add(s *Span) {
	for _, t := range stream.tracks {
		if at, depth, fits := t.findPlace(s); fits {
			t.add(s, at, depth)
			return
		}
	}
	t := new(track)
	at, depth, _ := t.findPlace(s)
	t.add(s, at, depth)
	stream.tracks = append(stream.tracks, t)
}

// findPlace returns when s would start on t, and how many of t's open bars would hold it. It fits if it
// follows, or nests in, each of them. An instant fits anywhere. A host span does not nest in one of
// its own name: those are requests that ran side by side, not a call and its caller.
//
// Spans that ran back to back can seem to overlap, because each is placed on the host's clock
// separately. So s may be moved later, by no more than its uncertainty or half its length.
func (t *track) findPlace(s *Span) (at time.Duration, depth int, fits bool) {
	if !s.HasLength() {
		return s.At, 0, true
	}
	at = max(s.At, t.lastStart)
	for depth = len(t.open); depth > 0; depth-- {
		end := t.open[depth-1].end()
		if at < end && at+s.Length <= end {
			break
		}
		at = max(at, end)
	}
	if at > s.At && at-s.At > min(s.Uncertainty, s.Length/2) {
		return at, depth, false
	}
	sameName := func(outer *Span) bool { return outer.Name == s.Name }
	return at, depth, s.Device >= 0 || !slices.ContainsFunc(t.open[:depth], sameName)
}

// add puts s at the place that findPlace gave.
func (t *track) add(s *Span, at time.Duration, depth int) {
	s.At = at
	t.spans = append(t.spans, s)
	if s.HasLength() {
		t.lastStart, t.open = at, append(t.open[:depth], s)
	}
}

// separateStarts makes each span start at least a nanosecond after the one before, and keeps its end.
// A flow names its end by track and time alone, so if two spans started together, recent versions
// of Perfetto would give both flows to the inner one.
func (t *track) separateStarts() {
	slices.SortStableFunc(t.spans, func(a, b *Span) int { return cmp.Compare(a.At, b.At) })
	for i := 1; i < len(t.spans); i++ {
		s := t.spans[i]
		at := max(s.At, t.spans[i-1].At+1)
		s.At, s.Length = at, max(s.end()-at, 0)
	}
}

// placeQueueing sets queuedAt in each span that has a flow from its queueing. All of those flows start on
// one track, and the spans of a replay were queued at once, so as in separateStarts each gets a
// nanosecond of its own. A flow must also go forwards, although within its uncertainty a span can
// seem to start before it was queued.
func placeQueueing(streams []*Stream, origin time.Time) {
	var spans []*Span
	for _, s := range inFileOrder(streams) {
		if _, known := s.Waited(); known {
			s.queuedAt = min(s.Queued.Sub(origin), s.At-1)
			spans = append(spans, s)
		}
	}
	slices.SortStableFunc(spans, func(a, b *Span) int {
		return cmp.Or(cmp.Compare(a.queuedAt, b.queuedAt), cmp.Compare(a.At, b.At))
	})
	for i := 1; i < len(spans); i++ {
		spans[i].queuedAt = max(spans[i].queuedAt, spans[i-1].queuedAt+1)
	}
	// That can have pushed a flow's start past its span. Pull those back, and still keep them apart.
	next := time.Duration(math.MaxInt64)
	for _, s := range slices.Backward(spans) {
		s.queuedAt = max(min(s.queuedAt, s.At-1, next-1), 1)
		next = s.queuedAt
	}
}

// inFileOrder returns the spans of streams in the order in which they are written.
func inFileOrder(streams []*Stream) (spans []*Span) {
	for _, stream := range streams {
		spans = slices.AppendSeq(spans, stream.Spans)
	}
	return spans
}
