// Package gpupprof writes spans as a profile for "go tool pprof", and for
// anything else that reads the pprof format.
//
// Give [Write] the records of a [profile.Recorder]. Each span name is a
// function in the profile:
//
//	go tool pprof -top gpu.pprof
//
// To see which Go code queued the work, make the profiler with [profile.Stacks]
// and write with [ByStack]. The profile needs no binary beside it.
//
// # Sample types
//
// Choose one with pprof's -sample_index flag.
//
//	gpu     device time of GPU spans; the default
//	host    time of host spans; the default if there are no others
//	spans   number of spans that were measured
//	failed  number of spans that ended in an error; they are in no other type
//
// Samples of GPU spans have the labels "device" and "stream", for -tagfocus and
// -tagroot. Attributes are left out.
//
// # Reading the totals
//
// Every span counts in full, as in the Recorder's table. Where spans nest or
// streams run side by side, the total is more than the time that passed. Nothing
// is scaled up to make up for sampling.
package gpupprof
