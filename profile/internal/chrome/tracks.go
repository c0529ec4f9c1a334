package chrome

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cuevent/cuevent/internal/text"
)

// These keep the cost of placing a span from growing with the number of spans that are open.
const (
	maxDepth    = 128 // of the bars on a track
	tracksTried = 8   // for a place inside another bar, besides the parent's track
)

// A Stream has the spans and kernels of one GPU stream, or all the spans of a process on the host.
type Stream struct {
	Process string // printable
	Device  int    // negative for the host
	Name    string // its latest, printable, and numbered if an earlier stream of the device has the same

	spans, kernels trackSet
}

func (stream *Stream) tracks() []*track {
	return slices.Concat(stream.spans.tracks, stream.kernels.tracks)
}

// Spans yields the spans of one track after another, and then the kernels.
func (stream *Stream) Spans(yield func(*Span) bool) {
	for _, t := range stream.tracks() {
		for _, s := range t.spans {
			if !yield(s) {
				return
			}
		}
	}
}

// A trackSet has the tracks of a stream's spans, or those of its kernels. Viewers drop or misdraw bars that
// overlap on a track without nesting, so it has as many tracks as it needs to avoid that.
type trackSet struct {
	tracks []*track
	ends   trackEnds
}

// grow adds a track.
func (set *trackSet) grow() *track {
	t := &track{index: len(set.tracks)}
	set.tracks = append(set.tracks, t)
	return t
}

// A track has spans that follow one another or nest.
type track struct {
	index int     // in its set
	spans []*Span // in order of At

	lastStart time.Duration // of the last bar that was added
	open      []*Span       // that bar and those that hold it, outermost first
}

// spreadOverTracks sets At and Length in each span, and puts it on a track of its stream.
func spreadOverTracks(spans []*Span, origin time.Time) (streams []*Stream) {
	spans = slices.Clone(spans)
	slices.SortStableFunc(spans, compareForNesting)
	for i, s := range spans {
		if i == 0 || compareStreams(s, spans[i-1]) != 0 {
			streams = append(streams, &Stream{Process: text.Printable(s.Process), Device: s.Device})
		}
		stream := streams[len(streams)-1]
		s.At, s.Length = s.Start.Sub(origin), max(s.Duration, 0)
		if s.IsKernel() {
			stream.kernels.addKernel(s)
		} else {
			stream.spans.add(s)
		}
		if !s.IsKernel() || len(stream.spans.tracks) == 0 { // spans have the name that the program gave it
			stream.Name = s.Stream
		}
	}
	for _, stream := range streams {
		for _, t := range stream.tracks() {
			t.separateStarts()
		}
	}
	labelStreams(streams)
	return streams
}

// labelStreams makes the names of streams printable, and tells those of one device apart.
func labelStreams(streams []*Stream) {
	type label struct {
		process string
		device  int
		name    string
	}
	uses := map[label]int{}
	for _, stream := range streams {
		l := label{stream.Process, stream.Device, "spans"}
		if stream.Device >= 0 {
			l.name = text.Name(stream.Name)
		}
		stream.Name = l.name
		uses[l]++
		if uses[l] > 1 {
			stream.Name = fmt.Sprintf("%s #%d", l.name, uses[l])
		}
	}
}

// compareForNesting orders spans by stream and start, with a span before those that it may hold.
// Of two that coincide, the one that the program started first has the lower ID and holds the other.
func compareForNesting(a, b *Span) int {
	if order := compareStreams(a, b); order != 0 {
		return order
	}
	return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(b.Duration, a.Duration), cmp.Compare(a.ID, b.ID))
}

// add puts s on a track that has room for it. Spans must come in order of their start.
func (set *trackSet) add(s *Span) {
	t := set.findTrack(s)
	if t == nil {
		t = set.grow()
	}
	t.add(s)
	set.ends.set(t.index, t.end())
}

// findTrack returns the track of the parent of s, or else one of the first few, or else the first that is free.
// It returns nil if none of those has room.
func (set *trackSet) findTrack(s *Span) *track {
	if p := s.parent; p != nil && p.track != nil && compareStreams(s, p) == 0 && p.track.hasRoom(s) {
		return p.track
	}
	for _, t := range set.tracks[:min(len(set.tracks), tracksTried)] {
		if t.hasRoom(s) {
			return t
		}
	}
	if i, found := set.ends.firstFree(s.At); found {
		return set.tracks[i]
	}
	return nil
}

// end returns when the last bar of t ends.
func (t *track) end() time.Duration {
	if len(t.open) == 0 {
		return 0
	}
	return t.open[0].end()
}

// findPlace returns when the bar of s would start on t, and the bars that would hold it. It must follow, or nest
// in, each of t's open bars.
func (t *track) findPlace(s *Span) (at time.Duration, holders []*Span) {
	at = max(s.At, t.lastStart)
	for holders = t.open; len(holders) > 0; holders = holders[:len(holders)-1] {
		end := holders[len(holders)-1].end()
		if at < end && at+s.Length <= end {
			break
		}
		at = max(at, end)
	}
	return at, holders
}

// hasRoom reports whether s may go where findPlace would put it. An instant fits anywhere.
//
// Spans that ran back to back can seem to overlap, because each is placed on the host's clock
// separately. So s may be moved later, by no more than its uncertainty or half its length.
func (t *track) hasRoom(s *Span) bool {
	if !s.HasLength() {
		return true
	}
	at, holders := t.findPlace(s)
	if len(holders) == maxDepth || at > s.At && at-s.At > min(s.Uncertainty, s.Length/2) {
		return false
	}
	switch {
	case len(holders) == 0:
		return true
	case s.Device < 0:
		return mayNestOnHost(s, holders)
	}
	return holders[len(holders)-1].Branch == s.Branch
}

// mayNestOnHost reports whether holders can be the callers of s, and not requests that ran beside it.
// Where parents are known, they decide. Otherwise only a span of the same name is taken for such a request.
func mayNestOnHost(s *Span, holders []*Span) bool {
	if innermost := holders[len(holders)-1]; s.inFamily() || innermost.inFamily() {
		return innermost == s.parent
	}
	return !slices.ContainsFunc(holders, func(outer *Span) bool { return outer.Name == s.Name })
}

// add puts s on t, which must have room for it.
func (t *track) add(s *Span) {
	s.track, t.spans = t, append(t.spans, s)
	if s.HasLength() {
		s.At, t.open = t.findPlace(s)
		t.lastStart, t.open = s.At, append(t.open, s)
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
		if s.hasQueueFlow() {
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
