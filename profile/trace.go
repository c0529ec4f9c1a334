package profile

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile/internal/chrome"
)

// WriteTrace writes the records that are kept as Chrome trace JSON, which
// Perfetto and speedscope open.
//
// The host and each GPU are a process, and each stream is a named track. Spans
// that overlap without nesting go on extra tracks, as do parallel branches of a graph. A host span that has a parent or children
// nests only in its parent, and any other only in spans that have neither and are of other names.
//
// A flow leads from the moment when a GPU span was queued to where it ran. One of the category "child"
// joins a span to a parent that it is not nested in, and one of the category "link" joins two spans as
// [Span.Link] did. Both lead from the earlier span to the later. Links have at most 10,000 flows, or four for each
// span if that is more. Beyond that, the spans with the most links have flows for an even spread of them.
//
// A failed span's name ends in " (failed)". A host span lasts until [Span.Fail] was called, and any other
// is an instant where it was queued. Each kind of loss is an instant at time zero, as is the count of links
// with no flow. Of the spans in flight, one that is " (running)" lasts until now, and one that is " (queued)" is an instant.
//
// Times count from otherData.origin, just before the earliest record. A span is
// moved later, within its Uncertainty, where that keeps it from overlapping the
// one before, and the spans of a replay are moved into that of their launch.
// Spans that start together on a track are set a nanosecond apart, and keep their ends.
// Records with no Start are left out and counted.
//
// A span has these arguments:
//
//	id, parent, links, attrs       every span; the last three if it has any
//	host_delay_us, uncertainty_us  a GPU span that has run or is running
//	waited_us                      the same, if its time in the queue is known
//	error                          a failed span
//	state, from                    one that is in flight or has failed; from needs a stack
//	age_us, ended                  one that is in flight
//	stalled_us                     a queued one whose stream has not moved for so long, behind work that has no span
func (r *Recorder) WriteTrace(w io.Writer) error {
	return text.Write(w, "profile: write trace", func(w io.Writer) error { return r.snapshot().trace().Write(w) })
}

// trace lays out the records and the spans in flight. In its Spans, those in flight come last and
// the most urgent of them first, which is the order in which the page lists them.
func (s *snapshot) trace() *chrome.Trace {
	spans := make([]chrome.Span, 0, len(s.records)+len(s.inFlight))
	unfinished := slices.Clone(s.inFlight)
	for i := range s.records {
		if rec := &s.records[i]; rec.Err == nil && rec.State != StateFinished {
			unfinished = append(unfinished, *rec) // a user has passed one from Profiler.InFlight to Handle
		} else {
			spans = append(spans, traceSpan(rec, s.time))
		}
	}
	slices.SortFunc(unfinished, byUrgency)
	for i := range unfinished {
		spans = append(spans, traceSpan(&unfinished[i], s.time))
	}
	return chrome.LayOut(spans, describeLosses(s.losses, s.evicted))
}

func traceSpan(rec *Record, now time.Time) chrome.Span {
	span := chrome.Span{
		ID: rec.ID, Parent: rec.Parent, Links: rec.Links, Name: rec.Name, OverMaxNames: rec.OverMaxNames,
		Attrs: rec.Attrs, Stack: rec.Stack, Err: rec.Err,
		Device: rec.Device, Stream: rec.Stream, StreamID: rec.StreamID, Branch: rec.Branch,
		Queued: rec.Queued, Start: rec.Start, Uncertainty: rec.Uncertainty,
	}
	switch {
	case rec.Err != nil:
		span.Status = chrome.Failed
		if rec.Device < 0 && !rec.Ended.IsZero() {
			span.Duration = rec.Ended.Sub(rec.Start)
		}
	case rec.State == StateFinished:
		span.Status, span.Duration, span.HostDelay = chrome.Finished, rec.Duration, rec.HostDelay()
	case rec.State == StateRunning:
		span.Status, span.Duration, span.HostDelay = chrome.Running, rec.Duration, rec.HostDelay()
	default:
		span.Status, span.Stalled = chrome.Waiting, max(rec.Duration, 0)
	}
	// After a fault, even "finished" is worth saying: it shows that this span was not the cause.
	if rec.State != StateFinished || errors.Is(rec.Err, driver.ErrDeviceFault) {
		span.State = rec.State.String()
	}
	if span.InFlight() {
		span.Age, span.Ended = max(now.Sub(rec.Queued), 0), !rec.Ended.IsZero()
	}
	return span
}
