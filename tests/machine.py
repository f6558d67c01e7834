"""What this machine can run, and what the tests therefore have to leave out."""

import os
import platform
from pathlib import Path

import pytest

# The flags of /proc/cpuinfo that each instruction set needs, slowest first.
INSTRUCTION_SETS = {
    "x86_64": {
        "scalar": set(),
        "avx2": {"avx2", "fma", "f16c"},
        "avx512": {"avx512f", "avx512bw", "avx512dq", "avx512vl"},
    },
    "aarch64": {"scalar": set(), "neon": set()},
}
NATIVE = INSTRUCTION_SETS.get(platform.machine(), {"scalar": set()})


def cpu_flags():
    return set(Path("/proc/cpuinfo").read_text().split())


def instruction_sets():
    """What this CPU can run, read from the kernel so that samebit's own detection is tested too."""
    return [isa for isa, needed in NATIVE.items() if needed <= cpu_flags()]


def missing_instruction_sets():
    """Those of this architecture that this CPU lacks."""
    return [isa for isa in NATIVE if isa not in instruction_sets()]


def lacks(isa):
    return pytest.mark.skip(reason=f"this CPU has no {isa}")


def each_instruction_set():
    """Values for pytest.mark.parametrize: those of this architecture, as skips where this CPU lacks them."""
    return [*instruction_sets(), *(pytest.param(isa, marks=lacks(isa)) for isa in missing_instruction_sets())]


def not_tried():
    """Sentences on all that no test can try here."""
    lines = [f"Instruction set {isa}: this CPU lacks it." for isa in missing_instruction_sets()]
    if platform.machine() == "x86_64":
        for flag in sorted({"avx_vnni", "avx512_vnni"} - cpu_flags()):
            lines.append(f"The int8 kernel for {flag}: this CPU lacks it.")
        lines.append("Instruction set neon on a real CPU: its tests run under qemu.")
        lines.append("Windows itself: its tests run under Wine.")
    else:
        lines.append("Instruction sets avx2 and avx512: they need an x86-64 machine.")
        if "asimdhp" not in cpu_flags():
            lines.append("Instruction set neon with fp16 arithmetic: this CPU lacks it.")
    if "SAMEBIT_DEVICE" not in os.environ:
        lines.append("A real GPU: the Vulkan tests run on lavapipe unless SAMEBIT_DEVICE names a device.")
    if not os.environ.get("SAMEBIT_MODELS"):
        lines.append("Trained models and released files: SAMEBIT_MODELS is not set.")
    return lines
