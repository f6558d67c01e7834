"""An aarch64 system in a folder, with Debian's Python and the peers' wheels, that poses as a board."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import debian_packages
import harness
from arm.hollow import hollow_out

ROOT = harness.CACHE / "bench/aarch64"
PYTHON = ROOT / "debian/usr/bin/python3.11"
PACKAGES = ("python3.11", "libstdc++6", "libgomp1")
REQUIREMENTS = [harness.ROOT / "requirements-dev.txt", harness.ROOT / "benchmarks/requirements.txt"]
WHEELS = ("numpy", "ml_dtypes", "onnxruntime", "mnn", "ncnn", "ai-edge-litert")
PART_NUMBERS = {"A55": 0xD05, "A76": 0xD0B}
FEATURES = (
    "fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop asimddp"
)


def main_id(core: str) -> int:
    return 0x410F0000 | PART_NUMBERS[core] << 4


def run(*command: str | Path) -> None:
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)


def describe_board(core: str) -> None:
    """The emulator looks for each file in this folder first, so a peer picks its kernels for that core."""
    cpu = "sys/devices/system/cpu"
    files = {
        "proc/cpuinfo": f"processor\t: 0\nFeatures\t: {FEATURES}\nCPU implementer\t: 0x41\n"
        f"CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: {PART_NUMBERS[core]:#x}\nCPU revision\t: 0\n",
        f"{cpu}/cpu0/regs/identification/midr_el1": f"{main_id(core):#018x}",
        **{f"{cpu}/{name}": "0" for name in ("possible", "present", "online", "kernel_max")},
    }
    for index, size in enumerate(("64K", "64K", "512K", "3072K")):
        files[f"{cpu}/cpu0/cache/index{index}/size"] = size
    for name, text in files.items():
        (ROOT / core / name).parent.mkdir(parents=True, exist_ok=True)
        (ROOT / core / name).write_text(f"{text}\n")
    for name in ("lib", "usr"):
        (ROOT / core / name).symlink_to(ROOT / "debian" / name)


def prepare() -> None:
    lines = [line for path in REQUIREMENTS for line in path.read_text().splitlines()]
    pins = [line for line in lines if line.partition("==")[0] in WHEELS]
    stamp = ROOT / "installed.txt"
    if stamp.exists() and stamp.read_text().split() == pins:
        return
    print(f"Installing an aarch64 Python and the peers in {ROOT}", file=sys.stderr)
    shutil.rmtree(ROOT, ignore_errors=True)
    debian_packages.unpack(ROOT / "debian", PACKAGES, "arm64")
    platforms = [f"--platform=manylinux{tag}_aarch64" for tag in ("_2_28", "_2_27", "2014")]
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--only-binary=:all:",
        "--python-version=3.11",
    ]
    run(*pip, *platforms, "--target", ROOT / "real", *pins)
    shutil.copytree(ROOT / "real", ROOT / "hollow", copy_function=os.link)
    for library in (ROOT / "hollow").rglob("*.so*"):
        if library.read_bytes().startswith(b"\x7fELF") and "numpy" not in str(library.relative_to(ROOT)):
            hollow_out(library, library)
    for core in PART_NUMBERS:
        describe_board(core)
    stamp.write_text("\n".join(pins))


def emulator(core: str, plugin_options: str = "") -> list[str]:
    """The start of a command that runs an aarch64 program and counts its blocks."""
    plugin = harness.COMMAND.with_name("arm_plugin.so")
    cpu = f"cortex-a76,midr={main_id(core):#x}"
    return ["qemu-aarch64", "-cpu", cpu, "-L", str(ROOT / core), "-plugin", f"{plugin}{plugin_options}"]
