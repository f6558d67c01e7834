"""The runtime for Windows, under Wine: the golden files, the C library's arithmetic, and the DLL."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import wine
from PIL import Image

import builds
import harness
import machine

GOLDEN = (harness.ROOT / "tests/golden/digests.txt").read_text().splitlines()


@pytest.mark.without_command
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("isa", ["reference", *machine.each_instruction_set()])
def test_golden_files_and_tasks_give_their_digests(isa: str, threads: int) -> None:
    printed, _ = wine.run(wine.built("golden_digests"), isa, threads, *(line.split()[1] for line in GOLDEN))
    assert printed.splitlines() == GOLDEN


@pytest.mark.without_command
def test_the_c_library_computes_as_on_linux() -> None:
    digests = dict(line.split() for line in wine.run(wine.built("exact_math"))[0].splitlines())
    on_linux = subprocess.check_output([builds.program("release", "exact_math")], text=True)
    assert digests == dict(line.split() for line in on_linux.splitlines())
    # These run only on a CPU without FMA.
    assert (digests["soft_fma"], digests["soft_fmaf"]) == (digests["fma"], digests["fmaf"])


@pytest.mark.without_command
def test_dll_exports_the_c_api_and_needs_only_windows() -> None:
    dll = wine.built("samebit_shared", "samebit.dll")
    tables = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-p", dll], text=True)
    functions = re.findall(r"(samebit_\w+)\(", (harness.ROOT / "tests/package/abi.txt").read_text())
    assert sorted(re.findall(r"^\t\[ *\d+\] (\w+)$", tables, re.MULTILINE)) == sorted(functions)
    assert set(re.findall(r"DLL Name: (.*)", tables)) == {"KERNEL32.dll", "msvcrt.dll"}


def test_minimal_example_prints_the_digest_of_linux(tmp_path: Path) -> None:
    dll = wine.built("samebit_shared", "samebit.dll")
    shutil.copy(dll, tmp_path)
    source, headers = harness.ROOT / "examples/minimal.c", harness.ROOT / "runtime/include"
    link = [f"-L{dll.parent.with_name('lib')}", "-lsamebit", "-o", tmp_path / "minimal.exe"]
    subprocess.run(["x86_64-w64-mingw32-gcc-posix", "-Werror", source, f"-I{headers}", *link], check=True)

    Image.open(harness.FIGURE / "figure.png").convert("RGB").save(tmp_path / "frame.ppm")
    flags = ["--input-shape", "1,3,64,64", "--mean", "127.5,127.5,127.5", "--std", "127.5,127.5,127.5"]
    sbit = harness.convert(harness.FIGURE / "figure.onnx", tmp_path, *flags)
    digest = harness.run(sbit, [tmp_path / "frame.ppm"], "--fit", "stretch").digest
    printed, _ = wine.run(tmp_path / "minimal.exe", sbit, tmp_path / "frame.ppm")
    assert printed.splitlines()[-1] == f"digest: {digest}"
