package profile

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/stack"
	"github.com/cuevent/cuevent/internal/text"
)

// Start begins a span that covers the work queued on s from now until End. Spans
// may nest and overlap. It never returns nil: any error, such as that of a closed
// stream, or without [InGraphs] a capturing one, is the span's result.
//
// ctx supplies values to the sinks. Its end does not affect the span.
func (p *Profiler) Start(ctx context.Context, s *driver.Stream, name string, attrs ...slog.Attr) *Span {
	return p.start(ctx, (*core.Stream)(s), deviceSpan, name, attrs, nil)
}

// StartHost begins a span that covers the host's time from now until End.
func (p *Profiler) StartHost(ctx context.Context, name string, attrs ...slog.Attr) *Span {
	return p.start(ctx, nil, hostSpan, name, attrs, nil)
}

// A spanKind says what a span is timed with.
type spanKind int

const (
	hostSpan   spanKind = iota // the host's clock
	deviceSpan                 // events, or in a capture stamps
	launchSpan                 // events, even if the stream is capturing, which then fails it
)

// sample decides at random whether to keep a span.
func (p *Profiler) sample() bool { return p.sampleRate == 1 || rand.Float64() < p.sampleRate }

// start puts a new span in flight, and makes its first mark. It ends before, unless that is nil.
// It must be called straight from the method that the user called, since it counts frames to find the caller.
func (p *Profiler) start(ctx context.Context, s *core.Stream, kind spanKind, name string, attrs []slog.Attr, before *Span) *Span {
	if !p.active() {
		return &spanOfNoProfiler
	}
	var captured bool
	var err error
	if p.inGraphs && kind == deviceSpan {
		captured, err = s.InCapture()
	}
	// A span in a graph is sampled at each replay, and one from Next is kept because the one before it was.
	if keep := captured || before != nil || p.sample(); !keep {
		p.lose(unsampled, 1)
		return &p.unsampled
	}

	sp := p.newSpanState(ctx, s, name, attrs)
	sp.onDevice = kind != hostSpan
	if captured {
		sp.captured = &capturedSpan{p: p}
	}
	if p.stacks {
		sp.stack = stack.Here(2)
	} else if p.breadcrumbs && sp.onDevice {
		sp.stack = stack.Caller(2)
	}
	sp.task, sp.queued = newTracerTask(ctx, sp.name), time.Now()
	sp.life.Enter() // once it is in flight anyone can fail it, but it must not be released until it has begun
	if sp.onDevice && s.Enter() {
		defer s.Exit()
		sp.gpu = s.ContextState()
		sp.gpu.AddRef(core.OpenRef)
	}
	if refused := p.admit(sp); refused != nil {
		if sp.gpu != nil {
			_ = sp.gpu.DropRef(core.OpenRef, core.Later)
		}
		sp.task.end()
		before.End()
		p.reader.HurryIfCrowded()
		return refused
	}
	p.startWatchdogs()
	return sp.begin(s, before, err)
}

// newSpanState returns a span with its name and attributes, each cut to its limit.
func (p *Profiler) newSpanState(ctx context.Context, s *core.Stream, name string, attrs []slog.Attr) *spanState {
	device, stream, streamID := s.Identity()
	sp := &spanState{p: p, name: name, id: lastRecordID.Add(1), ordinal: int16(device), stream: stream, streamID: streamID}
	sp.values.own.ctx = ctx
	if attrsFit(attrs) {
		sp.values.own.attrs = append([]slog.Attr(nil), attrs...)
	} else {
		sp.values.own.attrs, sp.values.cut = cutAttrs(attrs), true
	}
	if len(name) > text.MaxName {
		sp.name, sp.values.cut = text.Shorten(name, text.MaxName), true
	}
	return sp
}

// admit puts sp in flight, or returns the span to hand out in its place.
func (p *Profiler) admit(sp *spanState) (refused *Span) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.closed:
		return &spanOfClosedProfiler
	case len(p.open) >= p.maxInFlight:
		p.lose(overLimit, 1)
		return &p.overLimit
	}
	if name, known := p.names[sp.name]; known {
		sp.name = name
	} else if len(p.names) < p.maxNames {
		sp.name = strings.Clone(sp.name) // it may be a small part of a large string
		p.names[sp.name] = sp.name
	} else {
		sp.name = OtherName
		p.lose(renamed, 1)
	}
	if sp.values.cut {
		p.lose(truncated, 1)
	}
	if sp.gpu != nil && sp.gpu.Races != nil {
		p.addRaceDetector(sp.gpu.Races)
	}
	sp.index, p.open = int32(len(p.open)), append(p.open, sp)
	p.updateCrowded()
	return nil
}
