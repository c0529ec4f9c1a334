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
// ctx supplies values to the sinks, and the span's parent if it is from [NewContext]. Its end does not affect the span.
// The attributes keep the values that they have now: see [Span.SetAttrs].
func (p *Profiler) Start(ctx context.Context, s *driver.Stream, name string, attrs ...slog.Attr) *Span {
	return p.start(ctx, (*core.Stream)(s), deviceSpan, name, attrs, nil)
}

// StartHost begins a span that covers the host's time from now until End.
func (p *Profiler) StartHost(ctx context.Context, name string, attrs ...slog.Attr) *Span {
	return p.start(ctx, nil, hostSpan, name, attrs, nil)
}

// A spanKind says what a span is timed with. Those on the host come first.
type spanKind int

const (
	hostSpan   spanKind = iota // the host's clock
	callSpan                   // the same, for Profiler.Call, which makes its own NVTX range
	deviceSpan                 // events, or in a capture stamps
	launchSpan                 // events, even if the stream is capturing, which then fails it
)

// sample decides at random whether to keep a span.
func (p *Profiler) sample() bool { return p.sampleRate == 1 || rand.Float64() < p.sampleRate }

// keeps decides whether to keep a span that has this parent.
func (p *Profiler) keeps(parent *lineage) bool {
	return parent.sampling == keepAll || parent.sampling == sampleEach && p.sample()
}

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
	parent := lineageOf(ctx)
	if keep := captured || before != nil || p.keeps(parent); !keep {
		p.lose(unsampled, 1)
		return &p.unsampled
	}

	sp := p.newSpanState(ctx, s, name, attrs)
	sp.onDevice, sp.parent = kind >= deviceSpan, parent
	if captured {
		sp.captured = &capturedSpan{p: p}
	}
	if p.stacks {
		sp.stack = stack.Here(2)
	} else if p.breadcrumbs && sp.onDevice {
		sp.stack = stack.Caller(2)
	}
	sp.task, sp.queued = newTracerTask(ctx, sp.name, kind), time.Now()
	sp.life.Enter() // once it is in flight anyone can fail it, but it must not be released until it has begun
	if sp.onDevice && s.Enter() {
		defer s.Exit()
		sp.gpu = s.ContextState()
		sp.gpu.AddRef(core.OpenRef)
		if !captured {
			parent.noteWorkOn(sp.gpu)
		}
	}
	if closed, full := p.admit(sp); closed || full {
		if sp.gpu != nil {
			_ = sp.gpu.DropRef(core.OpenRef, core.Later)
		}
		sp.task.end()
		before.End()
		if closed {
			return &spanOfClosedProfiler
		}
		return p.refuseOverLimit(ctx, s, sp)
	}
	p.startWatchdogs()
	return sp.begin(s, before, err)
}

// refuseOverLimit returns the span to hand out in place of sp, for which there is no room.
func (p *Profiler) refuseOverLimit(ctx context.Context, s *core.Stream, sp *spanState) *Span {
	p.lose(overLimit, 1)
	p.reader.HurryIfCrowded()
	r := &refusal{err: errOverLimit, countedBy: p, as: overLimit, lineage: sp.parent.below(), ctx: ctx, kind: sp.kindOfNext()}
	if sp.captured == nil {
		r.lineage.sampling = keepAll
	}
	return &Span{stream: s, refusal: r}
}

// newSpanState returns a span with its name and frozen attributes, each cut to its limit.
func (p *Profiler) newSpanState(ctx context.Context, s *core.Stream, name string, attrs []slog.Attr) *spanState {
	device, stream, streamID := s.Identity()
	sp := &spanState{p: p, name: name, id: lastRecordID.Add(1), ordinal: int16(device), stream: stream}
	if streamID != 0 {
		sp.streamState = s.State()
	}
	sp.values.ctx = ctx
	sp.values.attrs, sp.values.cut = frozenAttrs(attrs)
	if len(name) > text.MaxName {
		sp.name, sp.values.cut = text.Shorten(name, text.MaxName), true
	}
	return sp
}

// admit puts sp in flight, unless the profiler is closed or full.
func (p *Profiler) admit(sp *spanState) (closed, full bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.open.length >= p.maxInFlight {
		return p.closed, !p.closed
	}
	sp.name, sp.overMaxNames = p.keepName(sp.name)
	if sp.overMaxNames && sp.captured == nil { // a span in a graph is counted for each of its records
		p.lose(renamed, 1)
	}
	if sp.values.cut {
		p.lose(truncated, 1)
	}
	if sp.gpu != nil {
		p.noteGPU(&sp.gpu.Device, sp.gpu.Conn)
		if sp.gpu.Races != nil {
			p.addRaceDetector(sp.gpu.Races)
		}
	}
	p.open.add(sp)
	p.updateCrowded()
	return false, false
}

// keepName returns the profiler's copy of a name, or if the table is full a new copy. p.mu is held.
func (p *Profiler) keepName(name string) (kept string, overMaxNames bool) {
	if kept, known := p.names[name]; known {
		return kept, false
	}
	name = strings.Clone(name) // it may be a small part of a large string
	if len(p.names) >= p.maxNames {
		return name, true
	}
	p.names[name] = name
	return name, false
}
