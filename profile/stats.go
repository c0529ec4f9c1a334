package profile

import (
	"cmp"
	"strings"
	"time"
)

// Stats describes the spans of one name: those on any stream of one GPU, or else those on the host.
//
// Totals, means and Max are exact, though Total stops at the largest Duration. The
// percentiles are by nearest rank, from a histogram, and are within 0.8% of the
// true value. If Count is zero, the durations are zero and mean nothing.
type Stats struct {
	Name   string
	Device int    // the ordinal of the GPU, or -1 for the host
	Count  uint64 // spans that were measured
	Failed uint64 // spans that ended in an error; they are in no other field

	Total, Mean   time.Duration
	P50, P95, P99 time.Duration
	Max           time.Duration

	// Host says that these are host spans. They have no time in a queue, and no host delay unless some were traced.
	Host bool

	// Traced counts the spans whose kernels were all seen, and Busy is the sum of their [Record.Busy]. They include a
	// Call whose record was not Traced only because a Flush came before its kernels had ended. That has no host delay.
	Traced uint64
	Busy   time.Duration

	// A span's time in the queue is from its record's Queued to its Start. Queued counts the spans
	// that have one, which those of a graph do only after [Profiler.Launch].
	Queued              uint64
	QueueMean, QueueP99 time.Duration
	// These are of [Record.HostDelay], for the spans that were traced if any were. If P99 is high and HostDelayP99 is not,
	// the host is not the cause.
	HostDelayMean, HostDelayP99 time.Duration
	// WorkHidden says that a large host delay may be no fault of the host's, since the spans show no work that was still to run at
	// their End. A call in them may wait for the GPU, or use another stream or thread. [Profiler.Call] and package gpukernels can tell.
	//
	// It is true if at least 9 in 10 of a name's GPU spans ran wholly before their End, as tiny spans and those that are bound by launches
	// do too. If any were traced, it is true if 9 in 10 of those had no kernel, while some kernels have belonged to no span.
	WorkHidden bool
}

// byTotal orders statistics by total, largest first, and then by name and GPU, with the host last.
func byTotal(a, b Stats) int {
	return cmp.Or(cmp.Compare(b.Total, a.Total), strings.Compare(a.Name, b.Name), cmp.Compare(uint(a.Device), uint(b.Device)))
}

func (s *Stats) key() seriesKey { return seriesKey{s.Name, s.Device} }
