"""The work of the Go benchmarks in PyTorch, CuPy and Triton, printed in their format.

Usage: python3 rivals.py kernels.ptx [pytorch|cupy|triton|exact|cupti ...]

Each name ends in "/by=" and who did the work, which benchstat can make a column of.

A library that is not installed is left out, with a line on stderr. So are the calls that
take turns with C, unless turns.so, which is built from turns.c, is beside kernels.ptx.
"""

import ctypes
import importlib
import statistics
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

CALLS_IN_A_TURN = 2000
PAIRS = 200


def report(who: str, names: dict[str, Any], statements: dict[str, str]) -> None:
    """Prints the median of three timings of each statement."""
    for benchmark, statement in statements.items():
        timer = timeit.Timer(statement, globals=names)
        n = int(0.1 / (timer.timeit(1000) / 1000))
        seconds = sorted(timer.repeat(3, n))[1]
        print(f"Benchmark{benchmark}/by={who} {n} {seconds / n * 1e9:.1f} ns/op", flush=True)


def in_turns(who: str, benchmark: str, timer: timeit.Timer, function: str, *args: int) -> None:
    """Times a statement in turns with C's loop of the same driver call, and prints the median ratio."""
    library = Path(sys.argv[1]).resolve().with_name("turns.so")
    if not library.exists():
        print(f"rivals.py: skipping {who}'s {benchmark}: there is no {library}", file=sys.stderr)
        return
    repeat, driver = ctypes.CDLL(str(library)).repeat, ctypes.CDLL("libcuda.so.1")
    address = getattr(driver, function + "_v2", None) or getattr(driver, function)
    words = [ctypes.c_size_t(arg) for arg in (*args, 0, 0)[:3]]

    def in_c() -> float:
        start = time.perf_counter()
        if result := repeat(ctypes.c_long(CALLS_IN_A_TURN), address, *words):
            raise RuntimeError(f"{function} gave {result}")
        return time.perf_counter() - start

    theirs: list[float] = []
    c: list[float] = []
    for pair in range(PAIRS):
        if pair % 2:
            c.append(in_c())
        theirs.append(timer.timeit(CALLS_IN_A_TURN))
        if not pair % 2:
            c.append(in_c())
    ns, c_ns = (statistics.median(times) / CALLS_IN_A_TURN * 1e9 for times in (theirs, c))
    ratio = statistics.median(a / b for a, b in zip(theirs, c))
    print(f"BenchmarkAgainstC/{benchmark}/by={who} {PAIRS} {ns:.1f} ns/op {c_ns:.1f} their-ns {ratio:.3f} times", flush=True)


def hot_calls(who: str, names: dict[str, Any], query: str, elapsed: str, raw: Callable[[Any], int]) -> None:
    """Times the four calls on the events and streams in names, whose handles raw returns."""
    a, b, untimed, s1, s2 = (raw(names[name]) for name in ("a", "b", "untimed", "s1", "s2"))
    ms = ctypes.c_float()
    for benchmark, statement, function, args in (
        ("Query", query, "cuEventQuery", [b]),
        ("Elapsed", elapsed, "cuEventElapsedTime", [ctypes.addressof(ms), a, b]),
        ("RecordNoTiming", "untimed.record(s1)", "cuEventRecord", [untimed, s1]),
        ("RecordTiming", "a.record(s2)", "cuEventRecord", [a, s2]),
    ):
        in_turns(who, benchmark, timeit.Timer(statement, globals=names), function, *args)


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
    names["untimed"].record(names["s1"])
    hot_calls("pytorch", names, "b.query()", "a.elapsed_time(b)", lambda it: int(getattr(it, "cuda_event", 0) or it.cuda_stream))
    report("pytorch", names, {"Fence": "Event().record(s3)"})


def cupy() -> None:
    cuda: Any = importlib.import_module("cupy").cuda
    a, b = complete_pair(cuda.Event, cuda.Stream(non_blocking=True))
    names = {"a": a, "b": b, "untimed": cuda.Event(disable_timing=True), "Event": cuda.Event}
    names |= {name: cuda.Stream(non_blocking=True) for name in ("s1", "s2", "s3")}
    hot_calls("cupy", names | {"elapsed": cuda.get_elapsed_time}, "b.done", "elapsed(a, b)", lambda it: int(it.ptr))
    report("cupy", names, {"Acquire": "Event()", "Fence": "Event(disable_timing=True).record(s3)"})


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
        print(f"BenchmarkMeasure/by={who} 1 {do_bench(launch, return_mode='median') * 1e6:.0f} ns/op", flush=True)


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
    print(f"BenchmarkGraphKernel/by=cupti {len(times)} {statistics.median(times) * 1e3:.0f} ns/op", flush=True)


def exact() -> None:
    """The subjects of BenchmarkExact, by CUPTI and by Triton's two benchmarks."""
    torch: Any = importlib.import_module("torch")
    testing: Any = importlib.import_module("triton.testing")
    cache = torch.empty(2 * torch.cuda.get_device_properties(0).L2_cache_size, dtype=torch.uint8, device="cuda")
    to, source = (torch.empty(512 << 20, dtype=torch.uint8, device="cuda") for _ in range(2))
    driver, module = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()

    def call(function: str, *args: Any) -> None:
        if result := getattr(driver, function)(*args):
            raise RuntimeError(f"{function} gave {result}")

    call("cuModuleLoad", ctypes.byref(module), sys.argv[1].encode())

    def stream() -> ctypes.c_void_p:
        return ctypes.c_void_p(torch._C._cuda_getCurrentRawStream(0))  # a slow launch would count against do_bench

    def launcher(kernel: str, blocks: int, threads: int, *params: int) -> Callable[[], None]:
        function, values = ctypes.c_void_p(), [ctypes.c_uint64(param) for param in params]
        call("cuModuleGetFunction", ctypes.byref(function), module, kernel.encode())
        pointers = (ctypes.POINTER(ctypes.c_uint64) * len(values))(*map(ctypes.pointer, values))
        return lambda: call("cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, 0, stream(), pointers, None)

    def by_cupti(launch: Callable[[], None], cold: bool) -> float:
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as seen:
            for _ in range(300):
                if cold:
                    call("cuMemsetD8Async", ctypes.c_uint64(cache.data_ptr()), 0, ctypes.c_size_t(cache.numel()), stream())
                launch()
            torch.cuda.synchronize()
        times: list[float] = [event.time_range.elapsed_us() for event in seen.events() if event.name in ("spin", "copy")]
        return statistics.median(times) / 1e3

    subjects = {f"spin{us}us": launcher("spin", 1, 1, us * 1000) for us in (2, 10, 100)}
    for mib, cache_state in ((4, "Cold"), (16, "Cold"), (256, "Cold"), (4, ""), (16, "")):
        pieces = mib << 16
        subjects[f"copy{mib}MiB{cache_state}"] = launcher("copy", pieces // 256 + 1, 256, to.data_ptr(), source.data_ptr(), pieces)
    ways: dict[str, Callable[[Callable[[], None], bool], float]] = {
        "do_bench": lambda launch, _: testing.do_bench(launch, return_mode="median"),
        "do_bench_cudagraph": lambda launch, _: testing.do_bench_cudagraph(launch, return_mode="median"),
        "cupti": by_cupti,  # last, since it slows launches even after it has stopped
    }
    with torch.cuda.stream(torch.cuda.Stream()):
        for way, ms in ways.items():
            for name, launch in subjects.items():
                print(f"BenchmarkExact/{name}/by={way} 1 {ms(launch, name.endswith('Cold')) * 1e6:.0f} ns/op", flush=True)


def main() -> None:
    for rival in (pytorch, cupy, triton, exact, cupti):
        if sys.argv[2:] and rival.__name__ not in sys.argv[2:]:
            continue
        try:
            rival()
        except ImportError as error:
            print(f"rivals.py: skipping {rival.__name__}: {error}", file=sys.stderr)


if __name__ == "__main__":
    main()
