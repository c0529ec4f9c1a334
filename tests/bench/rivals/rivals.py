"""The work of the Go benchmarks in PyTorch, CuPy and Triton, printed in their format.

Usage: python3 rivals.py kernels.ptx [pytorch|cupy|triton|cupti ...]

A library that is not installed is left out, with a line on stderr.
"""

import importlib
import statistics
import sys
import time
import timeit
from collections.abc import Callable
from typing import Any


def report(who: str, names: dict[str, Any], statements: dict[str, str]) -> None:
    """Prints the median of three timings of each statement."""
    for benchmark, statement in statements.items():
        timer = timeit.Timer(statement, globals=names)
        n = int(0.1 / (timer.timeit(1000) / 1000))
        seconds = sorted(timer.repeat(3, n))[1]
        print(f"Benchmark{benchmark}/{who} {n} {seconds / n * 1e9:.1f} ns/op", flush=True)


def complete_pair(new_event: Callable[[], Any], stream: Any) -> tuple[Any, Any]:
    start, end = new_event(), new_event()
    start.record(stream)
    end.record(stream)
    end.synchronize()
    return start, end


def pytorch() -> None:
    cuda: Any = importlib.import_module("torch").cuda
    a, b = complete_pair(lambda: cuda.Event(enable_timing=True), cuda.Stream())
    names = {"a": a, "b": b, "untimed": cuda.Event(), "Event": cuda.Event}
    names |= {name: cuda.Stream() for name in ("s1", "s2", "s3")}
    # PyTorch creates an event at its first record, so it has no create + destroy.
    report("pytorch", names, {
        "Query": "b.query()",
        "Elapsed": "a.elapsed_time(b)",
        "RecordNoTiming": "untimed.record(s1)",
        "RecordTiming": "a.record(s2)",
        "Fence": "Event().record(s3)",
    })


def cupy() -> None:
    cuda: Any = importlib.import_module("cupy").cuda
    a, b = complete_pair(cuda.Event, cuda.Stream(non_blocking=True))
    names = {"a": a, "b": b, "untimed": cuda.Event(disable_timing=True), "Event": cuda.Event}
    names |= {name: cuda.Stream(non_blocking=True) for name in ("s1", "s2", "s3")}
    report("cupy", names | {"elapsed": cuda.get_elapsed_time}, {
        "Query": "b.done",
        "Elapsed": "elapsed(a, b)",
        "RecordNoTiming": "untimed.record(s1)",
        "RecordTiming": "a.record(s2)",
        "Acquire": "Event()",
        "Fence": "Event(disable_timing=True).record(s3)",
    })


def triton() -> None:
    do_bench: Any = importlib.import_module("triton.testing").do_bench
    arrays: Any = importlib.import_module("cupy")
    spin = arrays.RawModule(path=sys.argv[1]).get_function("spin")
    ns = arrays.uint64(10_000)

    def prompt() -> None:
        spin((1,), (1,), (ns,))

    def late() -> None:
        time.sleep(0.001)
        prompt()

    for who, launch in (("triton", prompt), ("triton-late", late)):
        print(f"BenchmarkMeasure/{who} 1 {do_bench(launch, return_mode='median') * 1e6:.0f} ns/op", flush=True)


def cupti() -> None:
    """What PyTorch's profiler reads for the 10 us kernels of a graph."""
    profiler: Any = importlib.import_module("torch.profiler")
    arrays: Any = importlib.import_module("cupy")
    importlib.import_module("torch").cuda.init()
    spin = arrays.RawModule(path=sys.argv[1]).get_function("spin")
    with arrays.cuda.Stream(non_blocking=True) as stream, profiler.profile(activities=[profiler.ProfilerActivity.CUDA]) as seen:
        stream.begin_capture()
        for _ in range(20):
            spin((1,), (1,), (arrays.uint64(10_000),))
        graph = stream.end_capture()
        for _ in range(50):
            graph.launch(stream)
        stream.synchronize()
    times = [event.time_range.elapsed_us() for event in seen.events() if event.name == "spin"]
    print(f"BenchmarkGraphKernel/cupti {len(times)} {statistics.median(times) * 1e3:.0f} ns/op", flush=True)


def main() -> None:
    for rival in (pytorch, cupy, triton, cupti):
        if sys.argv[2:] and rival.__name__ not in sys.argv[2:]:
            continue
        try:
            rival()
        except ImportError as error:
            print(f"rivals.py: skipping {rival.__name__}: {error}", file=sys.stderr)


if __name__ == "__main__":
    main()
