package chrome

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/cuevent/cuevent/internal/text"
)

// These are the numbers in a trace of one program, where GPU n is process n+2. Those of the next program follow on.
const (
	hostProcess = 1
	queueThread = 1 // the host's track on which the flows from queueing start
)

// A lane is a track as the format names it.
type lane struct{ process, thread int }

// An event is an entry of the Trace Event Format. Times are in microseconds.
type event struct {
	Phase    string   `json:"ph"`
	Category string   `json:"cat"`
	Name     string   `json:"name"`
	Process  int      `json:"pid"`
	Thread   int      `json:"tid"`
	Time     float64  `json:"ts"`
	Duration *float64 `json:"dur,omitempty"`
	Scope    string   `json:"s,omitempty"`
	Flow     int      `json:"id,omitempty"`
	Binding  string   `json:"bp,omitempty"`
	Args     any      `json:"args,omitempty"`
}

// spanArgs are what a viewer lists for a span. A nil pointer is left out, and a zero is not.
type spanArgs struct {
	Age         *float64        `json:"age_us,omitempty"`
	Attrs       json.RawMessage `json:"attrs,omitempty"`
	AttrsOf     uint64          `json:"attrs_of,omitempty"`
	Busy        *float64        `json:"busy_us,omitempty"`
	Ended       *bool           `json:"ended,omitempty"`
	Error       *string         `json:"error,omitempty"`
	From        string          `json:"from,omitempty"`
	HostDelay   *float64        `json:"host_delay_us,omitempty"`
	ID          uint64          `json:"id"`
	Idle        *float64        `json:"idle_us,omitempty"`
	Links       []uint64        `json:"links,omitempty"`
	NotKnown    string          `json:"not_known,omitempty"`
	Notable     bool            `json:"notable,omitempty"`
	Overlap     float64         `json:"overlap_us,omitempty"`
	Parent      uint64          `json:"parent,omitempty"`
	ParentName  string          `json:"span,omitempty"`
	Stalled     float64         `json:"stalled_us,omitempty"`
	State       string          `json:"state,omitempty"`
	Uncertainty *float64        `json:"uncertainty_us,omitempty"`
	Waited      *float64        `json:"waited_us,omitempty"`
}

// Write writes t as JSON, in many small writes. It stops writing at the first error.
func (t *Trace) Write(out io.Writer) error {
	arrows := arrowsBetween(inFileOrder(t.Streams))
	w := writer{out: out, encoder: json.NewEncoder(out), flows: arrows.count, attrs: writtenAttrs{first: map[AttrsKey]encodedAttrs{}}}
	otherData, _ := json.Marshal(struct { // which cannot fail for strings
		Origin string   `json:"origin"`
		Runs   []string `json:"runs,omitempty"`
	}{t.Origin.UTC().Format(time.RFC3339Nano), t.Runs})
	w.text(fmt.Sprintf(`{"displayTimeUnit":"ns","baseTimeNanoseconds":%d,"otherData":%s,"traceEvents":[`, t.Origin.UnixNano(), otherData))
	for _, line := range slices.Concat(t.Omitted, arrows.omitted) {
		w.event(event{Phase: "I", Scope: "g", Category: "omitted", Name: line, Process: hostProcess, Thread: queueThread})
	}
	w.streams(t.Streams, arrows.ends)
	w.text("]}\n")
	return w.err
}

// A writer writes the events of one trace.
type writer struct {
	out           io.Writer
	encoder       *json.Encoder // to out
	err           error         // the first
	events, flows int           // how many so far
	attrs         writtenAttrs
	queue         lane // of the program whose spans are being written
}

func (w *writer) text(s string) {
	if w.err == nil {
		_, w.err = io.WriteString(w.out, s)
	}
}

func (w *writer) event(e event) {
	if w.events > 0 {
		w.text(",")
	}
	w.events++
	if w.err == nil {
		w.err = w.encoder.Encode(&e)
	}
}

// label names a "process" or a "thread", and has viewers sort it by its number.
func (w *writer) label(kind string, process, thread int, name string) {
	order := thread
	if kind == "process" {
		order = process
	}
	e := event{Phase: "M", Category: "__metadata", Process: process, Thread: thread}
	e.Name, e.Args = kind+"_name", map[string]any{"name": name}
	w.event(e)
	e.Name, e.Args = kind+"_sort_index", map[string]any{"sort_index": order}
	w.event(e)
}

// streams writes the streams of one program after another.
func (w *writer) streams(streams []*Stream, ends map[*Span][]arrowEnd) {
	w.queue = lane{hostProcess, queueThread}
	if len(streams) == 0 {
		w.label("process", hostProcess, 0, "Host")
	}
	for len(streams) > 0 {
		n := 1
		for n < len(streams) && streams[n].Process == streams[0].Process {
			n++
		}
		last := w.program(streams[:n], ends)
		w.queue, streams = lane{last.process + 1, last.thread + 1}, streams[n:]
	}
}

// program writes the host and each device of one program as a process, and each track as a thread. It returns the last numbers that it has used.
func (w *writer) program(streams []*Stream, ends map[*Span][]arrowEnd) lane {
	process, thread, prefix := w.queue.process, w.queue.thread, ""
	if name := streams[0].Process; name != "" {
		prefix = name + ": "
	}
	w.label("process", process, 0, prefix+"Host")
	for _, stream := range streams {
		if ofDevice := w.queue.process + 1 + stream.Device; stream.Device >= 0 && ofDevice != process {
			if process == w.queue.process { // only a program with a GPU needs this track
				w.label("thread", w.queue.process, w.queue.thread, "queued")
			}
			process = ofDevice
			w.label("process", process, 0, fmt.Sprint(prefix, "GPU ", stream.Device))
		}
		for i, t := range stream.tracks() {
			thread++
			name := stream.Name
			if i >= len(stream.spans.tracks) {
				name += " kernels"
			}
			if t.index > 0 {
				name = fmt.Sprintf("%s (overlap %d)", name, t.index)
			}
			w.label("thread", process, thread, name)
			for _, s := range t.spans {
				w.span(s, process, thread, ends[s])
			}
		}
	}
	return lane{process, thread}
}

// span writes s and the ends of its flows. Viewers bind each end to the event before it.
func (w *writer) span(s *Span, process, thread int, ends []arrowEnd) {
	e, args := eventOf(s, process, thread), argsOf(s)
	e.Args, w.err = args, cmp.Or(w.err, w.attrs.set(args, s))
	if s.hasQueueFlow() {
		queueing := event{
			Phase: "X", Category: e.Category, Name: "queue " + e.Name,
			Process: w.queue.process, Thread: w.queue.thread, Time: micros(s.queuedAt), Duration: new(float64),
		}
		w.flows++
		w.event(queueing)
		w.flowEnd(&queueing, e.Category, "queued", "s", w.flows)
		w.event(e)
		w.flowEnd(&e, e.Category, "queued", "f", w.flows)
	} else {
		w.event(e)
	}
	for _, end := range ends {
		w.flowEnd(&e, end.kind, end.kind, end.phase, end.flow)
	}
}

func (w *writer) flowEnd(at *event, category, name, phase string, flow int) {
	w.event(event{
		Phase: phase, Category: category, Name: name, Flow: flow, Binding: "e",
		Process: at.Process, Thread: at.Thread, Time: at.Time,
	})
}

func eventOf(s *Span, process, thread int) event {
	e := event{Phase: "X", Category: "host", Name: s.Title(), Process: process, Thread: thread, Time: micros(s.At)}
	switch {
	case s.Status == Failed:
		e.Category = "failed"
	case s.IsKernel():
		e.Category = s.Kind
	case s.Device >= 0:
		e.Category = "gpu"
	}
	if !s.HasLength() {
		e.Phase, e.Scope = "I", "t" // Chrome drops the other spelling, "i"
		return e
	}
	// Readers add the duration to the time in floating point. If that rounded
	// up, a span would cross one that it only touches.
	length, end := micros(s.Length), micros(s.end())
	if e.Time+length != end {
		length = end - e.Time
	}
	e.Duration = &length
	return e
}

func argsOf(s *Span) *spanArgs {
	args := &spanArgs{
		ID: s.ID, Parent: s.Parent, Links: s.Links, State: s.State, Notable: s.Notable, Stalled: micros(s.Stalled),
		ParentName: text.Printable(s.ParentName), Overlap: micros(s.Overlap), NotKnown: s.NotKnown,
	}
	if s.State != "" { // it is a hang or a fault that sends a reader to the code, and every span's place would double the file
		args.From = s.From
	}
	if s.Traced {
		args.Busy, args.Idle = pointerTo(micros(s.Busy)), pointerTo(micros(s.Idle))
	}
	if s.Status == Failed {
		args.Error = pointerTo(text.Value(s.Err))
	}
	if s.InFlight() {
		args.Age, args.Ended = pointerTo(micros(s.Age)), &s.Ended
	}
	if s.HasLength() && s.Device >= 0 {
		args.Uncertainty = pointerTo(micros(s.Uncertainty))
		if !s.IsKernel() {
			args.HostDelay = pointerTo(micros(s.HostDelay))
		}
	}
	if waited, known := s.Waited(); known {
		args.Waited = pointerTo(micros(waited))
	}
	return args
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

func pointerTo[T any](v T) *T { return &v }
