"""Each fuzz target links, and takes a few sound files without a finding."""

import subprocess

import pytest

import builds
import harness

FILES = {
    "sbit": "golden/*.sbit",
    "onnx": "cases/*/model.onnx",
    "plan": "golden/*.json",
    "tensors": "cases/*/*/*.pb",
}

pytestmark = pytest.mark.without_command


@pytest.mark.parametrize("target", FILES)
def test_fuzz_target_takes_sound_files(target, tmp_path):
    files = sorted((harness.ROOT / "tests").glob(FILES[target]))
    line = [builds.program("sanitize", f"fuzz_{target}"), "-runs=1", *files]
    done = subprocess.run(
        line, cwd=tmp_path, capture_output=True, text=True, errors="replace", timeout=harness.TIMEOUT_SECONDS
    )
    assert done.returncode == 0, done.stderr[-8000:]
    assert done.stderr.count("Executed ") == len(files) > 0
