"""The benchmark's side of a worker process."""

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from runtimes import Job

import harness

TIMEOUT_SECONDS = 600


class Failed(Exception):
    """A runtime gave no correct result."""


class Process:
    """It is stopped between requests, so that its spinning threads never take another runtime's time."""

    def __init__(self, command: Sequence[str], folder: Path, settings: Mapping[str, str]) -> None:
        self.log = tempfile.TemporaryFile("w+", errors="replace")
        # NumPy's own thread pool would only get in the way.
        environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1", **settings}
        self.child = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            cwd=folder,  # Converters leave files there.
            env=environment,
            text=True,
        )

    def send(self, *request: object) -> None:
        assert self.child.stdin
        self.child.send_signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):  # `receive` says why it ended.
            os.write(self.child.stdin.fileno(), f"{json.dumps(request)}\n".encode())

    def receive(self) -> Any:
        assert self.child.stdout
        if not select.select([self.child.stdout], [], [], TIMEOUT_SECONDS)[0]:
            raise Failed(f"no answer in {TIMEOUT_SECONDS} s")
        if line := self.child.stdout.readline():
            self.child.send_signal(signal.SIGSTOP)
            return json.loads(line)
        if (status := self.child.wait()) < 0:
            raise Failed(f"crashed with {signal.Signals(-status).name}")
        self.log.seek(0)
        lines = [line for line in self.log.read().splitlines() if line.strip()]
        causes = [line for line in lines if "Error: " in line] or lines or [f"exit status {status}"]
        raise Failed(causes[-1].strip()[:200])

    def ask(self, *request: object) -> Any:
        self.send(*request)
        return self.receive()

    def close(self) -> None:
        self.child.kill()
        self.child.communicate()
        self.log.close()


def start_worker(job: Job) -> Process:
    command = [sys.executable, str(Path(__file__).with_name("worker.py")), json.dumps(asdict(job))]
    hider = str(harness.COMMAND.with_name("hide_avx512.so"))
    settings = {"ONEDNN_MAX_CPU_ISA": "AVX2", "SAMEBIT_HIDE_AVX512": hider} if job.isa == "avx2" else {}
    return Process(command, Path(job.folder), settings)
