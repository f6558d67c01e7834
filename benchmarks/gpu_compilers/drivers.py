"""The drivers, and how to read each one's statistics and assembly."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import harness
import mesa


@dataclass(frozen=True)
class Assembly:
    """Regular expressions for the lines of a listing."""

    listing: str  # The start of its name.
    instruction: str
    load: str
    multiply_add: str  # In fp32.
    # A branch names a label, or else gives a distance in these units, from so many instructions after itself.
    branch: str
    label: str | None = None
    unit: int = 1
    origin: int = 0
    # An instruction after which the next never runs. It is needed where other code may lie inside a loop's.
    stop: str = "^$"


@dataclass(frozen=True)
class Driver:
    title: str
    architecture: str
    name: str
    shim: str
    choice: tuple[str, str]  # The environment variable that tells the shim which GPU to be.
    # What the probe is taken to find, as members of gpu::Arithmetic. In doubt, the worse is taken.
    arithmetic: str
    instructions: str  # The names of statistics.
    spills: tuple[str, ...]
    registers: str
    assembly: Assembly
    # Whether to estimate what exact numerics cost. That needs an emulation without loops.
    counts_emulation: bool = False

    def count_registers(self, figure: float) -> int:
        """In words. Adreno counts quads, and the Raspberry Pi the threads that share a file of 128."""
        return round({"freedreno": 4 * figure, "broadcom": 128 / max(figure, 1)}.get(self.name, figure))

    @property
    def build(self) -> Path:
        return Path(harness.ROOT, "build", "release" if self.architecture == "amd64" else "aarch64-vulkan")

    def run(
        self,
        command: Sequence[str | Path],
        more: Mapping[str, str] | None = None,
        libraries: Sequence[Path] = (),
    ) -> subprocess.CompletedProcess[str]:
        """Runs a program on this driver, with layer.cpp, and with `more` in its environment."""
        launcher = mesa.launcher(self.architecture, self.name, self.shim, self.build / "gpu_layer", libraries)
        settings = dict([self.choice], VK_INSTANCE_LAYERS="VK_LAYER_SAMEBIT_statistics", **more or {})
        return subprocess.run(
            [*launcher, *command], env=os.environ | settings, capture_output=True, text=True, errors="replace"
        )


NATIVE = "fma,narrowing,widening,half_fma"
DRIVERS = {
    "mali": Driver(
        "Mali-G610",
        "arm64",
        "panfrost",
        "panfrost",
        ("PAN_GPU_ID", "a867"),
        NATIVE,
        "Instructions",
        ("Spills", "Fills"),
        "Registers used",
        Assembly(
            "Assembly", r"^\s+[A-Z]", r"^\s+(LD_|LOAD)", r"FMA\.f32", r"BRANCHZ.*offset:(-\d+)", origin=1
        ),
    ),
    "adreno": Driver(
        "Adreno 740",
        "amd64",
        "freedreno",
        "freedreno",
        ("FD_GPU_ID", "740"),
        "",
        "Instruction Count",
        ("STP Count", "LDP Count"),
        "Registers used",
        Assembly("IR3", r"^[(a-z](?!\d+:)", r"\b(isam|ld[a-z]+)\b", r"mad\.f32", r"#(l\d+)", r"^(l\d+):"),
        counts_emulation=True,
    ),
    "pi5": Driver(
        "Raspberry Pi 5",
        "arm64",
        "broadcom",
        "v3d",
        ("V3D_GPU_ID", "71"),
        "narrowing,widening",
        "Instruction Count",
        ("TMU Spills", "TMU Fills"),
        "Thread Count",
        Assembly("QPU", r"^[a-z]", r"\btmuau?,", r"\bfmul\b", r"^bu?\S*\s+(-\d+)", unit=8, origin=4),
    ),
    "rdna2": Driver(
        "RDNA2",
        "amd64",
        "radeon",
        "amdgpu",
        ("AMDGPU_GPU_ID", "navi21"),
        NATIVE,
        "Instructions",
        ("Spilled VGPRs", "Scratch size"),
        "VGPRs",
        Assembly(
            "Assembly",
            r"^\s+[a-z]+_",
            r"buffer_load|ds_read",
            r"v_fmac?_f32",
            r"branch\w* (BB\d+)",
            r"^(BB\d+):",
            stop=r"s_branch|s_endpgm",
        ),
    ),
    "nvk": Driver(
        "NVK on Ampere",
        "amd64",
        "nouveau",
        "nouveau",
        ("NOUVEAU_CHIPSET", "174"),
        NATIVE,
        "Instruction count",
        ("Spills to memory", "Fills from memory", "SLM size"),
        "Number of GPRs",
        Assembly(
            "NAK",
            r"// delay",
            r"\bld\.",
            r"\bffma\b",
            r"\bbra\b.* (L\d+)",
            r"^block\S* \d+ (L\d+)",
            stop=r"^\s+(exit|bra (pT |upT )?L\d+)",
        ),
    ),
}
