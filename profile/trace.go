package profile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/stack"
	"github.com/cuevent/cuevent/internal/text"
)

// WriteTrace writes the records that are kept as Chrome trace JSON, which
// Perfetto and speedscope open.
//
// The host and each GPU are a process, and each stream is a named track. Spans
// that overlap without nesting go on extra tracks, as do host spans that overlap one
// of their own name. A flow leads from the moment when a GPU span was queued to where
// it ran, and another from the earlier to the later of two spans that [Span.Link]
// joined. A failed span is an instant whose name ends in " (failed)", and each kind of
// loss is an instant at time zero. Of the spans in flight, one that is " (running)" lasts
// until now, and one that is " (queued)" is an instant.
//
// Times count from otherData.origin, just before the earliest record. A span is
// moved later, within its Uncertainty, where that keeps it from overlapping the
// one before, and the spans of a replay are moved into that of their launch.
// Spans that start together on a track are set a nanosecond apart, and keep their ends.
// Records with no Start are left out and counted.
func (r *Recorder) WriteTrace(w io.Writer) error {
	return text.Write(w, "profile: write trace", r.writeTrace)
}

func (r *Recorder) writeTrace(w io.Writer) error {
	pending := r.inFlight() // first, so that a span that finishes meanwhile is not missed
	records, evicted := r.recordsAndEvicted()
	records = append(records, without(pending, records)...)
	kept := len(records)
	records = slices.DeleteFunc(records, func(rec Record) bool { return rec.Start.IsZero() })

	t := tracer{origin: traceOrigin(records), now: time.Now(), w: w, encoder: json.NewEncoder(w)}
	fmt.Fprintf(w, `{"displayTimeUnit":"ns","otherData":{"origin":%q},"traceEvents":[`,
		t.origin.UTC().Format(time.RFC3339Nano))
	for _, line := range r.omissions(
		omission{"older records, now only in the statistics", evicted},
		omission{"records with no start time", uint64(kept - len(records))},
	) {
		t.add(traceEvent{Phase: "I", Scope: "g", Category: "omitted", Name: line, Process: hostProcess, Thread: queueThread})
	}
	t.addTracks(layOut(records, t.origin))
	_, err := io.WriteString(w, "]}\n")
	return err
}

// without removes from pending the spans that are in finished.
func without(pending, finished []Record) []Record {
	ids := map[uint64]bool{}
	for i := range pending {
		ids[pending[i].ID] = true
	}
	for i := range finished {
		delete(ids, finished[i].ID)
	}
	return slices.DeleteFunc(pending, func(rec Record) bool { return !ids[rec.ID] })
}

// traceOrigin is a microsecond before the earliest time in records, because
// viewers take a timestamp of zero to be missing.
func traceOrigin(records []Record) time.Time {
	var earliest time.Time
	for i := range records {
		for _, t := range []time.Time{records[i].Start, records[i].Queued} {
			if !t.IsZero() && (earliest.IsZero() || t.Before(earliest)) {
				earliest = t
			}
		}
	}
	if earliest.IsZero() {
		return time.Unix(0, 0)
	}
	return earliest.Add(-time.Microsecond)
}

// A traceEvent is an entry of the Trace Event Format. Times are in microseconds.
// The page in package web reads these too.
type traceEvent struct {
	Phase    string         `json:"ph"`
	Category string         `json:"cat"`
	Name     string         `json:"name"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Time     float64        `json:"ts"`
	Duration *float64       `json:"dur,omitempty"`
	Scope    string         `json:"s,omitempty"`
	Flow     int            `json:"id,omitempty"`
	Binding  string         `json:"bp,omitempty"`
	Args     map[string]any `json:"args,omitempty"`
}

const (
	hostProcess = 1 // GPU n is process n+2
	queueThread = 1 // the host's track on which flows start
)

// A tracer writes the events of one trace. It ignores errors: w keeps its first,
// and every value is a string, a bool or a finite number.
type tracer struct {
	origin, now   time.Time
	w             io.Writer
	encoder       *json.Encoder // to w
	events, flows int
}

func (t *tracer) add(e traceEvent) {
	if t.events++; t.events > 1 {
		_, _ = io.WriteString(t.w, ",")
	}
	_ = t.encoder.Encode(e)
}

// label names a "process" or a "thread", and has viewers sort it by its number.
func (t *tracer) label(kind string, process, thread int, name string) {
	order := thread
	if kind == "process" {
		order = process
	}
	e := traceEvent{Phase: "M", Category: "__metadata", Process: process, Thread: thread}
	e.Name, e.Args = kind+"_name", map[string]any{"name": name}
	t.add(e)
	e.Name, e.Args = kind+"_sort_index", map[string]any{"sort_index": order}
	t.add(e)
}

func (t *tracer) addTracks(tracks []*track) {
	process := hostProcess
	links := t.linkEnds(tracks)
	t.label("process", process, 0, "Host")
	for i, tr := range tracks {
		if tr.device >= 0 && tr.device+2 != process {
			if process == hostProcess {
				t.label("thread", hostProcess, queueThread, "queued")
			}
			process = tr.device + 2
			t.label("process", process, 0, "GPU "+strconv.Itoa(tr.device))
		}
		thread := queueThread + 1 + i
		t.label("thread", process, thread, tr.name)
		for _, b := range tr.bars {
			t.addBar(b, process, thread)
			for _, end := range links[b.Record] {
				t.add(traceEvent{
					Phase: end.phase, Category: "link", Name: "link", Flow: end.flow, Binding: "e",
					Process: process, Thread: thread, Time: traceTime(b.at),
				})
			}
		}
	}
}

// A linkEnd is where the flow of a link starts ("s") or finishes ("f").
type linkEnd struct {
	phase string
	flow  int
}

// linkEnds numbers a flow for each link between two bars, so at most maxLinks for each bar,
// and returns their ends. A replay needs none to the launch that it is drawn in.
func (t *tracer) linkEnds(tracks []*track) map[*Record][]linkEnd {
	type written struct {
		*bar
		order int
	}
	var bars []written
	byID := map[uint64]written{}
	for _, tr := range tracks {
		for i := range tr.bars {
			w := written{&tr.bars[i], len(bars)}
			bars, byID[w.ID] = append(bars, w), w
		}
	}
	ends := map[*Record][]linkEnd{}
	for _, b := range bars {
		for _, id := range b.Links {
			other, ok := byID[id]
			if !ok || other == b || inReplay(b.Record, other.Record) {
				continue
			}
			// Perfetto reads by time and then in the file's order, and drops a flow whose finish comes first.
			from, to := b, other
			if cmp.Or(cmp.Compare(from.at, to.at), cmp.Compare(from.order, to.order)) > 0 {
				from, to = to, from
			}
			t.flows++
			ends[from.Record] = append(ends[from.Record], linkEnd{"s", t.flows})
			ends[to.Record] = append(ends[to.Record], linkEnd{"f", t.flows})
		}
	}
	return ends
}

func (t *tracer) addBar(b bar, process, thread int) {
	e := traceEvent{
		Phase: "X", Category: "host", Name: text.Name(b.Name),
		Process: process, Thread: thread, Time: traceTime(b.at), Args: map[string]any{"id": b.ID},
	}
	if len(b.Links) > 0 {
		e.Args["links"] = b.Links
	}
	if fields := text.Fields(b.Attrs); len(fields) > 0 {
		e.Args["attrs"] = traceAttrs(fields)
	}
	if b.State != StateFinished || errors.Is(b.Err, driver.ErrDeviceFault) {
		e.Args["state"] = b.State.String()
	}
	switch {
	case b.Err != nil:
		e.Category, e.Args["error"] = "failed", text.Value(b.Err)
		e.Name += " (failed)"
	case b.State != StateFinished:
		e.Args["age_us"] = traceTime(max(t.now.Sub(b.Queued), 0))
		e.Args["ended"] = !b.Ended.IsZero()
		e.Name += " (" + b.State.String() + ")"
	}
	if where := stack.Trace(b.Stack).Where(); where != "" && e.Args["state"] != nil {
		e.Args["from"] = text.Printable(where)
	}
	if b.Err == nil && b.Device >= 0 {
		e.Category = "gpu"
	}
	if !b.hasLength() {
		e.Phase, e.Scope = "I", "t" // Chrome drops the other spelling, "i"
		t.add(e)
		return
	}

	// Readers add the duration to the time in floating point. If that rounded
	// up, a span would cross one that it only touches.
	length, end := traceTime(b.length), traceTime(b.end())
	if e.Time+length != end {
		length = end - e.Time
	}
	e.Duration = &length
	if b.Device >= 0 {
		e.Args["uncertainty_us"], e.Args["host_delay_us"] = traceTime(b.Uncertainty), traceTime(b.hostDelay)
	}
	if !b.hasQueueFlow() {
		t.add(e)
		return
	}

	// Each end of a flow binds to the event before it.
	e.Args["waited_us"] = traceTime(max(b.Start.Sub(b.Queued), 0))
	t.flows++
	from := traceEvent{
		Phase: "X", Category: e.Category, Name: "queue " + e.Name,
		Process: hostProcess, Thread: queueThread, Time: traceTime(b.queuedAt), Duration: new(float64),
	}
	t.add(from)
	t.add(flowAt(from, "s", t.flows))
	t.add(e)
	t.add(flowAt(e, "f", t.flows))
}

func flowAt(e traceEvent, phase string, id int) traceEvent {
	return traceEvent{
		Phase: phase, Category: e.Category, Name: "queued", Flow: id, Binding: "e",
		Process: e.Process, Thread: e.Thread, Time: e.Time,
	}
}

func traceAttrs(fields []text.Field) map[string]any {
	attrs := make(map[string]any, len(fields))
	for _, f := range fields {
		attrs[f.Key] = f.Value
		// JavaScript would round these.
		if n, ok := f.Value.(int64); ok && (n > 1<<53 || n < -1<<53) {
			attrs[f.Key] = strconv.FormatInt(n, 10)
		}
	}
	return attrs
}

func traceTime(d time.Duration) float64 {
	return float64(d) / float64(time.Microsecond)
}
