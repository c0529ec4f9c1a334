package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile/internal/chrome"
	"github.com/cuevent/cuevent/profile/internal/export"
)

// mostHostRows is how many names of a process's host spans get a row each. Any others share one more.
const mostHostRows = 16

// A timeline is the JSON that the page's script draws. Its types are repeated in page/timeline.js.
// Times are in nanoseconds, and count from Origin. All text is printable.
type timeline struct {
	Origin      string         `json:"origin"`
	FromLog     bool           `json:"fromLog"`
	Losses      []string       `json:"losses,omitempty"`
	SpansFrom   *time.Duration `json:"spansFrom"` // see recentPart.wholeFrom
	KernelsFrom *time.Duration `json:"kernelsFrom"`
	Devices     []device       `json:"devices,omitempty"` // for each process, its GPUs and then its host
	Rows        []row          `json:"rows,omitempty"`
	Spans       *spanColumns   `json:"spans"`

	snapshot *snapshot
	recent   *recentPart
	rowOf    map[*chrome.Span]int
}

// A device is a GPU or the host, as one process saw it.
type device struct {
	Name    string `json:"name"`
	Process string `json:"process"`
	Ordinal int    `json:"ordinal"` // -1 for the host
	Usage   *usage `json:"usage,omitempty"`
}

// A row is a stream, or the host spans of a name.
type row struct {
	Name   string `json:"name"`
	Device int    `json:"device"` // an index into Devices
}

// A usage is the profile.Usage of a whole GPU, with only its longest gap.
type usage struct {
	Busy      time.Duration `json:"busy"`
	Window    time.Duration `json:"window"`
	HostDelay time.Duration `json:"hostDelay"`
	Unknown   time.Duration `json:"unknown"`  // the part of Busy that is neither known work nor put down to the host
	NotKnown  string        `json:"notKnown"` // says why
	Kernels   bool          `json:"kernels,omitempty"`
	Gap       *gap          `json:"gap,omitempty"`
	Partial   bool          `json:"partial,omitempty"`
}

type gap struct {
	Start  time.Duration `json:"start"`
	Length time.Duration `json:"length"`
}

func writeTimeline(w io.Writer, s *snapshot) error {
	trace, recent := s.Trace(), recentPartOf(s)
	t := timeline{
		Origin: trace.Origin.Add(recent.origin).UTC().Format(time.RFC3339Nano), FromLog: s.FromLog, Losses: trace.Omitted,
		SpansFrom: recent.wholeFrom(recent.spans), KernelsFrom: recent.wholeFrom(recent.kernels),
		snapshot: s, recent: recent, rowOf: make(map[*chrome.Span]int, len(trace.Spans)),
	}
	for _, streams := range t.processes() {
		hosts := 0
		for hosts < len(streams) && streams[hosts].Device < 0 {
			hosts++
		}
		t.addGPURows(streams[hosts:])
		t.addHostRows(streams[:hosts])
	}
	t.Spans = columnsOf(s, recent, t.rowOf)
	return json.NewEncoder(w).Encode(&t)
}

// processes returns the streams of each process. Those with only older spans come last, since their rows are empty at first.
func (t *timeline) processes() [][]*chrome.Stream {
	var recent, older [][]*chrome.Stream
	for _, streams := range runsOf(t.snapshot.Trace().Streams, func(s *chrome.Stream) string { return s.Process }) {
		if slices.ContainsFunc(streams, t.hasRecent) {
			recent = append(recent, streams)
		} else {
			older = append(older, streams)
		}
	}
	return append(recent, older...)
}

func (t *timeline) hasRecent(stream *chrome.Stream) bool {
	for span := range stream.Spans {
		if !t.recent.isOlder(span) {
			return true
		}
	}
	return false
}

// runsOf splits streams wherever their key changes.
func runsOf[K comparable](streams []*chrome.Stream, key func(*chrome.Stream) K) (runs [][]*chrome.Stream) {
	for i, stream := range streams {
		if i == 0 || key(stream) != key(streams[i-1]) {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], stream)
	}
	return runs
}

// addGPURows adds each GPU of a process, with a row for each of its streams.
func (t *timeline) addGPURows(streams []*chrome.Stream) {
	for _, ofGPU := range runsOf(streams, func(s *chrome.Stream) int { return s.Device }) {
		for _, stream := range ofGPU {
			for span := range stream.Spans {
				t.rowOf[span] = len(t.Rows)
			}
			t.Rows = append(t.Rows, row{stream.Name, len(t.Devices)})
		}
		first := ofGPU[0]
		t.Devices = append(t.Devices, device{fmt.Sprint("GPU ", first.Device), first.Process, first.Device, t.usageOf(ofGPU)})
	}
}

// addHostRows is addGPURows for the host, which has a row for each name.
func (t *timeline) addHostRows(streams []*chrome.Stream) {
	var names []string
	for _, stream := range streams {
		for span := range stream.Spans {
			name := text.Name(span.Name)
			if !slices.Contains(names, name) && len(names) <= mostHostRows {
				names = append(names, name)
			}
			i := slices.Index(names, name)
			if i < 0 {
				i = mostHostRows
			}
			t.rowOf[span] = len(t.Rows) + i
		}
	}
	if len(names) > mostHostRows {
		names[mostHostRows] = "other names"
	}
	for _, name := range names {
		t.Rows = append(t.Rows, row{name, len(t.Devices)})
	}
	if len(names) > 0 {
		t.Devices = append(t.Devices, device{Name: "Host", Process: streams[0].Process, Ordinal: -1})
	}
}

// usageOf takes the streams of one GPU in one process. It returns nil if none of their spans or kernels was measured.
func (t *timeline) usageOf(streams []*chrome.Stream) *usage {
	for _, u := range t.snapshot.Usage() {
		if u.Device != streams[0].Device || u.Stream != "" || text.Printable(u.Process) != streams[0].Process {
			continue
		}
		found := &usage{Busy: u.Busy, Window: u.Window, HostDelay: u.HostDelay, Unknown: u.Hidden, Kernels: u.Kernels, Partial: u.Partial}
		found.NotKnown = whyNotKnown(streams)
		if len(u.Gaps) > 0 {
			found.Gap = &gap{u.Gaps[0].Start.Sub(t.snapshot.Trace().Origin) - t.recent.origin, u.Gaps[0].Duration}
		}
		return found
	}
	return nil
}

// whyNotKnown says why a part of the usage of some streams may not be known. It gives the reason that covers the most time.
func whyNotKnown(streams []*chrome.Stream) (why string) {
	covered := map[string]time.Duration{}
	for _, stream := range streams {
		for span := range stream.Spans {
			if span.NotKnown == "" || span.Notable {
				continue
			}
			if covered[span.NotKnown] += span.HostDelay; covered[span.NotKnown] >= covered[why] {
				why = span.NotKnown
			}
		}
	}
	// Two of the reasons speak of one span.
	ofMany := map[string]string{
		export.NotTraced: "Some spans did not have their kernels traced.",
		export.NotEnded:  "A running span has not been ended. " + export.NotEnded,
	}
	return cmp.Or(ofMany[why], why)
}
