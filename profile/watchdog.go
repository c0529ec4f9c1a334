package profile

import (
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/internal/worker"
)

// A stallLimit is the arguments of OnStall.
type stallLimit struct {
	limit  time.Duration
	report func([]Record)
}

// A watchdog looks for stalls for as long as its profiler has spans in flight or follows a graph.
type watchdog struct {
	stallLimit
	p     *Profiler
	pause time.Duration
	looks worker.Repeater

	// These belong to the step.
	running  map[uint64]watched // by ID, as of the last look
	panicked bool
}

// watched is what a watchdog remembers of a running span.
type watched struct {
	since    time.Time // it had begun by then
	reported bool
}

func newWatchdog(p *Profiler, limit stallLimit) *watchdog {
	w := &watchdog{stallLimit: limit, p: p, pause: min(max(limit.limit/4, time.Millisecond), 20*time.Millisecond)}
	if w.report == nil {
		w.report = w.log
	}
	w.looks.Step = w.look
	return w
}

// startWatchdogs is called once there is something new to watch.
func (p *Profiler) startWatchdogs() {
	for _, w := range p.watchdogs {
		w.looks.Start(w.pause)
	}
}

// look reports the spans that have reached the limit since the last look, and returns the pause before the next.
func (w *watchdog) look() time.Duration {
	// A span that is younger than one pause can wait for the next look, by when it has usually gone. Of the
	// older ones, most have only to be read, which is cheaper than asking about each.
	if len(w.p.openSpans(w.pause)) > 0 {
		w.p.reader.Read()
	}
	before := time.Now()
	found := w.p.findInFlight(w.pause)
	now := time.Now()
	running := map[uint64]watched{}
	var stalled []Record
	for _, s := range found {
		if s.span != nil && errors.Is(s.Err, driver.ErrDeviceFault) {
			s.span.failOnDevice(s.Err) // nobody else asks the driver about a span that has not been ended
		}
		if s.State != StateRunning || s.Err != nil {
			continue
		}
		// The device's clock may be far out, since reading it can stall too. Having seen the span run
		// bounds its start without that.
		state, seen := w.running[s.ID]
		if !seen {
			state.since = now
		}
		if latest := s.Start.Add(s.Uncertainty); latest.Before(state.since) {
			state.since = latest
		}
		if !state.reported && before.Sub(state.since) >= w.limit {
			if state.since.Before(s.Start) {
				s.Start = state.since
			}
			state.reported, s.Duration = true, now.Sub(s.Start)
			stalled = append(stalled, s.Record)
		}
		running[s.ID] = state
	}
	w.running = running
	if len(stalled) > 0 {
		slices.SortFunc(stalled, byAge)
		w.call(stalled)
	}
	if w.p.countOpen() == 0 && w.p.replays.Idle() {
		return 0
	}
	return w.pause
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
	slog.Warn("cuevent: spans have been running for too long", "limit", w.limit, "spans", describeAll(stalled))
}
