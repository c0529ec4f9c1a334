package profile

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile/internal/chrome"
	"github.com/cuevent/cuevent/profile/internal/export"
)

// WriteTrace writes the records that are kept as Chrome trace JSON, which
// Perfetto and speedscope open.
//
// The host and each GPU are a process, and each stream is a named track. Records from a log have those under the name of each [Record.Process], and
// otherData.runs describes its runs. Spans that overlap without nesting go on extra tracks, as do parallel branches of a graph. A host span that has a parent or children
// nests only in its parent, and any other only in spans that have neither and are of other names.
//
// A stream's kernels, copies and fills are on a track right below its spans, named like "compute kernels", and their [Kind] is their category.
// The bar of one that began before the one ahead had ended starts where that one's ends, if it keeps half its length so. Otherwise it goes on an extra track.
// A flow of the category "launch" leads from a span to the first of each run of its kernels on another stream, within the same limit as links.
// The name of a kernel that is a suspect after a fault ends in " (suspect)".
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
// Times count from otherData.origin, just before the earliest record. As in PyTorch's traces, baseTimeNanoseconds has that as a Unix time, so
// that tools can put several traces on one time line. A span is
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
//	busy_us, idle_us               one that is Traced
//	not_known                      one whose host delay cannot be put down to the host; it says why
//	notable                        one that is Notable, so that its neighbours in time are missing
//	error                          a failed span
//	state, from                    one that is in flight or has failed; from needs a stack
//	age_us, ended                  one that is in flight
//	stalled_us                     a queued one whose stream has not moved for so long, behind work that has no span
//
// A kernel has the same, but no host delay, and also:
//
//	span        the name of the span that it belongs to, if any
//	stalled_us  for how long its stream has not moved, if it is not known to be running
//	overlap_us  how much of its start its bar leaves out
//	attrs_of    in place of attrs, once 16 MiB of those have been repeated: the id of a kernel that has the same
func (r *Recorder) WriteTrace(w io.Writer) error {
	return text.Write(w, "profile: write trace", func(w io.Writer) error { return r.snapshot().trace().Write(w) })
}

// trace lays out the records and the spans in flight. In its Spans, those in flight come last and
// the most urgent of them first, which is the order in which the page lists them.
func (s *snapshot) trace() *chrome.Trace {
	spans := make([]chrome.Span, 0, len(s.notable)+len(s.records)+len(s.inFlight))
	add := func(rec *Record) {
		span := traceSpan(rec, s.asOf(rec))
		span.From, span.NotKnown = rec.where(), whyNotKnown(rec, s.series[seriesKeyOf(rec)].Stats)
		spans = append(spans, span)
	}
	unfinished := slices.Clone(s.inFlight)
	for _, records := range [][]Record{s.notable, s.records} {
		for i := range records {
			if rec := &records[i]; rec.Err == nil && rec.State != StateFinished {
				unfinished = append(unfinished, *rec) // a user has passed one from Profiler.InFlight to Handle
			} else {
				add(rec)
			}
		}
	}
	slices.SortFunc(unfinished, byUrgency)
	for i := range unfinished {
		add(&unfinished[i])
	}
	trace := chrome.LayOut(spans, s.describeLosses(s.evicted))
	trace.Runs = s.runs()
	return trace
}

// whyNotKnown says why the host delay of rec cannot be put down to the host, or returns "". The statistics are those of its name.
func whyNotKnown(rec *Record, stats Stats) string {
	switch {
	case rec.Kind != KindSpan, rec.Err != nil, rec.State != StateFinished && rec.State != StateRunning:
		return ""
	case stats.WorkHidden:
		return export.WhyHidden(stats.Traced > 0)
	case rec.State == StateRunning && rec.Device >= 0 && rec.Ended.IsZero():
		return export.NotEnded
	case rec.State == StateFinished && !rec.Traced && stats.Traced > 0:
		return export.NotTraced
	}
	return ""
}

func traceSpan(rec *Record, now time.Time) chrome.Span {
	span := chrome.Span{
		ID: rec.ID, Parent: rec.Parent, Links: rec.Links, Name: rec.Name, OverMaxNames: rec.OverMaxNames,
		Attrs: rec.Attrs, Err: rec.Err, Notable: rec.Notable,
		Process: rec.Process, Device: rec.Device, Stream: rec.Stream, StreamID: rec.StreamID, Branch: rec.Branch,
		Queued: rec.Queued, Start: rec.Start, Uncertainty: rec.Uncertainty,
		Traced: rec.Traced, Busy: rec.Busy, Idle: rec.Idle,
	}
	if rec.Kind != KindSpan {
		span.Kind, span.ParentName = rec.Kind.String(), rec.ParentName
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
		if span.IsKernel() {
			span.Ended = true // it has no End to wait for
			if rec.Queued.IsZero() {
				span.Age = max(now.Sub(rec.Start), 0)
			}
		}
	}
	return span
}
