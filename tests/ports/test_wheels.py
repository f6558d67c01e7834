"""What `./dev wheels` leaves in dist/, in environments that have nothing else."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pytest
import wine

import builds
import harness
from distribution import wheels

pytestmark = pytest.mark.thorough

DIST = harness.ROOT / "dist"
ONNX = harness.FIGURE / "figure.onnx"
LICENCES = "libflatbuffers-dev libxsimd-dev libxxhash-dev libjpeg-turbo libpng1.6 libwebp libzip zlib".split()
SCRIPT = """
import sys, numpy, samebit, samebit.onnxruntime
samebit.convert(sys.argv[1], "model.sbit")
image = numpy.load("image.npy")
numpy.save("mask.npy", samebit.InferenceSession("model.sbit", threads=2).run(["mask"], {"image": image})[0])
try:
    samebit.InferenceSession("missing.sbit")
except samebit.NotFoundError:
    result = samebit.validate(sys.argv[1], image, model="model.sbit", reference=[*sys.argv[2:], None][0])
    print(samebit.__version__, result.verdict)
"""


@pytest.fixture(scope="module")
def version():
    return harness.samebit("--version").stdout.split()[1]


@pytest.fixture(scope="module", params=wheels.SYSTEMS)
def preset(request):
    builds.build("windows", "samebit_runtime")  # It skips on a machine that cannot cross-compile.
    if not shutil.which("micromamba"):
        pytest.skip("needs micromamba, to get compilers and Pythons from conda-forge")
    with builds.uncaptured():
        subprocess.run([harness.ROOT / "dev", "wheels", request.param], check=True, stdout=subprocess.DEVNULL)
    return request.param


def wheel_of(preset, version, python="3.12"):
    return DIST / f"samebit-{version}-{wheels.PYTHONS[python]}-{wheels.SYSTEMS[preset].tag}.whl"


def call(preset, program, *arguments, cwd, **settings):
    """Runs a program of that system. On Linux it finds no compiler, and no library but those of the C one."""
    if preset == "windows":
        # Python does not start with Linux's files as its streams, so a batch file gives it some of its own.
        words = " ".join(f'"{word}"' for word in wine.words(program, *arguments)[1:])
        (cwd / "line.bat").write_text(f"@{words} < line.bat > printed.txt\r\n")
        wine.run("cmd", "/c", "line.bat", cwd=cwd, **settings)
        return (cwd / "printed.txt").read_text()
    emulator = [shutil.which(builds.QEMU_AARCH64[0]), *builds.QEMU_AARCH64[1:]] * preset.endswith("aarch64")
    line = [*emulator, program, *arguments]
    done = subprocess.run(line, cwd=cwd, env=settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("python", wheels.PYTHONS)
def test_wheel_converts_runs_and_validates(preset, python, version, figure, tmp_path):
    system, site = wheels.SYSTEMS[preset], tmp_path / "site"
    # Wine 8 lacks functions that NumPy 2 calls, and qemu cannot start the Python that would run ONNX Runtime.
    packages = ["numpy==1.26.4", *["onnxruntime"] * (preset == "manylinux-x86_64")]
    platforms = {system.tag, system.tag.replace("2_28", "2_27"), system.tag.replace("_2_28", "2014")}
    pip = [sys.executable, "-m", "pip", "install", "-q", "--only-binary=:all:", f"--python-version={python}"]
    pip += [f"--target={site}", *(f"--platform={platform}" for platform in platforms)]
    subprocess.run([*pip, wheel_of(preset, version, python), *packages], check=True)

    image = np.random.default_rng(0).uniform(-1, 1, (1, 3, 64, 64)).astype(np.float32)
    np.save(tmp_path / "image.npy", image)
    harness.save_reference(tmp_path / "stored", [image], harness.run_onnxruntime(ONNX, [image]).values())
    reference = [] if "onnxruntime" in packages else ["stored"]
    (tmp_path / "script.py").write_text(SCRIPT)
    interpreter = wheels.python_for(system, python) / ("python.exe" if preset == "windows" else "bin/python")
    if preset == "windows":  # Conda adds a folder that differs from Python's own only in its case.
        shutil.rmtree(interpreter.with_name("lib"), ignore_errors=True)
    settings = {"cwd": tmp_path, "PYTHONPATH": wine.path_of(site) if preset == "windows" else str(site)}
    assert call(preset, interpreter, "script.py", ONNX, *reference, **settings).split() == [
        version,
        "matches",
    ]
    assert (tmp_path / "model.sbit").read_bytes() == harness.convert(ONNX, site).read_bytes()
    native = harness.run(figure, [image])
    assert np.load(tmp_path / "mask.npy").tobytes() == native.outputs["mask"].tobytes()
    line = ["-m", "samebit", "run", "model.sbit", "--input", "image.npy", "-o", "out", "--json"]
    assert json.loads(call(preset, interpreter, *line, **settings))["digest"] == native.digest


def test_wheel_needs_only_the_system_and_carries_its_licences(preset, version):
    wheel = wheel_of(preset, version)
    names = zipfile.ZipFile(wheel).namelist()
    bundled = [*LICENCES, "nanobind", "robin_map"]
    assert {os.path.basename(name) for name in names} >= {f"{name}.txt" for name in bundled}
    if preset != "windows":
        report = subprocess.check_output([sys.executable, "-m", "auditwheel", "show", wheel], text=True)
        (glibc,) = re.findall(r'following platform tag: "manylinux_2_(\d+)_', " ".join(report.split()))
        assert int(glibc) <= 28


def test_archive_has_the_command_the_c_library_and_the_licences(preset, version, figure, tmp_path):
    name = f"samebit-{version}-" + ("windows-x86_64" if preset == "windows" else preset.removeprefix("many"))
    if preset == "windows":
        zipfile.ZipFile(DIST / f"{name}.zip").extractall(tmp_path)
    else:
        tarfile.open(DIST / f"{name}.tar.gz").extractall(tmp_path, filter="data")
    files = {path.name: path for path in (tmp_path / name).rglob("*")}
    library, command = (
        ("samebit.dll", "samebit.exe") if preset == "windows" else ("libsamebit.so.1", "bin/samebit")
    )
    assert files.keys() >= {library, "samebit.h", "LICENSE", *(f"{each}.txt" for each in LICENCES)}
    program = files.get(command, tmp_path / name / command)
    assert call(preset, program, "--version", cwd=tmp_path).split() == ["samebit", version]
    picture = harness.FIGURE / "figure.png"
    printed = call(preset, program, "run", figure, "--input", picture, "-o", "out", "--json", cwd=tmp_path)
    assert json.loads(printed)["digest"] == harness.run(figure, [picture]).digest
