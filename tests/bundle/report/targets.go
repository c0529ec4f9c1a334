package main

import "math"

// A target limits a result, or its ratio to another.
type target struct {
	what          string
	ours, against string // benchmarks
	unit          string
	most          float64
}

const (
	perOp  = "ns/op"
	allocs = "allocs/op"
	times  = "times"
	p50    = "p50-ns"
	p95    = "p95-ns"
	cpu    = "cpu-%"
)

// shown is the limit of a row that is only for information.
var shown = math.NaN()

// pairedTargets limit the median ratio of two loops that took turns in one process.
var pairedTargets = []struct {
	what, ours string
	most       float64
}{
	{"Query, against C", "AgainstC/Query", 1.5},
	{"Record without timing, against C", "AgainstC/RecordNoTiming", 1.6},
	{"Record with timing, against C", "AgainstC/RecordTiming", 1.2},
	{"Elapsed, against C", "AgainstC/Elapsed", 2.3},
	{"Start + End, against two timing records from C", "SpansAgainstC/Span", 1.5},
	{"Next, against one", "SpansAgainstC/Next", 1.5},
	{"Query on a driver that does nothing, against a bare crossing into C", "AgainstCrossing/Query", 1.8},
	{"the same for Record", "AgainstCrossing/RecordNoTiming", 1.8},
	{"the same for Elapsed", "AgainstCrossing/Elapsed", 1.8},
}

// againstPython are to be ahead of both libraries.
var againstPython = []struct{ what, ours, unit string }{
	{"Query, as a multiple of C", "AgainstC/Query", times},
	{"Record without timing, the same", "AgainstC/RecordNoTiming", times},
	{"Record with timing, the same", "AgainstC/RecordTiming", times},
	{"Elapsed, the same", "AgainstC/Elapsed", times},
	{"Acquire + Close", "Acquire", perOp},
	{"NewFence + Close", "Fence", perOp},
}

var targets = []target{
	{"Acquire + Close, against C's create + destroy", "Acquire", "Acquire/c", perOp, 0.35},
	{"the same on 16 goroutines, against 16 threads", "Acquire16", "Acquire16/c", perOp, 0.05},
	{"NewFence + Close, against C's create + record + destroy", "Fence", "Fence/c", perOp, 1.5},
	{"the same on 8 goroutines and one stream, against one goroutine", "Fence8", "Fence", perOp, shown},
	{"Query of a fence seen reached, against C's query", "FenceSeen", "Query/c", perOp, 0.1},
	{"allocations: Query", "Query", "", allocs, 0},
	{"allocations: Record without timing", "RecordNoTiming", "", allocs, 0},
	{"allocations: Record with timing", "RecordTiming", "", allocs, 0},
	{"allocations: Elapsed", "Elapsed", "", allocs, 0},
	{"allocations: Acquire + Close", "Acquire", "", allocs, 1},
	{"allocations: the same on 16 goroutines", "Acquire16", "", allocs, 1},
	{"allocations: NewFence + Close", "Fence", "", allocs, 3},
	{"allocations: Query of a fence", "FenceSeen", "", allocs, 0},

	{"launch, Record, Wait, against C's spinning wait", "RoundTrip", "RoundTrip/c", perOp, 1.3},
	{"launch, Stream.Wait with a deadline, against the same", "RoundTripStream", "RoundTrip/c", perOp, 1.5},
	{"the same with a new context.WithTimeout for each wait", "RoundTripStreamNewDeadline", "RoundTrip/c", perOp, 1.5},
	{"2 ms wait: median lateness, against blocking sync", "Wait2ms", "Wait2ms/c-block", p50, 0.5},
	{"2 ms wait: p99 lateness, against blocking sync", "Wait2ms", "Wait2ms/c-block", "p99-ns", 1},
	{"2 ms wait: CPU, against blocking sync", "Wait2ms", "Wait2ms/c-block", cpu, shown},
	{"2 ms wait: median lateness, against spinning", "Wait2ms", "Wait2ms/c-spin", p50, shown},
	{"2 ms wait at GOMAXPROCS=1: median, against blocking sync", "Wait2msOneProc", "Wait2ms/c-block", p50, shown},
	{"2 ms wait at GOMAXPROCS=1: p99, against blocking sync", "Wait2msOneProc", "Wait2ms/c-block", "p99-ns", shown},
	{"1 s wait for an event: CPU", "Wait1s", "", cpu, 3},
	{"1 s wait for an event: worst lateness", "Wait1s", "", "max-ns", 10e6},
	{"10,000 waiters: threads beyond GOMAXPROCS", "Crowd", "", "extra-threads", 8},
	{"10,000 waiters: CPU in the last second", "Crowd", "", cpu, 10},
	{"10,000 waiters: until all are awake", "Crowd", "", "awake-ns", 30e6},
	{"cancelling a wait: p99", "Cancel", "", "p99-ns", 1e6},
	{"100,000 simulated waiters, against 10,000: time", "Waiters100k", "Waiters10k", perOp, 12},
	{"100,000 simulated waiters, against 10,000: memory", "Waiters100k", "Waiters10k", "live-B", 12},

	{"past a deadline at worst, behind a full stream", "DeadlineFull", "", "max-ns", 5e6},
	{"the same behind a full default stream", "DeadlineDefault", "", "max-ns", 5e6},
	{"the same behind cuMemFree", "DeadlineFree", "", "max-ns", 5e6},
	{"the same behind cuMemFreeHost", "DeadlineFreeHost", "", "max-ns", 5e6},
	{"the same behind a module load", "DeadlineModule", "", "max-ns", 5e6},
	{"the same behind cuBLAS with a new shape", "DeadlineCublas", "", "max-ns", 5e6},
	{"the same behind cuMemFree at GOMAXPROCS=1", "DeadlineOneProc", "", "max-ns", 5e6},
	{"the same for 12,000 waits on a full stream", "DeadlineCrowd", "", "max-ns", 5e6},
	{"the same, against as many that wait only for their context", "DeadlineCrowd", "DeadlineCrowdBare", "max-ns", shown},
	{"threads that those 12,000 add", "DeadlineCrowd", "", "new-threads", shown},

	{"Start + End, against C's two timing records", "Span", "Span/c", perOp, 1.5},
	{"allocations: Start + End", "Span", "", allocs, 4},
	{"allocations: the same with a nil profiler", "SpanNil", "", allocs, 0},
	{"100 µs kernels in spans, against C making the same records", "KernelsInSpans", "KernelsInSpans/c", perOp, 1.01},
	{"100 µs kernels in spans, against no spans", "KernelsInSpans", "KernelsBare", perOp, shown},
	{"Measure of a 10 µs kernel launched 1 ms late, against do_bench launching on time", "Measure", "Measure/triton", perOp, 1},
	{"the same, against do_bench launching 1 ms late", "Measure", "Measure/triton-late", perOp, shown},
	{"Measure: p95 minus p5", "Measure", "", "spread-ns", 300},
	{"Measure: an empty window", "Measure", "", "empty-ns", shown},
	{"a span's place on the host clock: worst error", "Clock", "", "error-ns", 15e3},
	{"a span's place on the host clock: largest stated uncertainty", "Clock", "", "stated-ns", shown},
	{"spans outside their stated uncertainty", "Clock", "", "outside", 0},
	{"peak memory after 10 million spans, against 1 million", "Spans10M", "Spans1M", "peak-B", 1.1},
	{"live events after 10 million dropped fences beside 200 pending, against 100,000", "Dropped10M", "Dropped100k", "events", 1.1},

	{"what 3 spans add to a request that copies 4 KiB, against C", "Request/4KiB", "Request/4KiB/c", "three-added-ns", 1.3},
	{"the same for 10 joined by Next", "Request/4KiB", "Request/4KiB/c", "ten-added-ns", 1.3},
	{"the request as a graph with 10 spans, as a multiple of none", "Request/4KiB", "", "graph-times", 1.08},
	{"what 3 spans add to a request that copies 1 MiB, against C", "Request/1024KiB", "Request/1024KiB/c", "three-added-ns", 1.3},
	{"the same for 10 joined by Next", "Request/1024KiB", "Request/1024KiB/c", "ten-added-ns", 1.3},
	{"the request as a graph with 10 spans, as a multiple of none", "Request/1024KiB", "", "graph-times", 1.08},
	{"a 20 ms kernel in a span on each of 8 streams", "Streams/on8", "", perOp, shown},
	{"the same on 9", "Streams/on9", "", perOp, shown},
	{"the same on 32", "Streams/on32", "", perOp, shown},

	{"Next, against Start + End", "Next", "Span", perOp, shown},
	{"Start + End with InGraphs, against no option", "SpanInGraphs", "Span", perOp, shown},
	{"the same with OnStall", "SpanOnStall", "Span", perOp, shown},
	{"the same with Breadcrumbs", "SpanBreadcrumbs", "Span", perOp, shown},
	{"100 µs kernels in spans with Breadcrumbs, against without", "KernelsWithBreadcrumbs", "KernelsInSpans", perOp, shown},
	{"spans with no record in 10,000 replays of 20 empty kernels", "Replays/0us", "", "missing", 0},
	{"the same with 10 µs kernels", "Replays/10us", "", "missing", 0},
	{"a boundary in a graph, between empty kernels", "Boundary/0us", "", perOp, 1300},
	{"the same between 10 µs kernels", "Boundary/10us", "", perOp, 1300},
	{"the same between 100 µs kernels", "Boundary/100us", "", perOp, 1300},
	{"the same between 10 µs kernels, with the ring elsewhere in memory", "BoundaryElsewhere/10us", "", perOp, 1300},
	{"launching a graph with 20 spans on an idle stream, as a multiple of none", "GraphLaunch/by1", "", times, 1.2},
	{"the same, 5 in a row", "GraphLaunch/by5", "", times, 1.2},
	{"the same, 20 in a row", "GraphLaunch/by20", "", times, 1.2},
	{"the same for another library's graph, on an idle stream", "GraphLaunch/by1", "", "their-times", 1.2},
	{"the same, 20 in a row", "GraphLaunch/by20", "", "their-times", 1.2},
	{"a 10 µs kernel in a graph, against CUPTI; the limit is 1.2 µs over 10.8", "GraphKernel", "GraphKernel/cupti", perOp, 1.11},
	{"its place on the host clock: worst error", "GraphClock", "", "error-ns", shown},
	{"its place on the host clock: largest stated uncertainty", "GraphClock", "", "stated-ns", shown},
	{"spans in a graph outside their stated uncertainty", "GraphClock", "", "outside", 0},
	{"a hang's report, past its limit at worst", "Stall/stream", "", "max-ns", 100e6},
	{"the same in a graph", "Stall/graph", "", "max-ns", 100e6},
	{"the same behind cuMemFree", "Stall/behind-free", "", "max-ns", 100e6},

	{"Compare of a 10 µs kernel with itself, between events: intervals without 1", "CompareSame/spin10us/events", "", "wrong-%", 10},
	{"Compare of a 10 µs kernel with itself, with AsGraph: intervals without 1", "CompareSame/spin10us/graph", "", "wrong-%", 10},
	{"Compare of a cold copy with itself, between events: intervals without 1", "CompareSame/copy16MiBCold/events", "", "wrong-%", 10},
	{"Compare of a cold copy with itself, with AsGraph: intervals without 1", "CompareSame/copy16MiBCold/graph", "", "wrong-%", 10},
	{"Compare of a 10 µs kernel with 2% more, between events: not told apart", "CompareApart/spin10us/events", "", "wrong-%", 0},
	{"Compare of a 10 µs kernel with 2% more, with AsGraph: not told apart", "CompareApart/spin10us/graph", "", "wrong-%", 0},
	{"Compare of arithmetic with 2% more, between events: not told apart", "CompareApart/mix/events", "", "wrong-%", 0},
	{"Compare of arithmetic with 2% more, with AsGraph: not told apart", "CompareApart/mix/graph", "", "wrong-%", 0},
	{"Compare of a cold copy with 2% more, between events: not told apart", "CompareApart/copy64MiBCold/events", "", "wrong-%", 0},
	{"Compare of a cold copy with 2% more, with AsGraph: not told apart", "CompareApart/copy64MiBCold/graph", "", "wrong-%", 0},
	{"a GEMM at the power cap for 3 s: not reported as slowed", "PowerCap/long", "", "unslowed", 0},
	{"the same with the default options, straight afterwards", "PowerCap/hot", "", "unslowed", shown},
	{"the same from an idle GPU", "PowerCap/default", "", "unslowed", shown},
	{"the same for a small GEMM, which does not reach the cap", "PowerCap/small", "", "unslowed", shown},

	{"ten times the simulated work: a pipeline", "Races/pipeline", "", times, 12},
	{"ten times the simulated work: eight readers", "Races/weights", "", times, 12},
	{"ten times the simulated work: a buffer for each round", "Races/newBuffers", "", times, 12},
	{"ten times the simulated work: a stream for each round", "Races/newStreams", "", times, 12},
	{"ten times the simulated work: a graph", "Races/graph", "", times, 12},

	{"Load, against C's dlopen + cuInit", "Load", "Load/c", perOp, 1.1},

	{"a static file, against the default build: start to exit", "Start/static", "Start/default", perOp, 1.05},
	{"the same: Load", "Load/static", "Load/default", perOp, 1.05},
	{"the same: Query", "Query/static", "Query/default", perOp, 1.05},
	{"the same: Record without timing", "RecordNoTiming/static", "RecordNoTiming/default", perOp, 1.05},
	{"the same: Record with timing", "RecordTiming/static", "RecordTiming/default", perOp, 1.05},
	{"the same: Elapsed", "Elapsed/static", "Elapsed/default", perOp, 1.05},
	{"the same: Acquire + Close", "Acquire/static", "Acquire/default", perOp, 1.05},
	{"the same: NewFence + Close", "Fence/static", "Fence/default", perOp, 1.05},
	{"the same: launch, Record, Wait", "RoundTrip/static", "RoundTrip/default", perOp, 1.05},
	{"the same: Start + End", "Span/static", "Span/default", perOp, 1.05},
}
