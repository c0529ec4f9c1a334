package chrome

import (
	"cmp"
	"log/slog"
	"strconv"
	"time"

	"github.com/cuevent/cuevent/internal/text"
)

// A Span is one piece of work to show, which can also be a kernel. Its text is as the user gave it, and is escaped when it is written.
type Span struct {
	// Kind is "kernel", "copy" or "fill", all of which this package calls kernels, and "" for any other span.
	Kind       string
	ParentName string // of the span that a kernel belongs to, as tables of statistics list it

	ID           uint64
	Parent       uint64   // the ID of the span that it is a child of, or 0
	Links        []uint64 // the IDs of related spans; for a span of a graph's replay, the launch's is first
	Name         string
	OverMaxNames bool // tables of statistics do not list it under Name
	Attrs        []slog.Attr
	From         string // the place in the code that started it, printable, or ""
	// Notable says that it is older than most, and was kept only as slow, failed or related to one that is. The time around it is not known.
	Notable bool

	Process  string // "" unless it is from a log
	Device   int    // negative for the host
	Stream   string
	StreamID uint64
	Branch   int // of a graph; spans of different branches never nest

	Queued, Start                    time.Time     // zero if not known
	Duration, Uncertainty, HostDelay time.Duration // Duration is zero if it is waiting, or failed with no time

	// Traced says that its kernels were all seen. They ran for Busy, and none of them ran for Idle.
	Traced     bool
	Busy, Idle time.Duration
	// NotKnown says why HostDelay cannot be put down to the host, or is "".
	NotKnown string

	Status Status
	State  string // how far the work had got, in words; set if it is in flight, or a fault stopped it
	Err    error  // set if it failed

	// These are for a span in flight: the time since it was queued, and whether End has been called.
	Age   time.Duration
	Ended bool
	// Stalled is how long the stream has not moved, if s waits at its head. A span is then behind work that has no span.
	Stalled time.Duration

	// LayOut sets these. At counts from the trace's origin. At and Length may differ a little from
	// Start and Duration, so that viewers nest the span correctly.
	At, Length time.Duration
	Overlap    time.Duration // how much of a kernel's start its bar leaves out, since the one before was still running
	queuedAt   time.Duration // where the arrow from its queueing to its bar starts, if it has one

	parent      *Span  // nil if the trace does not have it
	hasChildren bool   // in the trace, besides kernels
	track       *track // nil until it has been put on one
}

// A Status decides how a span is drawn. The page's script uses the same words.
type Status string

// Finished and running spans are bars, as are failed ones that have a Duration. The others are instants.
const (
	Finished Status = "finished"
	Running  Status = "running"
	Waiting  Status = "waiting" // in flight, and not known to have begun
	Failed   Status = "failed"
)

// IsKernel reports whether s is a kernel, a copy or a fill.
func (s *Span) IsKernel() bool { return s.Kind != "" }

// HasLength reports whether s is a bar, and not an instant.
func (s *Span) HasLength() bool {
	return s.Status == Finished || s.Status == Running || s.Status == Failed && s.Duration > 0
}

// InFlight reports whether s has no result yet.
func (s *Span) InFlight() bool { return s.Status == Running || s.Status == Waiting }

// Waited returns the time from when s was queued to when it began. That is known only for
// a GPU span that has begun, and not for one in a graph that another library launched.
func (s *Span) Waited() (d time.Duration, known bool) {
	if !s.HasLength() || s.Device < 0 || s.Queued.IsZero() {
		return 0, false
	}
	return max(s.Start.Sub(s.Queued), 0), true
}

// hasQueueFlow reports whether a flow leads to s from where it was queued. Kernels are too many for that.
func (s *Span) hasQueueFlow() bool {
	_, known := s.Waited()
	return known && !s.IsKernel()
}

// Title returns the printable name of s, and in brackets its state unless it has finished.
func (s *Span) Title() string {
	switch {
	case s.Status == Finished:
		return text.Name(s.Name)
	case s.Status == Failed && s.IsKernel(): // it was among the last before a fault, and need not be the cause
		return text.Name(s.Name) + " (suspect)"
	case s.Status == Failed:
		return text.Name(s.Name) + " (failed)"
	}
	return text.Name(s.Name) + " (" + s.State + ")"
}

// JSONAttrs returns the attributes of s as a JSON object, or nil if there are none. An integer
// that JavaScript would round becomes a string.
func (s *Span) JSONAttrs() map[string]any {
	fields := text.Fields(s.Attrs)
	if len(fields) == 0 {
		return nil
	}
	attrs := make(map[string]any, len(fields))
	for _, f := range fields {
		attrs[f.Key] = f.Value
		if n, ok := f.Value.(int64); ok && (n > 1<<53 || n < -1<<53) {
			attrs[f.Key] = strconv.FormatInt(n, 10)
		}
	}
	return attrs
}

func (s *Span) end() time.Duration { return s.At + s.Length }

// inReplayOf reports whether s is a span of the graph that launch replayed. Its link to the launch
// was then made by the profiler, and not by the user.
func (s *Span) inReplayOf(launch *Span) bool {
	return len(s.Links) > 0 && s.Links[0] == launch.ID && s.Device >= 0 &&
		compareStreams(s, launch) == 0 && s.Queued.Equal(launch.Queued)
}

// drawnInside reports whether viewers nest s in outer, at any depth.
func (s *Span) drawnInside(outer *Span) bool {
	return s.track == outer.track && outer.At < s.At && s.At < outer.end() && s.end() <= outer.end()
}

// inFamily reports whether s is known to be a parent or a child.
func (s *Span) inFamily() bool { return s.Parent != 0 || s.hasChildren }

// compareStreams goes by name only for streams that have no ID, since a stream can be renamed.
func compareStreams(a, b *Span) int {
	if a.Process != b.Process {
		return cmp.Compare(a.Process, b.Process)
	}
	if a.StreamID == 0 && b.StreamID == 0 {
		return cmp.Or(cmp.Compare(a.Device, b.Device), cmp.Compare(a.Stream, b.Stream))
	}
	return cmp.Or(cmp.Compare(a.Device, b.Device), cmp.Compare(a.StreamID, b.StreamID))
}
