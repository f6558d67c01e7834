"""Estimates the speed of the NEON kernels' inner loops with llvm-mca, and looks for spills in them.

llvm-mca models a core's pipelines and assumes that every load hits L1, so these are not timings.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass

# LLVM has no model of the Cortex-A76 itself. Neoverse N1 is the same core design, for servers.
# With each goes the number of 128-bit multiply-adds that it can start in a cycle.
CORES = {"Cortex-A55": ("cortex-a55", 1), "Cortex-A76": ("neoverse-n1", 2)}
KERNELS = {
    "Convolution, 6 pixels × 12 channels": r"gemm_microkernel<\S+Neon, 6, 3\b",
    "Convolution, 8 pixels × 8 channels": r"gemm_microkernel<\S+Neon, 8, 2\b",
    "Convolution, 8 pixels × 4 channels": r"gemm_microkernel<\S+Neon, 8, 1\b",
    "Winograd products, 6 tiles × 12 channels": r"WinogradRows<\S+Neon>::multiply<3>",
    "Depthwise 3×3": r"depthwise_tiles<\S+Neon, 3, 1, 8, false",
    "Depthwise 3×3, stride 2": r"depthwise_tiles<\S+Neon, 3, 2, 8, false",
    "Depthwise 5×5": r"depthwise_tiles<\S+Neon, 5, 1, 8, false",
}
ITERATIONS = 200


@dataclass(frozen=True)
class Loop:
    instructions: list[str]

    def count(self, pattern: str) -> int:
        return sum(bool(re.search(pattern, line)) for line in self.instructions)

    @property
    def multiply_adds(self) -> int:
        return self.count(r"^fmla\s")

    @property
    def spills(self) -> int:
        """Vectors that go to or come from the stack."""
        return self.count(r"^(ld|st)\w+\s+q\d+.*\[sp")

    def cycles(self, mca: str, cpu: str) -> float:
        source = "\n".join(["top:", *self.instructions[:-1], "b.ne top"])
        command = [mca, "-mtriple=aarch64", f"-mcpu={cpu}", f"-iterations={ITERATIONS}"]
        report = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
        return int(re.findall(r"Total Cycles:\s+(\d+)", report)[0]) / ITERATIONS


def inner_loops(listing: str) -> Iterator[Loop]:
    """The runs of a function's instructions that end in a branch to their start, and have no other."""
    lines = re.findall(r"^\s*([0-9a-f]+):\t(.*?)\s*(?://.*)?$", listing, re.MULTILINE)
    index_of = {address: index for index, (address, _) in enumerate(lines)}
    last_branch = -1
    for index, (_, text) in enumerate(lines):
        if branch := re.match(r"(?:b|b\.\w+|bl|[ct]bn?z)\s.*?([0-9a-f]+) <", text):
            start = index_of.get(branch[1], index)
            if last_branch < start < index:
                yield Loop([line for _, line in lines[start : index + 1]])
            last_branch = index


def hot_loop(functions: list[str], name: str) -> Loop:
    """The float32 loop with the most multiply-adds."""
    loops = [
        loop
        for function in functions
        if re.search(name, function.partition("\n")[0])
        for loop in inner_loops(function)
        if loop.multiply_adds and not loop.count(r"^fcvtl")
    ]
    if not loops:
        sys.exit(f"no function that matches {name} has a loop of multiply-adds")
    return max(loops, key=lambda loop: loop.multiply_adds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", help="the object file of the NEON kernels")
    parser.add_argument("--mca", default="llvm-mca-19")
    parser.add_argument("--objdump", default="aarch64-linux-gnu-objdump")
    options = parser.parse_args()
    command = [options.objdump, "--disassemble", "--demangle", "--no-show-raw-insn", options.kernels]
    functions = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split("\n\n")

    print(f"| Inner loop | Multiply-adds | Instructions | Spills | {' | '.join(CORES)} |")
    print("|---|" + "---:|" * (3 + len(CORES)))
    spills = 0
    for title, name in KERNELS.items():
        loop = hot_loop(functions, name)
        shares = [loop.multiply_adds / rate / loop.cycles(options.mca, cpu) for cpu, rate in CORES.values()]
        cells = [
            title,
            loop.multiply_adds,
            len(loop.instructions),
            loop.spills,
            *(f"{s:.0%}" for s in shares),
        ]
        print(f"| {' | '.join(map(str, cells))} |")
        spills += loop.spills
    return 1 if spills else 0


if __name__ == "__main__":
    sys.exit(main())
