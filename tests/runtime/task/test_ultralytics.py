"""The decoders agree with Ultralytics' own post-processing, on its stock exports."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import harness
from benchmarks.exports import environments

PHOTOS = Path(os.environ.get("SAMEBIT_MODELS", "nowhere/models")).with_name("photos")


@pytest.mark.thorough
@pytest.mark.skipif(not PHOTOS.exists(), reason="needs the photos beside SAMEBIT_MODELS")
def test_the_same_outputs_give_the_same_instances(tmp_path):
    python = environments.prepare("ultralytics", harness.CACHE / "environments")
    script = harness.ROOT / "benchmarks/exports/against_ultralytics.py"
    pictures = [PHOTOS / f"{name}.jpg" for name in ("full_body_soccer", "group_apollo11", "road_highway")]
    offline = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_CONFIG_DIR": str(tmp_path)}
    line = [python, script, harness.COMMAND, tmp_path, *pictures]
    subprocess.run(line, cwd=tmp_path, env=os.environ | offline, check=True)
    found = json.loads((tmp_path / "found.json").read_text())
    assert len(found) == 2 * 4 * len(pictures)
    for name, case in found.items():
        assert case["ours"] == case["theirs"] > 10 and case["labels"], name
        assert max(case["distances"]) <= 0.5, name
        assert name.startswith("pose") or min(case["ious"]) >= 0.99, name
