package gpuotel

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"
)

const (
	// recentSpans is how many of the latest spans a table always has. It keeps up to twice as many.
	recentSpans = 16384
	// maxTraceState is the most bytes of a trace state that is kept, and as much as W3C Trace Context asks to be passed on.
	maxTraceState = 512
)

// A relative is what the children of a record, and the records that link to it, need to know of it.
type relative struct {
	span    trace.SpanContext // its span, or without hasSpan the one that would have been its parent
	hasSpan bool
	outer   trace.SpanID // of the span in the context that it was started with
	queued  time.Time
	open    *node // if its span was started early, and its record has yet to come
}

func (n *node) asRelative(span trace.SpanContext) relative {
	if len(span.TraceState().String()) > maxTraceState {
		span = span.WithTraceState(trace.TraceState{})
	}
	return relative{span: span, hasSpan: n.span != nil, outer: trace.SpanContextFromContext(n.ctx).SpanID(), queued: n.rec.Queued}
}

func (n *node) link(target relative) {
	if !target.hasSpan {
		n.missingLinks++
	} else if target.span.IsValid() {
		n.links = append(n.links, trace.Link{SpanContext: target.span})
	}
}

// contextUnder returns the context to start n's span in. That has the nearer of two spans: the parent's, and the
// application's own in n.ctx. The second is nearer if it was started inside the parent, which means that it is in the
// parent's trace, that the parent was not started under it, and that the parent is no younger.
func (n *node) contextUnder(parent relative) (ctx context.Context, orphan bool) {
	if n.rec.Parent == 0 {
		return n.ctx, false
	}
	if !parent.span.IsValid() {
		return n.ctx, !parent.hasSpan
	}
	own := trace.SpanContextFromContext(n.ctx)
	if own.TraceID() == parent.span.TraceID() && own.SpanID() != parent.outer {
		// The SDK tells the start of the spans that it records.
		span, known := trace.SpanFromContext(n.ctx).(interface{ StartTime() time.Time })
		if !known || !span.StartTime().Before(parent.queued) {
			return n.ctx, false
		}
	}
	return trace.ContextWithSpanContext(n.ctx, parent.span), !parent.hasSpan
}

// recent has the relatives that were put or found most lately, by ID. It forgets old ones a whole map at a time.
type recent struct{ newer, older map[uint64]relative }

func (t *recent) put(id uint64, r relative) {
	if t.newer == nil || len(t.newer) == recentSpans {
		t.older, t.newer = t.newer, map[uint64]relative{}
	}
	t.newer[id] = r
}

// find also renews the entry, so that a span is never forgotten while records keep referring to it.
func (t *recent) find(id uint64) (r relative, found bool) {
	if r, found = t.newer[id]; found {
		return r, true
	}
	if r, found = t.older[id]; found {
		t.put(id, r)
	}
	return r, found
}
