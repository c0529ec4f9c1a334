package web

import (
	"errors"
	"strconv"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/restore"
	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/internal/chrome"
)

// spanColumns has an element in each slice for each span or kernel. The page carries every one in its
// trace.json as well, and as columns this second copy compresses to a small part of that.
type spanColumns struct {
	// ID goes on with the spans that the others name and that are not kept. It is text, since JavaScript would round a large number.
	ID     []string `json:"id"`
	Parent []int    `json:"parent"` // an index into ID, or -1
	Links  [][]int  `json:"links"`  // indexes into ID

	Row         []int           `json:"row"` // an index into the timeline's Rows
	Branch      []int           `json:"branch"`
	Older       []bool          `json:"older"`
	StartStep   []time.Duration `json:"startStep"` // from the start of the span before, which compresses better
	Length      []time.Duration `json:"length"`
	Waited      []time.Duration `json:"waited"` // -1 if it is not known
	HostDelay   []time.Duration `json:"hostDelay"`
	Uncertainty []time.Duration `json:"uncertainty"`
	Busy        []time.Duration `json:"busy"` // -1 unless it was traced
	Idle        []time.Duration `json:"idle"`
	Unfinished  []*unfinished   `json:"unfinished"` // null for a span that has finished

	// These are indexes into Texts.
	Kind       []int `json:"kind"`
	Name       []int `json:"name"`
	Series     []int `json:"series"` // the name that the tables count it under
	ParentName []int `json:"parentName"`
	NotKnown   []int `json:"notKnown"`
	From       []int `json:"from"`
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
	Faulted bool          `json:"faulted,omitempty"`
	Age     time.Duration `json:"age,omitempty"`
	Ended   bool          `json:"ended,omitempty"`
	Stalled time.Duration `json:"stalled,omitempty"`
}

func columnsOf(s *snapshot, recent *recentPart, rowOf map[*chrome.Span]int) *spanColumns {
	type series struct {
		name, parentName string
		device           int
		kernel           bool
	}
	inTables := make(map[series]bool, len(s.Stats)+len(s.Kernels))
	for _, stats := range s.Stats {
		inTables[series{name: stats.Name, device: stats.Device}] = true
	}
	for _, stats := range s.Kernels {
		inTables[series{name: stats.Name, parentName: stats.Span, device: stats.Device, kernel: true}] = true
	}
	c := &spanColumns{textIndex: map[string]int{}, firstAttrs: map[chrome.AttrsKey]int{}}
	for _, span := range s.Trace().Spans {
		// The recorder has a limit on names of its own. A span in flight may be the first of its name, and so may a suspect.
		counted := !span.InFlight() && (!span.IsKernel() || span.Status == chrome.Finished)
		countedAs := span.Name
		if span.OverMaxNames || counted && !inTables[series{span.Name, span.ParentName, max(span.Device, -1), span.IsKernel()}] {
			countedAs = profile.OtherName
		}
		c.add(span, rowOf[span], countedAs, recent)
	}
	c.addRelatives(s.Trace().Spans, s.FromLog)
	return c
}

// addRelatives fills in ID, Parent and Links. The IDs from a log are as its lines have them, so those of two processes can be alike.
func (c *spanColumns) addRelatives(spans []*chrome.Span, fromLog bool) {
	indexes := make(map[uint64]int, len(spans))
	addID := func(id uint64) {
		indexes[id] = len(c.ID)
		if fromLog {
			id %= restore.IDsPerRun
		}
		c.ID = append(c.ID, strconv.FormatUint(id, 10))
	}
	indexOf := func(id uint64) int {
		if _, found := indexes[id]; !found {
			addID(id)
		}
		return indexes[id]
	}
	for _, span := range spans {
		addID(span.ID)
	}
	c.Parent, c.Links = make([]int, len(spans)), make([][]int, len(spans))
	for i, span := range spans {
		c.Parent[i] = -1
		if span.Parent != 0 {
			c.Parent[i] = indexOf(span.Parent)
		}
		for _, id := range span.Links {
			c.Links[i] = append(c.Links[i], indexOf(id))
		}
	}
}

func (c *spanColumns) add(span *chrome.Span, row int, countedAs string, recent *recentPart) {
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
	step := span.At - span.Overlap - recent.origin - time.Duration(c.lastStart)
	c.lastStart += float64(step)

	c.Row = append(c.Row, row)
	c.Branch = append(c.Branch, span.Branch)
	c.Older = append(c.Older, recent.isOlder(span))
	c.StartStep = append(c.StartStep, step)
	c.Length = append(c.Length, length)
	c.Waited = append(c.Waited, waited)
	c.HostDelay = append(c.HostDelay, hostDelay)
	c.Uncertainty = append(c.Uncertainty, uncertainty)
	c.Busy = append(c.Busy, busy)
	c.Idle = append(c.Idle, span.Idle)
	c.Unfinished = append(c.Unfinished, unfinishedOf(span))
	c.Kind = c.appendText(c.Kind, span.Kind)
	c.Name = c.appendText(c.Name, text.Name(span.Name))
	c.Series = c.appendText(c.Series, text.Name(countedAs))
	c.ParentName = c.appendText(c.ParentName, text.Printable(span.ParentName))
	c.NotKnown = c.appendText(c.NotKnown, span.NotKnown)
	c.From = c.appendText(c.From, span.From)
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
		Status: span.Status, Title: span.Title(), State: span.State,
		Age: span.Age, Ended: span.Ended, Stalled: span.Stalled,
	}
	if span.Status == chrome.Failed {
		// A kernel fails only by a fault, whatever the driver's error for that.
		u.Error, u.Faulted = text.Value(span.Err), span.IsKernel() || errors.Is(span.Err, driver.ErrDeviceFault)
	}
	return u
}
