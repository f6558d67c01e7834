"""Runs one runtime on one model, in a process of its own. Requests and replies are lines of JSON."""

import ctypes
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from runtimes import RUNTIMES, Array, Job, Run

# A call this long hardly notices the cold caches that another process left.
WARM_UP_BELOW_SECONDS = 0.1


def memory_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) * 1024


class Worker:
    run: Run
    tensor: Array
    seconds_per_call: float

    def __init__(self, job: Job) -> None:
        self.job = job
        # OpenVINO has a switch of its own, which works on every CPU.
        if job.isa == "avx2" and job.runtime not in ("samebit", "openvino"):
            if not ctypes.CDLL(os.environ["SAMEBIT_HIDE_AVX512"]).hide_avx512() & 1:
                raise RuntimeError("this CPU cannot hide its AVX-512")
        self.runtime = RUNTIMES[job.runtime]()

    def convert(self) -> None:
        self.runtime.convert(self.job)

    def load(self, outputs_file: str) -> dict[str, float]:
        self.tensor = np.load(self.job.tensor)
        memory_before = memory_bytes("VmRSS")
        start = time.perf_counter()
        self.run = self.runtime.load(self.job)
        self.run(self.tensor)
        first_result = time.perf_counter()
        # Some runtimes take their final memory only in the second call.
        outputs = self.run(self.tensor)
        self.seconds_per_call = time.perf_counter() - first_result
        added = memory_bytes("VmHWM") - memory_before
        np.savez(outputs_file, *outputs)
        return {"first_result_ms": (first_result - start) * 1e3, "memory_bytes": added}

    def time(self, seconds: float) -> list[float]:
        """The milliseconds of each call, of which there is at least one."""
        if self.seconds_per_call < WARM_UP_BELOW_SECONDS:
            self.run(self.tensor)
        marks = [time.perf_counter()]
        while len(marks) < 2 or marks[-1] - marks[0] < seconds:
            self.run(self.tensor)
            marks.append(time.perf_counter())
        return [float(gap) * 1e3 for gap in np.diff(marks)]


def main() -> None:
    # Some runtimes print, so the replies get the real standard output to themselves.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    worker = Worker(Job(**json.loads(sys.argv[1])))
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        reply: Any = getattr(worker, method)(*arguments)
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
