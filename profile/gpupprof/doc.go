// Package gpupprof writes spans and kernels as a profile for "go tool pprof", and for
// anything else that reads the pprof format.
//
// Give [Write] the records of a [profile.Recorder]. Each name of a span or a kernel is a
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
//	gpu      device time of GPU spans and kernels; the default
//	host     time of host spans; the default if there are no other records
//	spans    number of spans that did not fail
//	failed   number of spans that ended in an error; on the host, their time until then counts too
//	kernels  number of kernels, including those that a fault left without a time; absent if nothing was traced
//
// Samples of GPU spans and kernels have the labels "device" and "stream", for -tagfocus and
// -tagroot. Those from a log have "process" too. Attributes are left out.
//
// # Nested spans
//
// A span is under its [profile.Record.Parent], and under the spans that it lies inside on
// its stream, unless they belong to other work than its parent's. Its flat time is the time
// in which it ran and none of the spans in it or under it did, and its cum time adds theirs.
// So a model of 10 ms with a layer of 9 ms has a flat time of 1 ms, and the total is 10 ms.
//
// Host time and GPU time are separate: a request has the GPU time of its children as
// cum time in one type, and keeps all of its host time in the other.
//
// Each moment of a stream counts once. Of two spans that overlap there without nesting, the
// later has the overlap. Streams and branches of a graph that run side by side add up, as threads do in a CPU
// profile. So do host spans that are not under one another, since their times cannot show that one called the other. A span's cum time is
// therefore more than its Duration if its children ran side by side or outlasted it. What a
// child on another stream takes from its parent is right to within their Uncertainty.
//
// The time of a GPU span that failed, or of any that is not among the records, stays with the span around it.
// Nothing is scaled up to make up for sampling.
//
// A stack has at most 64 spans: the outermost 63, and the innermost. The profile's comments, which
// pprof prints above a report, count the spans that were deeper and those whose parent is missing.
//
// # Kernels
//
// A kernel, a copy or a fill is a leaf under the span that it belongs to, or under a GPU span of that one's that it ran in. So a
// [profile.Profiler.Call] has its kernels as cum time in the default view. If the span is not among the records, a frame at
// the root has its name. Work that belongs to none is under "(no span)".
//
// A kernel's time is taken from the GPU span that it ran in, whose flat time is then the time in which nothing ran there.
// Of two kernels that overlap on a stream, the earlier has the overlap, since the later mostly waits for it. Kernels on
// different streams add up, so a span's cum time can be more than its [profile.Record.Busy].
//
// A span lacks kernels if it was not traced, or if the Recorder has since dropped them for newer ones. In a profile with kernels
// or traced spans, such a GPU span has no flat time: a leaf such as "matmul (kernels unknown)" has it instead. Such a Call has only
// the GPU time of the kernels that are there. A comment counts both. [profile.Recorder.Kernels] has the sums of every kernel.
//
// A kernel's function has its short name. The whole one is the system name, which pprof shows with -symbolize=demangle=none.
//
// # Logs
//
// A log has most kernels only as sums, so the records that package gpulog reads lack them. "cuevent view -o gpu.pprof" writes the
// profile of a whole log, with those sums.
package gpupprof
