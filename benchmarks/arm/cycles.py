"""From the blocks of instructions that a run executed to cycles, by llvm-mca's models of the cores."""

import bisect
import re
import subprocess
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from arm import hollow

# LLVM has no model of the Cortex-A76 itself. Neoverse N1 is the same core design, for servers.
CORES = {"A55": "cortex-a55", "A76": "neoverse-n1"}
# The share of a run's instructions that llvm-mca sees. The rest are given the same cycles per instruction.
HOTTEST = 0.995
ITERATIONS = 10
FEATURES = "-mattr=+v8.2a,+fullfp16,+dotprod,+lse,+rcpc"
# A program with fixed addresses lies below this one, and every shared library above it.
LIBRARIES_START = 1 << 24
NOP = 0xD503201F
# Masks and values for B and BL, B.cond, CBZ and TBZ, and BR, BLR and RET.
BRANCHES = (
    (0x7C000000, 0x14000000),
    (0xFF000000, 0x54000000),
    (0x7C000000, 0x34000000),
    (0xFE000000, 0xD6000000),
)

Code = tuple[int, ...]


@dataclass(frozen=True)
class Block:
    address: int
    count: int
    code: Code

    @property
    def instructions(self) -> int:
        return self.count * len(self.code)


def read_blocks(path: Path) -> list[Block]:
    """The hottest come first."""
    lines = ([int(field, 16) for field in line.split()] for line in path.read_text().splitlines())
    blocks = (Block(address, count, tuple(map(hollow.restored, code))) for address, count, *code in lines)
    return sorted(blocks, key=lambda block: -block.instructions)


def count_instructions(blocks: Iterable[Block]) -> int:
    return sum(block.instructions for block in blocks)


def disassemble(codes: Sequence[Code]) -> list[list[str]]:
    """llvm-mca cannot follow a branch, so each becomes a nop."""
    words = [
        NOP if any(word & mask == value for mask, value in BRANCHES) else word
        for code in codes
        for word in code
    ]
    source = "\n".join(" ".join(map(hex, word.to_bytes(4, "little"))) for word in words)
    command = ["llvm-mc-19", "--disassemble", "-triple=aarch64", FEATURES]
    listing = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    lines = [line for line in listing.splitlines() if not line.strip().startswith(".")]
    if len(lines) != len(words):
        raise ValueError(f"llvm-mc understood {len(lines)} of {len(words)} instructions")
    remaining = iter(lines)
    return [[next(remaining) for _ in code] for code in codes]


def simulate(listings: Sequence[Sequence[str]], cpu: str, iterations: int) -> list[int]:
    source = "".join("\n".join(["# LLVM-MCA-BEGIN", *lines, "# LLVM-MCA-END\n"]) for lines in listings)
    command = ["llvm-mca-19", "-mtriple=aarch64", f"-mcpu={cpu}", FEATURES, f"-iterations={iterations}"]
    command += ["-all-views=0", "-summary-view", "-skip-unsupported-instructions=any"]
    report = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    return [int(total) for total in re.findall(r"Total Cycles:\s+(\d+)", report)]


class Costs:
    """The cycles of one turn of each block on each core, as if it were a loop of its own."""

    def __init__(self) -> None:
        self.known: dict[str, dict[Code, float]] = {core: {} for core in CORES}

    def learn(self, codes: Iterable[Code]) -> None:
        new = list({code for code in codes if any(code not in known for known in self.known.values())})
        listings = disassemble(new) if new else []
        for core, cpu in CORES.items() if new else ():
            # The difference leaves out the filling of the pipeline.
            short, long = (simulate(listings, cpu, turns * ITERATIONS) for turns in (1, 3))
            for code, few, many in zip(new, short, long, strict=True):
                self.known[core][code] = (many - few) / (2 * ITERATIONS)

    def of(self, blocks: Sequence[Block]) -> dict[str, list[float]]:
        """For each core, the cycles of one turn of each block."""
        left = HOTTEST * count_instructions(blocks)
        hot = [block for block in blocks if (left := left - block.instructions) + block.instructions > 0]
        self.learn(block.code for block in hot)
        costs = {}
        for core, known in self.known.items():
            rate = sum(known[block.code] * block.count for block in hot) / count_instructions(hot)
            cold = blocks[len(hot) :]
            costs[core] = [known[block.code] for block in hot] + [rate * len(block.code) for block in cold]
        return costs


def by_function(program: Path, blocks: Sequence[Block], costs: Sequence[float]) -> Counter[str]:
    command = ["aarch64-linux-gnu-nm", "--defined-only", "--numeric-sort", "--demangle", str(program)]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    symbols = re.findall(r"^(\w+) [tTwWi] ([^$].*)$", listing, re.MULTILINE)
    symbols.append((f"{LIBRARIES_START:x}", "the system's libraries"))
    starts = [int(address, 16) for address, _ in symbols]
    totals: Counter[str] = Counter()
    for block, cost in zip(blocks, costs, strict=True):
        name = symbols[bisect.bisect(starts, block.address) - 1][1]
        name = re.sub(r"samebit::(\w+::)?|\(anonymous namespace\)::|^void ", "", name).partition("(")[0]
        totals[name] += round(cost * block.count)
    return totals
