package profile

import (
	"context"
	"log/slog"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/profile/internal/gputime"
	"github.com/cuevent/cuevent/profile/internal/replay"
)

// Launch is [driver.Graph.Launch] inside a span, which it has ended when it returns. The
// records of that replay get its stream and ctx, and a link to it. The span is never nil, and
// the error is the launch's: the graph is launched even if p is nil or drops the span.
//
// attrs go only on the launch's own record. The host delay of a span in the graph is the part
// of it that ran before Launch ended its own span.
//
// A replay is matched to its launch by counting, which is exact for up to 262,144 launches
// whose replays have yet to be seen. Once g's Raw has been called, another library may launch
// it too. One of those replays can then be taken for this one if it was queued earlier on
// another stream, or if the whole graph is shorter than the records' Uncertainty.
func (p *Profiler) Launch(ctx context.Context, s *driver.Stream, g *driver.Graph, name string, attrs ...slog.Attr) (*Span, error) {
	const op = "Profiler.Launch"
	stream := (*core.Stream)(s)
	span := p.start(ctx, stream, launchSpan, name, attrs, nil)
	var announce func(core.Launch) func()
	if p.active() && p.inGraphs {
		announce = func(l core.Launch) func() { return p.announce(ctx, stream, span, l) }
	}
	err := (*core.Graph)(g).Launch(op, stream, announce)
	if err != nil && span.state != nil {
		span.state.failOnDevice(err)
	}
	span.End()
	return span, err
}

// A launch is what a Profiler.Launch passes on to the records of its replay.
type launch struct {
	replay.Launch
	ctx      context.Context
	span     *spanState // nil if it was dropped
	stream   string
	streamID uint64
	links    []uint64
}

// launchOf returns the launch of a run, or nil if that was not made by Profiler.Launch.
func launchOf(run replay.Run) *launch {
	if run.Launch == nil {
		return nil
	}
	return run.Launch.Owner.(*launch)
}

// announce tells a graph of the launch that is about to be made.
func (p *Profiler) announce(ctx context.Context, s *core.Stream, span *Span, made core.Launch) (withdraw func()) {
	l := &launch{ctx: ctx, span: span.state}
	l.Launch = replay.Launch{Launch: made, Owner: l, Unsampled: span == &p.unsampled}
	_, l.stream, l.streamID = s.Identity()
	if l.span != nil {
		l.Queued, l.links = l.span.queued, []uint64{l.span.id}
	} else {
		l.Queued = time.Now()
	}
	return p.replays.Announce(s.ContextState(), &l.Launch)
}

// Timing implements replay.LaunchOwner.
func (l *launch) Timing() (gputime.Progress, gputime.Reading) {
	if l.span == nil {
		return gputime.Unknown, gputime.Reading{}
	}
	rec, open := l.span.inspect(gputime.Survey{})
	if !open {
		_, rec = l.span.result()
	}
	if rec.Err != nil {
		return gputime.Unknown, gputime.Reading{}
	}
	return gputime.Progress(rec.State), gputime.Reading{Start: rec.Start, Uncertainty: rec.Uncertainty, Duration: rec.Duration}
}
