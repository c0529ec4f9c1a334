package profile

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"
)

// A Record is one finished span, or from [Profiler.InFlight] one that is not. While package gpukernels traces, it can also be a
// kernel, a copy or a fill: see [Kind]. Its copies share its slices, as those of a
// [slog.Record] do. Anyone may keep them or append to them; to change an element, clone the slice first.
type Record struct {
	Kind Kind
	Name string
	// OverMaxNames says that Name first came after the profiler had reached [MaxNames], or a Recorder its own limit.
	// A sink that keeps a table by name stays within that by counting such a record under [OtherName].
	OverMaxNames bool
	// Notable is set only by [Recorder.Records], on the records that it has beyond the last ones: see there.
	Notable bool
	// Attrs have the values that they had when they were given: see [Span.SetAttrs].
	Attrs []slog.Attr

	// ID is that of no other record in the process. Links has the IDs of related spans: for a span
	// in a graph, first the one of [Profiler.Launch], and then those given to [Span.Link].
	ID    uint64
	Links []uint64
	// Parent is the ID of the span that this one is a child of, or 0: see [NewContext]. A parent's
	// record can come before or after its children's, or not at all.
	Parent uint64
	// ParentName is set only for a kernel, a copy or a fill. It is the name under which statistics count the span that it
	// belongs to, even if that was not sampled and so has no ID. It is "" for work that belongs to none.
	ParentName string

	// Process is "" in the process that made the record. In one that package gpulog has read, it names that process.
	Process string
	// Device is the ordinal of the GPU, or -1 for a host span.
	Device int
	// Stream is the stream's name, or a description if it has none. Names need
	// not be unique, but no two streams share a StreamID. A host span has "" and 0.
	// A borrowed stream gets a new StreamID, and so a new row in a trace, once all its wrappers or
	// those of its borrowed context have been closed, so keep one open.
	Stream   string
	StreamID uint64
	// Branch tells apart the parts of a graph that run side by side, although they are launched on one stream. It numbers the
	// streams that the graph's spans were captured on, from 0. Outside a graph it is 0.
	Branch int

	// Queued is when the span was started on the host, and Ended when End was called, or zero if
	// it has not been. End can stall in the driver, and then Ended is when that was over.
	// A span in a graph has those of its [Profiler.Launch]. If the graph was launched
	// in another way they are zero, or for one that has failed or is in flight equal to Start.
	Queued, Ended time.Time
	// Start is when the work began, on the host's clock, give or take Uncertainty. If the two clocks
	// cannot be matched, as while another process has the GPU, the span is placed between when it was
	// queued and when it was read, with an Uncertainty to match.
	Start       time.Time
	Uncertainty time.Duration
	// Duration is the device time between the span's own two marks, or the
	// host time of a host span. In a graph it is in steps of the device's timer,
	// which are 32 ns on an H100 and may be coarser on older GPUs. [Profiler.InFlight] says what it is for a span in flight.
	Duration time.Duration

	// Traced says that all of the span's kernels, copies and fills were seen, with their times. They include those of the spans
	// within it. Busy is then the time for which they ran, counted once where they overlap, and Idle is the part of Duration in which
	// none of them ran. The two add up to more than Duration if a [Profiler.Call] returned before its kernels had ended.
	// Only sinks get these: [Span.Result] does not wait for them.
	Traced     bool
	Busy, Idle time.Duration

	// Stack holds the program counters of the code that started the span, as
	// from [runtime.Callers], if the profiler was made with [Stacks]. With
	// [Breadcrumbs] alone it has the innermost.
	Stack []uintptr
	// From is the innermost of those as text, such as "main.serve (/src/main.go:42)", in a record that has been read from JSON.
	// Program counters mean nothing to another process, so such a record has no Stack.
	From string

	// Err is why the span has no time. If it is not nil, Start equals Queued and
	// Duration is zero, which is no measurement. After [Span.Fail], Ended is when that was called.
	Err error
	// State is how far the work had got. For a failed span that is [StateUnknown], unless
	// [Breadcrumbs] or the stamps of a graph show it after a fault.
	State State
}

// HostDelay returns the most of Duration for which the stream can have been waiting for the host: the
// part before Ended, allowing for Uncertainty. By then all of the span's work had been queued.
//
// So if it is small, a slow span was slow on the device. If it is large, the host was slow to queue the work or to
// call End, or else a call within the span waited for the GPU. A host span's is all of its Duration.
//
// For a span that is Traced it is at most Idle, which tells those causes apart. A kernel has none.
func (r Record) HostDelay() time.Duration {
	whole := max(r.Duration, 0)
	if r.Traced {
		whole = min(whole, max(r.Idle, 0))
	}
	switch {
	case r.Kind != KindSpan:
		return 0
	case r.Device < 0, r.Ended.IsZero() && r.State == StateRunning:
		return whole
	case r.Ended.IsZero(), r.State == StateRunning && r.Ended.Equal(r.Start): // a replay that was queued as a whole
		return 0
	}
	return min(max(r.Ended.Sub(r.Start.Add(-r.Uncertainty)), 0), whole)
}

// A Kind says what a [Record] is of. These docs say "kernel" for any of the three that are not spans.
//
// A kernel's Name is short, and its Parent is the span that it belongs to, or 0. Queued and Ended are when it was launched, or
// zero if that is not known. It has these attributes:
//
//	name         a kernel's whole name, if Name is not that
//	grid, block  a kernel's, as in "128x1x1"
//	bytes        of a copy or a fill
//	direction    of a copy, as in "host to device"
type Kind int

// The kinds.
const (
	KindSpan Kind = iota
	KindKernel
	KindCopy
	KindFill
)

// String returns "span", "kernel", "copy" or "fill".
func (k Kind) String() string {
	switch k {
	case KindSpan:
		return "span"
	case KindKernel:
		return "kernel"
	case KindCopy:
		return "copy"
	case KindFill:
		return "fill"
	}
	return "unknown"
}

// State is how far a span's work has got.
type State int

// The states.
const (
	StateFinished State = iota
	StateQueued         // it has not begun
	StateRunning        // it has begun, and not ended
	StateUnknown
)

// String returns "finished", "queued", "running" or "unknown".
func (s State) String() string {
	switch s {
	case StateFinished:
		return "finished"
	case StateQueued:
		return "queued"
	case StateRunning:
		return "running"
	}
	return "unknown"
}

var lastRecordID atomic.Uint64

// A Sink receives finished spans, and while package gpukernels traces, kernels too.
//
// A profiler calls Handle from one goroutine at a time, with the values of the
// context given to Start but without its cancellation, or with none for a span that
// was dropped without End. A span in a graph has those given to [Profiler.Launch], or none. A sink that is slow or panics loses records, which are
// counted in [Losses], and delays nothing else.
type Sink interface {
	Handle(context.Context, Record)
}

// An Observer is a sink that also reports on its profilers themselves: their [Profiler.Losses], say,
// or what they have [Profiler.InFlight]. Behind a sink that does not pass Observe on, it can find them with [SourceOf].
type Observer interface {
	Sink
	// Observe is called by [New], once p is ready. Unless flushed is nil, each Flush and Close of p
	// then has it called as Handle is, after the records so far. It holds up the sink, so to wait for anything use [Source.OnFlush].
	Observe(p *Profiler) (flushed func())
}
