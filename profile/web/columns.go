package web

import (
	"time"

	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/internal/chrome"
)

// spanColumns has an element in each slice for each span or kernel. The page carries every one in its
// trace.json as well, and as columns this second copy compresses to a small part of that.
type spanColumns struct {
	ID          []uint64        `json:"id"`
	Parent      []uint64        `json:"parent"`    // 0 for none
	Row         []int           `json:"row"`       // an index into the timeline's Rows
	StartStep   []time.Duration `json:"startStep"` // from the start of the span before, which compresses better
	Length      []time.Duration `json:"length"`
	Waited      []time.Duration `json:"waited"` // -1 if it is not known
	HostDelay   []time.Duration `json:"hostDelay"`
	Uncertainty []time.Duration `json:"uncertainty"`
	Busy        []time.Duration `json:"busy"` // -1 unless it was traced
	Idle        []time.Duration `json:"idle"`
	Links       [][]uint64      `json:"links"`
	Unfinished  []*unfinished   `json:"unfinished"` // null for a span that has finished

	// These are indexes into Texts.
	Kind       []int `json:"kind"`
	Name       []int `json:"name"`
	Series     []int `json:"series"` // the name that the tables count it under
	ParentName []int `json:"parentName"`
	NotKnown   []int `json:"notKnown"`
	// Attrs is null for one that has none, and a number for one that shares those of the span with that index.
	// Kernels share theirs, and a kernel's whole name can take kilobytes.
	Attrs []any `json:"attrs"`

	Texts []string `json:"texts"` // each once, so this is no column

	textIndex  map[string]int
	firstAttrs map[chrome.AttrsKey]int // the index of the first span that has them
	lastStart  float64                 // the sum of StartStep as JavaScript will round it, so that errors do not add up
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

func columnsOf(s *snapshot, rowOf map[*chrome.Span]int) *spanColumns {
	type series struct {
		name, parentName string
		host, kernel     bool
	}
	inTables := make(map[series]bool, len(s.Stats)+len(s.Kernels))
	for _, stats := range s.Stats {
		inTables[series{name: stats.Name, host: stats.Host}] = true
	}
	for _, stats := range s.Kernels {
		inTables[series{name: stats.Name, parentName: stats.Span, kernel: true}] = true
	}
	c := &spanColumns{textIndex: map[string]int{}, firstAttrs: map[chrome.AttrsKey]int{}}
	for _, span := range s.Trace().Spans {
		// The recorder has a limit on names of its own. A span in flight may be the first of its name, and so may a suspect.
		counted := !span.InFlight() && (!span.IsKernel() || span.Status == chrome.Finished)
		countedAs := span.Name
		if span.OverMaxNames || counted && !inTables[series{span.Name, span.ParentName, span.Device < 0, span.IsKernel()}] {
			countedAs = profile.OtherName
		}
		c.add(span, rowOf[span], countedAs)
	}
	return c
}

func (c *spanColumns) add(span *chrome.Span, row int, countedAs string) {
	var length, hostDelay, uncertainty time.Duration
	if span.HasLength() {
		length = span.Overlap + span.Length // the page has no need to cut a kernel's bar
	}
	if span.HasLength() && (span.Device >= 0 || span.Traced) {
		hostDelay, uncertainty = span.HostDelay, span.Uncertainty
	}
	waited, known := span.Waited()
	if !known {
		waited = -1
	}
	busy := max(span.Busy, 0)
	if !span.Traced {
		busy = -1
	}
	step := span.At - span.Overlap - time.Duration(c.lastStart)
	c.lastStart += float64(step)

	c.ID = append(c.ID, span.ID)
	c.Parent = append(c.Parent, span.Parent)
	c.Row = append(c.Row, row)
	c.StartStep = append(c.StartStep, step)
	c.Length = append(c.Length, length)
	c.Waited = append(c.Waited, waited)
	c.HostDelay = append(c.HostDelay, hostDelay)
	c.Uncertainty = append(c.Uncertainty, uncertainty)
	c.Busy = append(c.Busy, busy)
	c.Idle = append(c.Idle, span.Idle)
	c.Links = append(c.Links, span.Links)
	c.Unfinished = append(c.Unfinished, unfinishedOf(span))
	c.Kind = c.appendText(c.Kind, span.Kind)
	c.Name = c.appendText(c.Name, text.Name(span.Name))
	c.Series = c.appendText(c.Series, text.Name(countedAs))
	c.ParentName = c.appendText(c.ParentName, text.Printable(span.ParentName))
	c.NotKnown = c.appendText(c.NotKnown, span.NotKnown)
	c.addAttrs(span)
}

// appendText appends to column the index of s in Texts, to which it adds s if that is new.
func (c *spanColumns) appendText(column []int, s string) []int {
	i, seen := c.textIndex[s]
	if !seen {
		i = len(c.Texts)
		c.textIndex[s], c.Texts = i, append(c.Texts, s)
	}
	return append(column, i)
}

func (c *spanColumns) addAttrs(span *chrome.Span) {
	if key, ok := span.AttrsKey(); ok {
		if first, seen := c.firstAttrs[key]; seen {
			c.Attrs = append(c.Attrs, first)
			return
		}
		c.firstAttrs[key] = len(c.Attrs)
	}
	c.Attrs = append(c.Attrs, span.JSONAttrs())
}

func unfinishedOf(span *chrome.Span) *unfinished {
	if span.Status == chrome.Finished {
		return nil
	}
	u := &unfinished{
		Status: span.Status, Title: span.Title(), State: span.State, From: span.From,
		Age: span.Age, Ended: span.Ended, Stalled: span.Stalled,
	}
	if span.Status == chrome.Failed {
		u.Error = text.Value(span.Err)
	}
	return u
}
