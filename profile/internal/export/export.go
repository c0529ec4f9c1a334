// Package export gives package web a snapshot of a profile.Recorder, and package gpukernels a way into a
// profile.Profiler, without adding either to the public API.
package export

import (
	"io"
	"time"

	"github.com/cuevent/cuevent/profile/internal/chrome"
	"github.com/cuevent/cuevent/profile/internal/kerneltrace"
)

// A Snapshot is a recorder at one moment. The type parameters are profile's types of the same
// names, which this package cannot import because profile imports it.
type Snapshot[Record, Stats, KernelStats, Usage any] struct {
	Time    time.Time // its present
	FromLog bool      // it was read from a log, whose end Time is
	Runs    []string  // a printable line for each run of that log, with its process, build and GPUs, and how it ended

	Records []Record // the last spans and kernels, in order of arrival; Trace has the notable ones too
	Stats   []Stats
	Recent  []Stats       // of the five minutes before Time
	Kernels []KernelStats // largest total first

	Evicted        uint64 // counts the spans that are only in Stats
	EvictedKernels uint64 // counts the kernels that are only in Kernels

	// HostDelays counts the spans that the host delay in some of Stats is of.
	HostDelays func(Stats) uint64

	// These take time, and not every output needs them. Usage and Trace do their work once.
	KernelsBySpan func() [][]KernelStats // Kernels for each name of spans, largest total first, and then for no span
	Usage         func() []Usage
	Trace         func() *chrome.Trace // with the spans in flight last, the most urgent of them first
	WriteTable    func(io.Writer) error
}

// TakeSnapshot takes a *profile.Recorder and returns a *Snapshot. Package profile sets it, once, as the program starts.
var TakeSnapshot func(recorder any) any

// NewTracer takes a *profile.Profiler, and gives it a tracer that the caller must start. Package profile sets it too.
var NewTracer func(profiler any, c kerneltrace.Config) (*kerneltrace.Tracer, error)
