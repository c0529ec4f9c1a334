// Package restore lets the reader of a log fill a profile.Recorder with what Handle cannot take, such as the sums of
// kernels, without adding that to the public API.
package restore

import "time"

// A Recorder is a profile.Recorder that is being filled. The type parameters are profile's types of the same names, which this
// package cannot import because profile imports it.
//
// It copies each record, and shares its slices. Records should come roughly in the order of their ends, since it keeps the last that it is given.
// No two may have the same ID, and no two streams the same StreamID, even in different processes.
type Recorder[Record, KernelStats, Losses any] interface {
	// AddSpan counts and keeps a span that has finished or failed.
	AddSpan(*Record)
	// AddKernel keeps a kernel, a copy or a fill. It does not count it, since that is for AddKernelSums.
	AddKernel(*Record)
	// AddKernelSums adds Count, Total and Max to their row.
	AddKernelSums(*KernelStats)
	// AddInFlight keeps a span or a kernel that still had no result when its process was last heard of, at asOf.
	AddInFlight(rec *Record, asOf time.Time)

	// Finish returns the *profile.Recorder. Its present is the end of its latest record, so Recent counts back from there.
	Finish(Summary[Losses]) any
}

// A Summary is what is known of a log once all of it has been read. Its lines are printable, and few enough to show.
type Summary[Losses any] struct {
	Runs   []string // each run's process, build and GPUs, and how it ended
	Losses Losses
	Notes  []string // what else the log lacks
}

// New returns a Recorder that keeps the last limit spans. Package profile sets it, once, as the program starts.
var New func(limit int) any
