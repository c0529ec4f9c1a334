package profile

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/internal/worker"
	"github.com/cuevent/cuevent/profile/internal/gputime"
)

// A faultReporter logs where the device was when it faulted.
type faultReporter struct {
	mu       sync.Mutex   // held while a context's spans are failed; guards reported
	reported map[int]bool // by device
	// logs has at most a job for each context. A fault can be met by the poller, which runs no user's code.
	logs worker.Queue[worker.Func]
}

// failFaultedContexts asks each context of some spans whether it has faulted, which a span that is
// never ended would not find out. If so, its spans get result, or if that is nil the fault.
func (p *Profiler) failFaultedContexts(spans []*spanState, result error) {
	asked := map[*core.ContextState]bool{}
	for _, sp := range spans {
		if !sp.onDevice || sp.captured != nil || !sp.begun.Load() || asked[sp.gpu] {
			continue
		}
		rec, open := sp.inspect(gputime.Survey{})
		asked[sp.gpu] = open
		if errors.Is(rec.Err, driver.ErrDeviceFault) {
			p.failContext(sp.gpu, cmp.Or(result, rec.Err))
		}
	}
}

// unended returns the spans that have not been ended, and so are not being read.
func unended(spans []*spanState) (found []*spanState) {
	for _, sp := range spans {
		if !sp.endRecorded.Load() {
			found = append(found, sp)
		}
	}
	return found
}

// failContext follows a fault in c. It fails c's spans, and the host's, which may be timing its
// work. It never stalls.
func (p *Profiler) failContext(c *core.ContextState, err error) {
	p.faults.mu.Lock()
	defer p.faults.mu.Unlock()
	spans := slices.DeleteFunc(p.openSpans(0), func(sp *spanState) bool { return sp.onDevice && sp.gpu != c })

	var running []spanInFlight
	for _, run := range p.replays.RunningAtFault(c) {
		running = append(running, replayInFlight(run))
	}
	states, untraced := make([]State, len(spans)), map[uint64]string{}
	for i, sp := range spans {
		states[i] = sp.stateAfterFault()
		if states[i] == StateRunning {
			running = append(running, spanInFlight{Record: sp.asStarted(), span: sp, position: sp.measurement.StartPosition()})
		} else if states[i] == StateUnknown && sp.onDevice && !sp.hasResult.Load() {
			untraced[sp.streamID] = text.Name(sp.stream)
		}
	}
	replaying := streamsInReplay(running)
	maps.DeleteFunc(untraced, func(stream uint64, _ string) bool { return replaying[stream] })
	// The log comes before the results, so that a program that has seen one of those can flush it.
	if device := c.Device.Ordinal; len(running) > 0 || p.breadcrumbs && !p.faults.reported[device] {
		p.faults.log(device, suspects(running, replaying), slices.Sorted(maps.Values(untraced)), err)
	}
	p.replays.EndAfterFault(c, err)
	for i, sp := range spans {
		sp.failAt(states[i], err)
	}
}

// stateAfterFault returns how far sp had got, by its breadcrumbs.
func (sp *spanState) stateAfterFault() State {
	if !sp.onDevice || !sp.p.breadcrumbs || sp.hasResult.Load() || !sp.life.Enter() {
		return StateUnknown
	}
	defer sp.exit()
	if !sp.begun.Load() || sp.captured != nil {
		return StateQueued
	}
	return State(sp.measurement.BreadcrumbProgress())
}

// streamsInReplay returns the streams that are known to be running a replay. Only a launch of ours
// says which stream that is.
func streamsInReplay(running []spanInFlight) map[uint64]bool {
	streams := map[uint64]bool{}
	for _, s := range running {
		if s.launched {
			streams[s.StreamID] = true
		}
	}
	return streams
}

// suspects returns the running span that began last on each stream, since the others are around it.
// A stream that was in a replay gives one for each busy branch of that.
func suspects(running []spanInFlight, replaying map[uint64]bool) []Record {
	type lane struct {
		stream, branch, capture uint64
	}
	innermost := map[lane]spanInFlight{}
	for _, s := range running {
		l := lane{s.StreamID, s.branch, s.capture}
		if other, found := innermost[l]; !found || s.position > other.position {
			innermost[l] = s
		}
	}
	var records []Record
	for l, s := range innermost {
		if s.span == nil || !replaying[l.stream] {
			records = append(records, s.Record)
		}
	}
	slices.SortFunc(records, byAge)
	return records
}

// log also names the streams whose spans left no trace, since any of those may be the culprit.
func (f *faultReporter) log(device int, suspects []Record, untraced []string, err error) {
	if f.reported == nil {
		f.reported = map[int]bool{}
	}
	f.reported[device] = true
	f.logs.Push(func() {
		names := "none: no span was known to be running"
		if len(suspects) > 0 {
			names = describeAll(suspects)
		}
		args := []any{"error", text.Value(err), "device", device, "suspects", names}
		if len(untraced) > 0 {
			args = append(args, "streams_without_breadcrumbs", listed(len(untraced), func(i int) string { return untraced[i] }))
		}
		slog.Error("cuevent: the device faulted", args...)
	})
}
