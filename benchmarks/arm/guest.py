"""The peers' side of the Arm estimate, in an aarch64 Python. It writes the files that guest.cpp does.

One process serves many jobs, since importing a library takes seconds under the emulator.
"""

import ctypes
import json
import os
import sys
from pathlib import Path

import numpy as np
from runtimes import RUNTIMES, Job

MARK = 0x5B17


def count(job: Job, folder: str, runs: int) -> None:
    syscall = ctypes.CDLL(None).syscall
    run = RUNTIMES[job.runtime]().load(job)
    tensor = np.load(job.tensor)
    for number in range(runs):
        counts = f"{folder}/{number}".encode()
        syscall(MARK, None)
        outputs = run(tensor)
        syscall(MARK, counts)
    np.savez(Path(folder, "outputs.npz"), *outputs)


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        job, folder, runs = json.loads(line)
        count(Job(**job), folder, runs)
        print("null", file=replies, flush=True)


if __name__ == "__main__":
    main()
