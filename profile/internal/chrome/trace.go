// Package chrome lays spans out on tracks, and writes them in Chrome's Trace Event Format.
//
// [LayOut] decides where each span is drawn, and [Trace.Write] writes the file. The page of
// package web draws the same [Trace], so a span is at the same time in both.
//
// A track is a row in a viewer, and a flow is the format's word for an arrow between two events.
package chrome

import (
	"fmt"
	"slices"
	"time"
)

// A Trace is spans that have been laid out.
type Trace struct {
	Origin  time.Time // what each span's At counts from
	Spans   []*Span   // in the order in which they were given
	Streams []*Stream // by process; in each the host first, and then by device and ID
	Omitted []string  // a line for each kind of thing that the trace lacks
	Runs    []string  // a line for each run of the log that it is of, if any
}

// LayOut places spans, which it changes and keeps. Those with no Start are left out, and a
// line that counts them is added to omitted.
func LayOut(spans []Span, omitted []string) *Trace {
	t := &Trace{Spans: make([]*Span, 0, len(spans)), Omitted: omitted}
	for i := range spans {
		if !spans[i].Start.IsZero() {
			t.Spans = append(t.Spans, &spans[i])
		}
	}
	if unplaced := len(spans) - len(t.Spans); unplaced > 0 {
		t.Omitted = append(slices.Clip(omitted), fmt.Sprint("records with no start time: ", unplaced))
	}
	t.Origin = originOf(t.Spans)
	findParents(t.Spans)
	nestReplays(t.Spans)
	t.Streams = spreadOverTracks(t.Spans, t.Origin)
	placeQueueing(t.Streams, t.Origin)
	return t
}

func findParents(spans []*Span) {
	byID := indexByID(spans)
	for _, s := range spans {
		if parent := byID[s.Parent]; s.Parent != 0 && parent != nil && parent != s && !parent.IsKernel() {
			s.parent = parent
			parent.hasChildren = parent.hasChildren || !s.IsKernel()
		}
	}
}

func indexByID(spans []*Span) map[uint64]*Span {
	byID := make(map[uint64]*Span, len(spans))
	for _, s := range spans {
		byID[s.ID] = s
	}
	return byID
}

// originOf returns a microsecond before the earliest time in spans, because
// viewers take a timestamp of zero to be missing.
func originOf(spans []*Span) time.Time {
	var earliest time.Time
	for _, s := range spans {
		for _, t := range []time.Time{s.Start, s.Queued} {
			if !t.IsZero() && (earliest.IsZero() || t.Before(earliest)) {
				earliest = t
			}
		}
	}
	if earliest.IsZero() {
		return time.Unix(0, 0)
	}
	return earliest.Add(-time.Microsecond)
}
