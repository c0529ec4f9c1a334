// Package gpuotel sends a profiler's spans to OpenTelemetry. It is a module of
// its own, so that only programs that import it depend on OpenTelemetry.
//
// Give the sink from [NewSink] to a profiler, and pass the request's context to
// [profile.Profiler.Start]. Each GPU span becomes a child of the span in that
// context, with the times at which it ran on the device. It may well end after
// its parent. Where the context has no span, it starts a trace of its own.
//
// At exit, flush the profiler before shutting down the providers.
//
// # Spans
//
// A span has the attributes given to Start, with the names of groups joined by
// dots. A GPU span also has:
//
//	cuevent.device          the GPU's ordinal
//	cuevent.stream          the stream's name
//	cuevent.waited_ns       the time from being queued to starting
//	cuevent.uncertainty_ns  how far off its place on the host's clock may be
//
// A failed span has error status, no length and neither of the last two. If a fault
// is known to have found it running or queued, cuevent.state says which.
//
// # Metrics
//
//	cuevent.gpu.duration    histogram of GPU spans, in seconds
//	cuevent.host.duration   histogram of host spans, in seconds
//	cuevent.span.failures   count of failed spans, which are in no histogram
//
// Their attributes are cuevent.span.name and, for a GPU span, cuevent.device, so
// the profiler's limit on names also limits the number of series. They count a
// span whether or not its trace is sampled. The buckets go from 1µs to 10s in
// steps of 1, 2 and 5, unless a view replaces them.
package gpuotel
