"""The other process of the interprocess tests: PyTorch, driven by lines on stdin.

export     records a new event behind half a second of work and prints its handle
stall      the same, behind five seconds of work
wait HEX   makes a stream wait for that event, and prints whether it is pending
sync       waits for that stream and prints "done"
"""

import importlib
import os
import sys
from typing import Any

CYCLES_IN_A_SECOND = 2_000_000_000


def main() -> None:
    cuda: Any = importlib.import_module("torch").cuda
    stream = cuda.Stream()
    cuda.set_stream(stream)
    cuda._sleep(1)
    stream.synchronize()
    events: list[Any] = []
    print("ready", flush=True)
    for line in sys.stdin:
        command, *arguments = line.split()
        if command in ("export", "stall"):
            events.append(cuda.Event(interprocess=True))
            handle = events[-1].ipc_handle()
            cuda._sleep(int(CYCLES_IN_A_SECOND * (0.5 if command == "export" else 5)))
            events[-1].record(stream)
            answer = handle.hex()
        elif command == "wait":
            events.append(cuda.Event.from_ipc_handle(0, bytes.fromhex(arguments[0])))
            stream.wait_event(events[-1])
            answer = "idle" if stream.query() else "pending"
        else:
            stream.synchronize()
            answer = "done"
        print(answer, flush=True)
    os._exit(0)  # without waiting for the device


if __name__ == "__main__":
    main()
