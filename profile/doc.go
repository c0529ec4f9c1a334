// Package profile times GPU work: all the time in production, or as exactly as
// possible in a benchmark.
//
// # Profiling
//
// A [Profiler] turns two lines around some work into a [Record], which says when
// the work ran on the host's clock and for how long:
//
//	rec := profile.NewRecorder(10_000)
//	p := profile.New(profile.To(rec))
//	defer p.Close()
//
//	span := p.Start(ctx, stream, "matmul")
//	// ... queue the work on stream ...
//	span.End()
//
// Start and End only queue an event each. The times are read in the background and
// go to each [Sink]. A [Recorder] is a sink that keeps statistics and writes a
// table or a Chrome trace. Package gpupprof writes a pprof profile, package web
// serves a timeline, and the module gpuotel sends spans to OpenTelemetry.
//
// Everything that a profiler holds is bounded, and what it leaves out is counted in
// [Losses]. A span that fails has an error and no duration.
//
// # Graphs, hangs and crashes
//
// With [InGraphs], spans that are captured into a graph give a record for each replay.
// [Profiler.InFlight] lists the spans that have no result, and [OnStall] reports those that
// run for too long. After a fault, [Breadcrumbs] say which span each stream was in.
//
// # Benchmarking
//
// A span includes any time for which the stream stood idle because the host was
// slow to queue the work. [Measure] holds the stream until all of it is queued,
// and repeats that until the result is steady.
//
// # With no GPU
//
// [Profiler.StartHost] and [Timestamps] use the host's clock alone.
package profile
