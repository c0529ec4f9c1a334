package profile

import (
	"log/slog"
	"slices"
	"time"

	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/internal/worker"
)

// A stallLimit is the arguments of OnStall.
type stallLimit struct {
	limit  time.Duration
	report func([]Record)
}

// A watchdog looks for stalls for as long as its profiler has spans in flight or follows a graph.
//
// It takes up each span once, and files it in a lane. The spans of a lane begin in order, and so reach the limit in
// order. So a look costs a query or two for each lane, however many spans are in it.
type watchdog struct {
	stallLimit
	p      *Profiler
	pause  time.Duration
	looks  worker.Repeater
	cursor *openCursor

	// These belong to the step.
	host     lane
	streams  map[*core.StreamProgress]*streamLane
	replays  map[uint64]watchedRun // by ID, those that were running at the last look
	kernels  map[uint64]bool       // by ID, those that have been reported and have not ended
	panicked bool
}

// A watchedRun is what a watchdog remembers of a span that a replay is in.
type watchedRun struct {
	since      time.Time // it had begun by then
	reportedAt time.Time // or zero
}

// A stallSearch is one look of a watchdog.
type stallSearch struct {
	due     time.Time // what had begun by then has reached the limit, if it is found running from now on
	stalled []Record
}

func newWatchdog(p *Profiler, limit stallLimit) *watchdog {
	w := &watchdog{
		stallLimit: limit, p: p, pause: min(max(limit.limit/4, time.Millisecond), 20*time.Millisecond),
		cursor: p.open.newCursor(), streams: map[*core.StreamProgress]*streamLane{},
	}
	if w.report == nil {
		w.report = w.log
	}
	w.looks.Step = w.look
	return w
}

// startWatchdogs is called once there is something new to watch. It wakes any followers too.
func (p *Profiler) startWatchdogs() {
	for _, w := range p.watchdogs {
		w.looks.Start(w.pause)
	}
	for _, f := range p.currentFollowers() {
		f.wake()
	}
}

// look reports what has reached the limit since the last look, and returns the pause before the next.
func (w *watchdog) look() time.Duration {
	idle := w.p.countOpen() == 0 && w.p.replays.Idle() && len(w.p.unfinishedKernels()) == 0 // asked first, so that the last look leaves the lanes empty
	search := &stallSearch{due: time.Now().Add(-w.limit)}
	w.takeUpSpans()
	stampsRead := w.p.replays.TryRead()
	if stampsRead {
		w.searchReplays(search)
	}
	if len(w.streams) > 0 {
		w.p.reader.Read() // most have only to be read, which is cheaper than asking about each
	}
	w.host.searchRunning(search)
	asked := map[*core.ContextState]bool{}
	for stream, s := range w.streams {
		s.search(search, stampsRead)
		switch sp := s.anySpan(); {
		case sp == nil && s.nextInReplay == nil:
			delete(w.streams, stream)
		case sp != nil && !asked[sp.gpu]: // nobody else asks the driver about a span that has not been ended
			asked[sp.gpu] = sp.failIfFaulted(nil)
		}
	}
	w.searchKernels(search)
	if len(search.stalled) > 0 {
		slices.SortFunc(search.stalled, byAge)
		w.call(search.stalled)
	}
	if idle {
		return 0
	}
	return w.pause
}

// takeUpSpans files the new spans. One that is younger than a pause can wait for the next look, by when it has usually gone.
func (w *watchdog) takeUpSpans() {
	w.p.mu.Lock()
	spans := w.p.open.advance(w.cursor, time.Now().Add(-w.pause))
	w.p.mu.Unlock()
	for _, sp := range spans {
		switch {
		case !sp.onDevice:
			w.host.running.Add(watchedSpan{span: sp, since: sp.queued})
		case sp.streamProgress() != nil:
			w.laneOf(sp.streamProgress()).add(sp)
		}
	}
}

func (w *watchdog) laneOf(stream *core.StreamProgress) *streamLane {
	if w.streams[stream] == nil {
		w.streams[stream] = new(streamLane)
	}
	return w.streams[stream]
}

// searchReplays finds the spans of graphs that have run for the limit, and gives the lanes those that wait.
func (w *watchdog) searchReplays(search *stallSearch) {
	for _, s := range w.streams {
		s.nextInReplay = nil
	}
	found := slices.DeleteFunc(w.p.replaysInFlight(), func(s spanInFlight) bool { return s.Err != nil })
	for i := range found {
		if s := &found[i]; s.State == StateQueued && s.isBefore(w.laneOf(s.stream).nextInReplay) {
			w.laneOf(s.stream).nextInReplay = s
		}
	}
	running := map[uint64]watchedRun{}
	for _, s := range found {
		if s.State != StateRunning {
			continue
		}
		watched := w.replays[s.ID]
		watched.since = begunBy(s.Record, watched.since)
		if watched.reportedAt.IsZero() && !watched.since.After(search.due) {
			watched.reportedAt = search.addRunning(s.Record, watched.since)
		}
		if lane := w.streams[s.stream]; lane != nil {
			lane.reportedAt = later(lane.reportedAt, watched.reportedAt)
		}
		running[s.ID] = watched
	}
	w.replays = running
}

// begunBy returns a time by which a span that has just been found running had begun. known is an earlier answer, or zero.
// The device's clock may be far out, since reading it can stall too. Having seen the span run bounds its start without that.
func begunBy(rec Record, known time.Time) time.Time {
	if known.IsZero() {
		known = time.Now()
	}
	if latest := rec.Start.Add(rec.Uncertainty); latest.Before(known) {
		return latest
	}
	return known
}

// addRunning adds a span that had begun by since, and returns the time.
func (s *stallSearch) addRunning(rec Record, since time.Time) (now time.Time) {
	if since.Before(rec.Start) {
		rec.Start = since
	}
	now = time.Now()
	rec.Duration = now.Sub(rec.Start)
	s.stalled = append(s.stalled, rec)
	return now
}

func (w *watchdog) call(stalled []Record) {
	defer func() {
		if cause := recover(); cause != nil && !w.panicked {
			w.panicked = true
			slog.Error("cuevent: the function of profile.OnStall panicked; later panics are ignored", "panic", text.Value(cause))
		}
	}()
	w.report(stalled)
}

func (w *watchdog) log(stalled []Record) {
	slices.SortFunc(stalled, byUrgency)
	var running, waiting, kernels []Record
	for _, rec := range stalled {
		switch {
		case rec.Kind != KindSpan:
			kernels = append(kernels, rec)
		case rec.State == StateQueued:
			waiting = append(waiting, rec)
		default:
			running = append(running, rec)
		}
	}
	if len(running) > 0 {
		args := []any{"limit", w.limit, "spans", describeAll(running)}
		if w.p.tracing() == nil && slices.ContainsFunc(running, func(rec Record) bool { return rec.Ended.IsZero() }) {
			args = append(args, "unknown", "a span that has not been ended may be in a call that waits for the GPU, or be held up on the host. "+
				"Profiler.Call and package gpukernels can tell, and name the kernel")
		}
		slog.Warn("cuevent: spans have been running for too long", args...)
	}
	if len(kernels) > 0 {
		slog.Warn("cuevent: streams are stuck, and these kernels are not known to have ended", "limit", w.limit, "kernels", describeAll(kernels))
	}
	if len(waiting) > 0 {
		slog.Warn("cuevent: streams have not moved for too long, and are held up by something before these spans", "limit", w.limit, "waiting", describeAll(waiting))
	}
}
