package pprofbuild

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/cuevent/cuevent/profile"
)

// The limits of a Log.
const (
	partSpans  = 1 << 16
	partSums   = 1 << 19
	maxSamples = 1 << 18
)

// A Log makes the profile of a whole log, with each span's kernels under it. It takes the spans in parts, so that its memory does not
// grow with their number. A span whose parent is in another part is at the root.
type Log struct {
	builder *Builder

	records  []profile.Record
	sums     [][]profile.KernelStats // for each of records
	sumCount int

	// These say up to when earlier parts have counted time: on each stream, and for each host span that has not come yet, in its children.
	streamCounted   map[track]time.Time
	childrenCounted map[uint64]time.Time
}

// A track is a stream, or one branch of a graph on it.
type track struct {
	streamID uint64
	branch   int
}

// NewLog returns an empty Log.
func NewLog() *Log {
	return &Log{builder: New(true), streamCounted: map[track]time.Time{}, childrenCounted: map[uint64]time.Time{}}
}

// Add takes a span with the sums of its kernels, or with nil the sums that belong to no span's record. It keeps neither argument.
// After an error, which says that a limit has been passed, the Log is of no use.
func (l *Log) Add(span *profile.Record, sums []profile.KernelStats) error {
	if span == nil {
		l.builder.addLooseSums(sums)
	} else {
		rec := *span
		rec.Attrs, rec.Links = nil, nil
		l.records, l.sums, l.sumCount = append(l.records, rec), append(l.sums, slices.Clone(sums)), l.sumCount+len(sums)
	}
	if len(l.records) >= partSpans || l.sumCount >= partSums {
		l.addPart()
	}
	if len(l.builder.samples) > maxSamples {
		return fmt.Errorf("the profile would have over %d different stacks and labels; give fewer logs", maxSamples)
	}
	return nil
}

// Write writes the profile, compressed with gzip. Nothing may be added afterwards.
func (l *Log) Write(w io.Writer) error {
	l.addPart()
	return l.builder.Write(w)
}

func (l *Log) addPart() {
	spans, _ := spansOf(l.records)
	for i, s := range spans {
		s.summed, s.sums = true, l.sums[i]
		l.clip(s)
	}
	l.builder.addAll(spans, nil)

	if len(l.childrenCounted) > partSpans || len(l.streamCounted) > partSpans {
		clear(l.childrenCounted)
		clear(l.streamCounted)
	}
	for _, s := range spans {
		switch {
		case !s.placed:
		case !s.onHost():
			extend(l.streamCounted, track{s.StreamID, s.Branch}, s.end())
		case s.parent == nil && s.Parent != 0:
			extend(l.childrenCounted, s.Parent, s.end())
		}
	}
	l.records, l.sums, l.sumCount = l.records[:0], l.sums[:0], 0
}

func extend[K comparable](counted map[K]time.Time, key K, until time.Time) {
	if until.After(counted[key]) {
		counted[key] = until
	}
}

// clip takes from s the time that the spans within it may have been given in earlier parts, so that none counts twice.
func (l *Log) clip(s *span) {
	counted := l.streamCounted[track{s.StreamID, s.Branch}]
	if s.onHost() {
		counted = l.childrenCounted[s.ID]
		delete(l.childrenCounted, s.ID)
	}
	// A span that ended before then is only late in coming.
	if early := counted.Sub(s.Start); s.placed && early > 2*s.Uncertainty && early <= s.length+2*s.Uncertainty {
		early = min(early, s.length)
		s.Start, s.length = s.Start.Add(early), s.length-early
		l.builder.notes.clipped++
	}
}
