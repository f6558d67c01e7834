"""Runs a job under the emulator, and returns the blocks that it executed."""

import subprocess
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from process import Failed, Process
from runtimes import Array, Job

import harness
from arm import system
from arm.cycles import LIBRARIES_START, Block, read_blocks
from arm.hollow import hollow_out
from cases import Case

SAMEBIT = harness.ROOT / "build/aarch64/bin/arm_guest"


@dataclass(frozen=True)
class Trace:
    runs: list[list[Block]]
    outputs: list[Array]


class Guests:
    def __init__(self, scratch: Path) -> None:
        system.prepare()
        self.scratch = scratch
        self.peers: dict[tuple[str, str, bool], Process] = {}
        hollow_out(SAMEBIT, scratch / SAMEBIT.name)

    def close(self) -> None:
        for process in self.peers.values():
            process.close()

    def trace(self, case: Case, job: Job, core: str, runs: int, hollow: bool) -> Trace:
        """Raises Failed."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            folder = Path(name)
            if job.runtime == "samebit":
                self.run_samebit(case, job, system.emulator(core), hollow, name, str(runs))
                kinds = [expected.dtype for expected in case.expected.values()]
                outputs = [np.fromfile(folder / f"output_{i}", kind) for i, kind in enumerate(kinds)]
            else:
                self.run_peer(job, core, hollow, name, runs)
                with np.load(folder / "outputs.npz") as file:
                    outputs = list(file.values())
            # The Python interpreter's own instructions do not count against a peer.
            lowest = 0 if job.runtime == "samebit" else LIBRARIES_START
            counted = (read_blocks(folder / str(run)) for run in range(runs))
            return Trace([[block for block in run if block.address >= lowest] for run in counted], outputs)

    def samebit_layers(self, case: Case, job: Job, costs: dict[int, float]) -> list[tuple[int, str, str]]:
        """The cycles, the kernel and the layer of each step, given those of each block by its address."""
        file = self.scratch / "costs.txt"
        file.write_text("".join(f"{address} {cost}\n" for address, cost in costs.items()))
        listing = self.run_samebit(case, job, system.emulator("A76", f",costs={file}"), True, "", "layers")
        steps = (line.split("\t", 2) for line in listing.splitlines())
        return [(int(cycles), kernel, layer) for cycles, kernel, layer in steps]

    def run_samebit(self, case: Case, job: Job, emulator: list[str], hollow: bool, *arguments: str) -> str:
        tensor = case.scratch / "input.raw"
        case.model.tensor.tofile(tensor)
        program = self.scratch / SAMEBIT.name if hollow else SAMEBIT
        command = [*emulator, str(program), job.file("model.sbit"), str(tensor), *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise Failed(done.stderr.strip()[:200])
        return done.stdout

    def run_peer(self, job: Job, core: str, hollow: bool, folder: str, runs: int) -> None:
        key = job.runtime, core, hollow
        if key not in self.peers:
            paths = system.ROOT / ("hollow" if hollow else "real"), Path(__file__).parent.parent
            settings = {
                "PYTHONHOME": str(system.PYTHON.parent.parent),
                "PYTHONPATH": ":".join(map(str, paths)),
            }
            command = [*system.emulator(core), str(system.PYTHON), "-S", "-m", "arm.guest"]
            self.peers[key] = Process(command, self.scratch, settings)
        try:
            self.peers[key].ask(asdict(job), folder, runs)
        except Failed:
            self.peers.pop(key).close()
            raise
