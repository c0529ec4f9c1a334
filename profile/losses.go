package profile

import "sync/atomic"

// Losses counts what was left out to keep a profiler within its limits.
type Losses struct {
	Unsampled   uint64 // spans skipped by sampling
	OverLimit   uint64 // spans refused because too many were in flight
	Renamed     uint64 // spans and kernels that statistics count under [OtherName] because there were too many names
	Undelivered uint64 // records that a sink missed because it was too slow or panicked
	// Overrun counts the spans of graphs whose stamps were overwritten before they were read, or
	// could not be told from those of a copy of the graph that ran at the same time.
	Overrun uint64
	// Truncated counts the spans that kept only a part of their name, attributes or links. A name may
	// have 1 KiB, and a span 16 KiB of attributes and 1,024 links. A name that is cut ends in a checksum,
	// which keeps long names apart.
	Truncated uint64
	// Kernels counts the kernels, copies and fills that were traced and gave no time: there was no room for their records, or they
	// had not ended when tracing stopped or the device faulted. Those that a sink missed are in Undelivered.
	Kernels uint64
}

// spansLeftOut counts the losses that took a whole span.
func (l Losses) spansLeftOut() uint64 { return l.Unsampled + l.OverLimit + l.Undelivered + l.Overrun }

// OtherName is the name under which a table of statistics counts the spans whose names came after [MaxNames].
const OtherName = "(other)"

// A loss is an index into lossCounts. There is one for each field of Losses.
type loss int

const (
	unsampled loss = iota
	overLimit
	renamed
	undelivered
	overrun
	truncated
	lostKernels
	lossKinds
)

// A lossCounts has the running counts behind a Losses. Any goroutine may add to them.
type lossCounts [lossKinds]atomic.Uint64

func (t *lossCounts) add(other *lossCounts) {
	for kind := range t {
		t[kind].Add(other[kind].Load())
	}
}

func (t *lossCounts) addLosses(l Losses) {
	for kind, count := range l.fields() {
		t[kind].Add(*count)
	}
}

func (t *lossCounts) read() (l Losses) {
	for kind, count := range l.fields() {
		*count = t[kind].Load()
	}
	return l
}

func (l *Losses) fields() [lossKinds]*uint64 {
	return [...]*uint64{
		unsampled: &l.Unsampled, overLimit: &l.OverLimit, renamed: &l.Renamed, undelivered: &l.Undelivered,
		overrun: &l.Overrun, truncated: &l.Truncated, lostKernels: &l.Kernels,
	}
}
