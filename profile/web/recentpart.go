package web

import (
	"math"
	"time"

	"github.com/cuevent/cuevent/profile/internal/chrome"
)

// A recentPart is the part of a trace that the page opens on, and counts its times from. What is older is scattered
// over a time that can be far longer, and says nothing of what else ran then. Times count from the trace's origin.
type recentPart struct {
	origin         time.Duration // just before its first span or kernel
	spans, kernels reach
}

// A reach says how far back the last spans go, or the last kernels.
type reach struct {
	someLeft bool
	// These are the earliest at which one of them began, and at which one finished.
	began, finished time.Duration
}

const never = time.Duration(math.MaxInt64)

func recentPartOf(s *snapshot) *recentPart {
	trace := s.Trace()
	part := &recentPart{spans: reach{s.Evicted > 0, never, never}, kernels: reach{s.EvictedKernels > 0, never, never}}
	if len(trace.Spans) == 0 {
		part.origin = s.Time.Sub(trace.Origin)
	}
	for _, span := range trace.Spans {
		if span.IsKernel() {
			part.kernels.add(span)
		} else {
			part.spans.add(span)
		}
	}
	first := never
	for _, span := range trace.Spans {
		if part.isOlder(span) {
			continue
		}
		first = min(first, span.Start.Sub(trace.Origin))
		if !span.Queued.IsZero() {
			first = min(first, span.Queued.Sub(trace.Origin))
		}
	}
	if first != never {
		part.origin = first - time.Microsecond // as in a trace
	}
	return part
}

func (r *reach) add(span *chrome.Span) {
	r.someLeft = r.someLeft || span.Notable
	if span.Notable || span.InFlight() {
		return
	}
	r.began = min(r.began, span.At)
	if span.Status == chrome.Finished {
		r.finished = min(r.finished, span.At+span.Length)
	}
}

// isOlder is true of the notable spans, and of whatever else was over before the first of the last spans began: the
// kernels of a tracing that has since been stopped, say, or what an earlier process in a log left in flight.
func (part *recentPart) isOlder(span *chrome.Span) bool {
	lastKnown := span.At + max(span.Length, span.Age)
	return span.Notable || part.spans.someLeft && part.spans.began != never && lastKnown < part.spans.began
}

// wholeFrom returns a time on the page such that none of r that ended later has left, or nil if none has at all.
// Records leave in about the order in which they ended. A failed one does not say when that was.
func (part *recentPart) wholeFrom(r reach) *time.Duration {
	if !r.someLeft {
		return nil
	}
	from := r.finished
	if from == never {
		from = r.began
	}
	from -= part.origin
	return &from
}
