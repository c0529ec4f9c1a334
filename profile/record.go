package profile

import (
	"context"
	"log/slog"
	"time"
)

// A Record is one finished span. Its slices are shared between sinks, which may
// keep them but must not change them.
type Record struct {
	Name  string
	Attrs []slog.Attr

	// Device is the ordinal of the GPU, or -1 for a host span.
	Device int
	// Stream is the stream's name, or a description if it has none. Names need
	// not be unique, but no two streams share a StreamID. A host span has "" and 0.
	Stream   string
	StreamID uint64

	// Queued is when the span was started on the host.
	Queued time.Time
	// Start is when the work began, on the host's clock, give or take Uncertainty.
	Start       time.Time
	Uncertainty time.Duration
	// Duration is the device time between the span's own two events, or the
	// host time of a host span.
	Duration time.Duration

	// Stack holds the program counters of the code that started the span, as
	// from [runtime.Callers], if the profiler was made with [Stacks].
	Stack []uintptr

	// Err is why the span has no time. If it is not nil, Start equals Queued and
	// Duration is zero, which must not be counted as a measurement.
	Err error
}

// A Sink receives finished spans.
//
// A profiler calls Handle from one goroutine at a time, with the values of the
// context given to Start but without its cancellation, or with none for a span that
// was dropped without End. A sink that is slow or panics loses records, which are
// counted in [Losses], and delays nothing else.
type Sink interface {
	Handle(context.Context, Record)
}
