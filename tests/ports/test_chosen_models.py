"""A runtime that is built for given models runs those, and names what it lacks for others."""

import json
import subprocess

import pytest

import builds
import harness

GOLDEN = harness.ROOT / "tests/golden"
DIGESTS = dict(reversed(line.split()) for line in (GOLDEN / "digests.txt").read_text().splitlines())


def parts_of(sbit):
    return set(json.loads(harness.samebit("inspect", sbit, "--json").stdout)["parts"])


def test_inspect_lists_the_parts_that_a_model_needs(figure):
    assert {"Conv", "igemm", "Resize"} <= parts_of(figure)
    assert not {"fp16", "bytes", "task", "TopK", "Loop"} & parts_of(figure)
    assert {"Loop", "MatMul", "tanh"} <= parts_of(GOLDEN / "loops.sbit")
    assert {"fp16", "fp16-math", "general_conv"} <= parts_of(GOLDEN / "convolutions-fp16-math.sbit")


@pytest.mark.thorough
@pytest.mark.parametrize(
    "names",
    [["winograd", "pools", "reductions"], ["int8", "loops", "convolutions-fp16-math", "vector-functions"]],
    ids="+".join,
)
def test_build_for_golden_files_gives_their_digests_and_refuses_others(names, figure, tmp_path):
    builds.build("aarch64", "samebit_runtime")
    files = [GOLDEN / f"{name}.sbit" for name in names]
    settings = [
        f"-DSAMEBIT_FOR_MODELS={';'.join(map(str, [*files, figure]))}",
        f"-DSAMEBIT_COMMAND={harness.COMMAND}",
    ]
    settings += ["-DSAMEBIT_PORT_TESTS=ON", "-DSAMEBIT_WERROR=ON"]
    subprocess.run(
        ["cmake", "--preset=aarch64-runtime", "-B", tmp_path, *settings], cwd=harness.ROOT, check=True
    )
    subprocess.run(["cmake", "--build", tmp_path, "--target", "golden_digests"], check=True)

    def run(*models):
        line = [*builds.QEMU_AARCH64, tmp_path / "bin/golden_digests", "neon", "2", *models]
        return subprocess.run(line, capture_output=True, text=True)

    expected = [DIGESTS[file.name] for file in files] + [
        harness.bench_digest(figure, "--input-shape", "1,3,64,64")
    ]
    fixed = harness.convert(harness.FIGURE / "figure.onnx", tmp_path, "--input-shape", "1,3,64,64")
    assert run(*files, fixed).stdout.split()[::2] == expected
    refused = run(GOLDEN / "samplers.sbit")
    assert refused.returncode == 1 and "lacks" in refused.stderr and "GridSample, RoiAlign" in refused.stderr


@pytest.mark.thorough
@pytest.mark.parametrize("folder", harness.model_folders(lambda folder: "selfie" in folder.name))
def test_the_smallest_build_for_the_selfie_model_fits_500_kb(folder, tmp_path):
    sbit = harness.convert(folder.onnx, tmp_path)
    settings = [
        f"-DSAMEBIT_FOR_MODELS={sbit}",
        f"-DSAMEBIT_COMMAND={harness.COMMAND}",
        "-DSAMEBIT_PORT_TESTS=ON",
    ]
    subprocess.run(
        ["cmake", "--preset=aarch64-smallest", "-B", tmp_path, *settings], cwd=harness.ROOT, check=True
    )
    subprocess.run(["cmake", "--build", tmp_path, "--target", "samebit_shared", "golden_digests"], check=True)
    library = tmp_path / "lib/libsamebit.so.1"
    subprocess.run(["aarch64-linux-gnu-strip", library], check=True)
    assert library.stat().st_size <= 500_000
    line = [*builds.QEMU_AARCH64, tmp_path / "bin/golden_digests", "neon", "2", sbit]
    assert subprocess.check_output(line, text=True).split()[0] == harness.bench_digest(sbit)
