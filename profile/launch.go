package profile

import (
	"context"
	"log/slog"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/profile/internal/gputime"
)

// Launch is [driver.Graph.Launch] inside a span, which it has ended when it returns. The
// records of that replay get its stream and ctx, and a link to it. The span is never nil, and
// the error is the launch's: the graph is launched even if p is nil or drops the span.
func (p *Profiler) Launch(ctx context.Context, s *driver.Stream, g *driver.Graph, name string, attrs ...slog.Attr) (*Span, error) {
	const op = "Profiler.Launch"
	stream := (*core.Stream)(s)
	span := p.start(ctx, stream, launchSpan, name, attrs, nil)
	var announce func(core.Launch) func()
	if p.active() && p.inGraphs {
		announce = func(l core.Launch) func() { return p.announce(ctx, stream, span, l) }
	}
	err := (*core.Graph)(g).Launch(op, stream, announce)
	if err != nil && span.span != nil {
		span.span.failOnDevice(err)
	}
	span.End()
	return span, err
}

// A launch is what a Profiler.Launch passes on to the records of its replay.
type launch struct {
	core.Launch
	ctx       context.Context
	span      *spanState // nil if it was dropped
	unsampled bool
	queued    time.Time
	stream    string
	streamID  uint64
	links     []uint64
}

// announce tells a graph of the launch that is about to be made.
func (p *Profiler) announce(ctx context.Context, s *core.Stream, span *Span, made core.Launch) (withdraw func()) {
	g := p.graph(graphKey{s.ContextState(), made.CaptureID})
	if g == nil {
		return func() {}
	}
	l := &launch{Launch: made, ctx: ctx, span: span.span, unsampled: span == &p.unsampled}
	_, l.stream, l.streamID = s.Identity()
	if l.span != nil {
		l.queued, l.links = l.span.queued, []uint64{l.span.id}
	} else {
		l.queued = time.Now()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.queue.add(l)
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.queue.withdraw(l)
	}
}

// endedAt returns when the launch's span was ended. If l is nil or has no span, it returns queued.
func (l *launch) endedAt(queued time.Time) time.Time {
	if l == nil || l.span == nil {
		return queued
	}
	return l.span.endedAt()
}

// compare says whether a stamp came before the launch's span on the device, -1, or after it, +1.
// It gives 0 if the clocks allow it to be inside.
func (l *launch) compare(s gputime.Stamp) int {
	at, uncertainty := s.Place(time.Time{})
	rec := Record{State: StateUnknown}
	if l.span != nil {
		rec = l.span.current()
	}
	if rec.Err != nil || rec.State == StateUnknown {
		rec = Record{Start: l.queued, State: StateRunning}
	}
	switch uncertainty += rec.Uncertainty; {
	case rec.State == StateQueued, rec.Start.Sub(at) > uncertainty:
		return -1
	case rec.State == StateFinished && at.Sub(rec.Start) > rec.Duration+uncertainty:
		return +1
	}
	return 0
}

// A launchQueue has the launches of a graph whose replays have yet to be seen, oldest first. Replays
// run in the order of their launches, so their numbers match them exactly, until another library has
// the graph's handle. From then on a launch has the first replay that is not too early by its number
// and lies within its span.
type launchQueue struct{ waiting []*launch }

func (q *launchQueue) add(l *launch) {
	if len(q.waiting) == gputime.RingSize { // far more than a device can have pending
		q.drop()
	}
	q.waiting = append(q.waiting, l)
}

func (q *launchQueue) drop() { q.waiting[0], q.waiting = nil, q.waiting[1:] }

func (q *launchQueue) withdraw(l *launch) {
	if last := len(q.waiting) - 1; last >= 0 && q.waiting[last] == l {
		q.waiting[last], q.waiting = nil, q.waiting[:last]
	}
}

// take returns the launch of the replay whose first stamp is s, or nil. It passes over those whose
// replays were lost.
func (q *launchQueue) take(s gputime.Stamp) *launch {
	for ; len(q.waiting) > 0; q.drop() {
		l := q.waiting[0]
		order := int(int32(s.Replay - l.Number))
		if l.Shared && order >= 0 {
			order = l.compare(s)
		}
		if order < 0 {
			break
		}
		if order == 0 {
			q.drop()
			return l
		}
	}
	return nil
}
