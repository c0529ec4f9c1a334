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
// Start and End each queue an event, and do not wait for the GPU. The times are read in the
// background, or by a later End while the GPU has plenty to do, and go to each [Sink].
// A [Recorder] is a sink that keeps statistics and writes a
// table or a Chrome trace. Package gpupprof writes a pprof profile, package web
// serves a timeline, package gpulog keeps a log that outlasts a crash, and the module gpuotel sends spans to OpenTelemetry.
//
// Everything that a profiler holds is bounded, in items and in bytes, and what it
// leaves out is counted in [Losses]. An [Observer] is a sink that can report those
// too. A span that fails, by itself or through [Span.Fail], has an error and no duration.
//
// Spans on more streams than a context has hardware queues, 8 by default, make those
// streams run one after another. The profiler logs a warning once for each context.
// Set CUDA_DEVICE_MAX_CONNECTIONS, to at most 32, before the driver starts, or use
// fewer streams or [Sample].
//
// # A library's calls
//
// A span on a stream tells little about a library that hides its streams or waits for the GPU. Put
// each call to one in [Profiler.Call]:
//
//	err := p.Call(ctx, "bert", func(context.Context) error { return session.Run() })
//
// While package gpukernels traces, the sinks get a Record of every kernel, copy and fill too, tied
// to its call or span. [Record.Busy] is then the time for which a span's kernels ran, and
// [Recorder.Kernels] sums them by name.
//
// # Why a request was slow
//
// Give each request a span with [Profiler.StartHost], and describe it with [Span.SetAttrs].
// [NewContext] makes it the parent of its own spans, and [Span.Link] ties it to a batch that
// it shares with others. [Recorder.Slowest] finds the longest, which are kept for longer than the rest.
// In a GPU span's record:
//
//   - a long time from Queued to Start was spent behind earlier work;
//   - a long Duration with a small [Record.HostDelay] was spent on the device;
//   - a large HostDelay means that the host was late to queue the work or to call End, or else
//     that a call in the span waited for the GPU. Tracing its kernels tells those apart.
//
// [Stats] has all three by name, [Recorder.Recent] has them for the last minutes, and [Recorder.Usage] says how busy each GPU was.
//
// While the execution tracer of runtime/trace is on, each span is a task from Start to
// End, and a child of the task in its context. Its result is logged to that task under
// the category "gpu": its times or its error, or for a host span only an error. The spans of
// a replay log to the task of its [Profiler.Launch].
//
// # Graphs, hangs and crashes
//
// With [InGraphs], spans that are captured into a graph give a record for each replay.
// [Profiler.InFlight] lists the spans that have no result, and [OnStall] reports those that
// run for too long, and streams that do not move. After a fault, [Breadcrumbs] say which span each stream was in.
// While kernels are traced, the reports also name the one that is stuck, or the last ones before the fault.
//
// # Benchmarking
//
// A span includes any time for which the stream stood idle because the host was
// slow to queue the work. [Measure] holds the stream until all of it is queued,
// and repeats that until the result is steady. [AsGraph] also leaves out the cost of the
// events, which matters for a kernel of a few microseconds, and [Compare] says which of
// two is faster. A [Summary] says if the GPU slowed down meanwhile.
//
// # With no GPU
//
// [Profiler.StartHost] and [Timestamps] use the host's clock alone.
package profile
