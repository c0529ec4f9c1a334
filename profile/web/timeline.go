package web

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/internal/chrome"
)

// mostHostRows is how many names of host spans get a row each. Any others share one more.
const mostHostRows = 16

// A timeline is the JSON that the page's script draws. Its types are repeated in page/trace.js.
// Times are in nanoseconds, and count from Origin. All text is printable.
type timeline struct {
	Origin    string      `json:"origin"`
	Losses    []string    `json:"losses,omitempty"`
	Evicted   uint64      `json:"evicted"`
	Processes []process   `json:"processes,omitempty"` // the GPUs, and then the host
	Rows      []row       `json:"rows,omitempty"`
	Names     []string    `json:"names,omitempty"` // of spans
	Spans     spanColumns `json:"spans"`
}

// A process is a GPU or the host.
type process struct {
	Name  string `json:"name"`
	Host  bool   `json:"host"`
	Usage *usage `json:"usage,omitempty"`
}

// A row is a stream, or the host spans of a name.
type row struct {
	Name    string `json:"name"`
	Process int    `json:"process"` // an index into Processes
}

// A usage is the profile.Usage of a whole GPU, with only its longest gap.
type usage struct {
	Busy      time.Duration `json:"busy"`
	Window    time.Duration `json:"window"`
	HostDelay time.Duration `json:"hostDelay"`
	Gap       *gap          `json:"gap,omitempty"`
	Partial   bool          `json:"partial,omitempty"`
}

type gap struct {
	Start  time.Duration `json:"start"`
	Length time.Duration `json:"length"`
}

// spanColumns has an element in each slice for each span. The page carries every span in its
// trace.json as well, and as columns this second copy compresses to a small part of that.
type spanColumns struct {
	ID          []uint64         `json:"id"`
	Parent      []uint64         `json:"parent"`    // 0 for none
	Row         []int            `json:"row"`       // an index into Rows
	Name        []int            `json:"name"`      // an index into Names
	Series      []int            `json:"series"`    // the same, for the name that the tables count it under
	StartStep   []time.Duration  `json:"startStep"` // from the start of the span before, which compresses better
	Length      []time.Duration  `json:"length"`
	Waited      []time.Duration  `json:"waited"` // -1 if it is not known
	HostDelay   []time.Duration  `json:"hostDelay"`
	Uncertainty []time.Duration  `json:"uncertainty"`
	Links       [][]uint64       `json:"links"`
	Attrs       []map[string]any `json:"attrs"`
	Unfinished  []*unfinished    `json:"unfinished"` // null for a span that has finished

	// lastStart is the sum of StartStep as JavaScript will round it, so that errors do not add up.
	lastStart float64
}

// An unfinished has the extra fields of a span that has failed or is in flight.
type unfinished struct {
	Status  chrome.Status `json:"status"`
	Title   string        `json:"title"`
	State   string        `json:"state,omitempty"`
	Error   string        `json:"error,omitempty"`
	From    string        `json:"from,omitempty"`
	Age     time.Duration `json:"age,omitempty"`
	Ended   bool          `json:"ended,omitempty"`
	Stalled time.Duration `json:"stalled,omitempty"`
}

func writeTimeline(w io.Writer, s *snapshot) error {
	trace := s.Trace()
	t := timeline{Origin: trace.Origin.UTC().Format(time.RFC3339Nano), Losses: trace.Omitted, Evicted: s.Evicted}
	rowOf := make(map[*chrome.Span]int, len(trace.Spans))
	t.addGPURows(s, rowOf)
	t.addHostRows(trace, rowOf)
	t.addSpans(s, rowOf)
	return json.NewEncoder(w).Encode(&t)
}

// addSpans adds each span, and the names that they refer to.
func (t *timeline) addSpans(s *snapshot, rowOf map[*chrome.Span]int) {
	nameIndex := map[string]int{}
	findOrAddName := func(name string) int {
		if _, seen := nameIndex[name]; !seen {
			nameIndex[name] = len(t.Names)
			t.Names = append(t.Names, text.Name(name))
		}
		return nameIndex[name]
	}
	type series struct {
		name string
		host bool
	}
	inTables := make(map[series]bool, len(s.Stats))
	for _, stats := range s.Stats {
		inTables[series{stats.Name, stats.Host}] = true
	}
	for _, span := range s.Trace().Spans {
		// The recorder has a limit on names of its own. A span in flight may be the first of its name.
		countedAs := span.Name
		if span.OverMaxNames || !span.InFlight() && !inTables[series{span.Name, span.Device < 0}] {
			countedAs = profile.OtherName
		}
		t.Spans.add(span, rowOf[span], findOrAddName(span.Name), findOrAddName(countedAs))
	}
}

// addGPURows adds each GPU with a row for each of its streams, and notes the row of each span in rowOf.
func (t *timeline) addGPURows(s *snapshot, rowOf map[*chrome.Span]int) {
	device := -1
	for _, stream := range s.Trace().Streams {
		if stream.Device < 0 {
			continue
		}
		if stream.Device != device {
			device = stream.Device
			t.Processes = append(t.Processes, process{Name: fmt.Sprint("GPU ", device), Usage: usageOf(s, device)})
		}
		for span := range stream.Spans {
			rowOf[span] = len(t.Rows)
		}
		t.Rows = append(t.Rows, row{stream.Name, len(t.Processes) - 1})
	}
}

// addHostRows is addGPURows for the host, which has a row for each name.
func (t *timeline) addHostRows(trace *chrome.Trace, rowOf map[*chrome.Span]int) {
	var names []string
	for _, stream := range trace.Streams {
		if stream.Device >= 0 {
			break
		}
		for span := range stream.Spans {
			name := text.Name(span.Name)
			if !slices.Contains(names, name) && len(names) <= mostHostRows {
				names = append(names, name)
			}
			i := slices.Index(names, name)
			if i < 0 {
				i = mostHostRows
			}
			rowOf[span] = len(t.Rows) + i
		}
	}
	if len(names) > mostHostRows {
		names[mostHostRows] = "other names"
	}
	for _, name := range names {
		t.Rows = append(t.Rows, row{name, len(t.Processes)})
	}
	if len(names) > 0 {
		t.Processes = append(t.Processes, process{Name: "Host", Host: true})
	}
}

// usageOf returns nil if no span of the device was measured.
func usageOf(s *snapshot, device int) *usage {
	for _, u := range s.Usage() {
		if u.Device != device || u.Stream != "" {
			continue
		}
		found := &usage{Busy: u.Busy, Window: u.Window, HostDelay: u.HostDelay, Partial: u.Partial}
		if len(u.Gaps) > 0 {
			found.Gap = &gap{u.Gaps[0].Start.Sub(s.Trace().Origin), u.Gaps[0].Duration}
		}
		return found
	}
	return nil
}

func (c *spanColumns) add(span *chrome.Span, row, name, series int) {
	var length, hostDelay, uncertainty time.Duration
	if span.HasLength() {
		length = span.Length
	}
	if span.HasLength() && span.Device >= 0 {
		hostDelay, uncertainty = span.HostDelay, span.Uncertainty
	}
	waited, known := span.Waited()
	if !known {
		waited = -1
	}
	step := span.At - time.Duration(c.lastStart)
	c.lastStart += float64(step)

	c.ID = append(c.ID, span.ID)
	c.Parent = append(c.Parent, span.Parent)
	c.Row = append(c.Row, row)
	c.Name = append(c.Name, name)
	c.Series = append(c.Series, series)
	c.StartStep = append(c.StartStep, step)
	c.Length = append(c.Length, length)
	c.Waited = append(c.Waited, waited)
	c.HostDelay = append(c.HostDelay, hostDelay)
	c.Uncertainty = append(c.Uncertainty, uncertainty)
	c.Links = append(c.Links, span.Links)
	c.Attrs = append(c.Attrs, span.JSONAttrs())
	c.Unfinished = append(c.Unfinished, unfinishedOf(span))
}

func unfinishedOf(span *chrome.Span) *unfinished {
	if span.Status == chrome.Finished {
		return nil
	}
	u := &unfinished{
		Status: span.Status, Title: span.Title(), State: span.State, From: span.From(),
		Age: span.Age, Ended: span.Ended, Stalled: span.Stalled,
	}
	if span.Status == chrome.Failed {
		u.Error = text.Value(span.Err)
	}
	return u
}
