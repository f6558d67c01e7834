"""The runtime on 32-bit Arm, under qemu, and for macOS, which is only compiled."""

import json
import os
import shutil
import subprocess

import pytest

import builds
import harness

pytestmark = [pytest.mark.thorough, pytest.mark.without_command]

GOLDEN = (harness.ROOT / "tests/golden/digests.txt").read_text().splitlines()


def digests_on_32_bit_arm(*arguments):
    emulator = [harness.require("qemu-arm", "install qemu-user"), "-L", "/usr/arm-linux-gnueabihf"]
    line = [*emulator, builds.program("arm32", "golden_digests"), *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True)


@pytest.mark.parametrize(("isa", "threads"), [("reference", 1), ("scalar", 1), ("scalar", 3)])
def test_32_bit_arm_gives_the_digests_of_the_golden_files_and_tasks(isa, threads):
    done = digests_on_32_bit_arm(isa, threads, *(each.split()[1] for each in GOLDEN))
    assert (done.returncode, done.stdout.splitlines()) == (0, GOLDEN), done.stderr


def test_32_bit_arm_refuses_a_file_whose_size_does_not_fit_32_bits(tmp_path):
    path = shutil.copy(harness.ROOT / "tests/golden/pools.sbit", tmp_path)
    size = os.path.getsize(path) + 2**32
    os.truncate(path, size)
    message = digests_on_32_bit_arm("scalar", 1, path).stderr
    assert f"the file has {size} bytes, beyond the limit file_bytes" in message


def test_32_bit_arm_is_recognised_under_a_64_bit_kernel(tmp_path):
    builds.build("arm32", "samebit_runtime")
    toolchain = (harness.ROOT / "cmake/arm-linux-gnueabihf.cmake").read_text()
    (tmp_path / "pi.cmake").write_text(toolchain + "set(CMAKE_SYSTEM_PROCESSOR aarch64)\n")
    line = ["cmake", "--preset", "arm32", "-B", tmp_path / "build", "--toolchain", tmp_path / "pi.cmake"]
    subprocess.run(line, cwd=harness.ROOT, check=True, capture_output=True)
    files = [entry["file"] for entry in json.loads((tmp_path / "build/compile_commands.json").read_text())]
    assert any("scalar" in file for file in files) and not any("neon" in file for file in files)


def test_the_runtime_compiles_and_links_for_macos():
    library = builds.build("macos", "samebit_shared") / "lib/libsamebit.dylib"
    assert "Mach-O 64-bit arm64" in subprocess.check_output(["file", "-L", library], text=True)
