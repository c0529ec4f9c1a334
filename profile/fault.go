package profile

import (
	"log/slog"
	"slices"
	"sync"

	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/worker"
)

// A faultReporter logs where the device was when it faulted.
type faultReporter struct {
	mu       sync.Mutex   // held while a context's spans are failed; guards reported
	reported map[int]bool // by device
	// logs has at most a job for each context. A fault can be met by the poller, which runs no user's code.
	logs worker.Queue[worker.Func]
}

// failContext follows a fault in c. It fails c's spans, and the host's, which may be timing its
// work. It never stalls.
func (p *Profiler) failContext(c *core.ContextState, err error) {
	p.faults.mu.Lock()
	defer p.faults.mu.Unlock()
	spans, graphs := p.openSpans()
	spans = slices.DeleteFunc(spans, func(sp *spanState) bool { return sp.onDevice && sp.context != c })
	graphs = slices.DeleteFunc(graphs, func(g *graph) bool { return g.context != c })

	var running []sighting
	for _, g := range graphs {
		g.stamps.Salvage()
		running = append(running, g.running()...)
	}
	states := make([]State, len(spans))
	for i, sp := range spans {
		if states[i] = sp.stateAfterFault(); states[i] == StateRunning {
			running = append(running, sighting{Record: sp.asStarted(), position: sp.device.Position()})
		}
	}
	if len(running) > 0 || p.breadcrumbs && !p.faults.reported[c.Device] {
		p.faults.log(c.Device, suspects(running), err) // first, so that whoever sees a result can flush it
	}
	for _, g := range graphs {
		g.failAfterFault(err)
	}
	for i, sp := range spans {
		sp.failAt(states[i], err)
	}
}

func (sp *spanState) stateAfterFault() State {
	if !sp.onDevice || !sp.p.breadcrumbs || sp.decided.Load() || !sp.life.Enter() {
		return StateUnknown
	}
	defer sp.exit()
	if !sp.begun.Load() || sp.captured != nil {
		return StateQueued
	}
	return State(sp.device.Breadcrumb())
}

// suspects returns the running span that began last on each stream, since the others are around it.
// A stream that was in a replay gives one for each busy branch of that.
func suspects(running []sighting) []Record {
	type lane struct {
		stream, branch uint64
		graph          *graph
	}
	innermost, inReplay := map[lane]sighting{}, map[uint64]bool{}
	for _, s := range running {
		l := lane{s.StreamID, s.branch, s.graph}
		if other, found := innermost[l]; !found || s.position > other.position {
			innermost[l] = s
		}
		// Only a launch of ours says which stream a replay is on.
		inReplay[s.StreamID] = inReplay[s.StreamID] || s.graph != nil && len(s.Links) > 0
	}
	var records []Record
	for l, s := range innermost {
		if l.graph != nil || !inReplay[l.stream] {
			records = append(records, s.Record)
		}
	}
	slices.SortFunc(records, byAge)
	return records
}

func (f *faultReporter) log(device int, suspects []Record, err error) {
	if f.reported == nil {
		f.reported = map[int]bool{}
	}
	f.reported[device] = true
	f.logs.Push(func() {
		names := "none: no span was known to be running"
		if len(suspects) > 0 {
			names = describeAll(suspects)
		}
		slog.Error("cuevent: the device faulted", "error", err.Error(), "device", device, "suspects", names)
	})
}
