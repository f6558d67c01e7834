"""The JavaScript package in Node, and its page in headless Chromium."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import node
import numpy as np
import pytest
from PIL import Image

import harness
import machine

pytestmark = pytest.mark.thorough

GOLDEN = harness.ROOT / "tests/golden"
PICTURE = harness.FIGURE / "figure.png"
LARGEST_MODULE = 1_500_000
SCREENSHOTS = harness.ROOT / "build/web/screenshots"
needs_fma = pytest.mark.skipif("fma" not in machine.cpu_flags(), reason="needs an x86 CPU with FMA")
each_multiply_add = pytest.mark.parametrize(
    "flags", [pytest.param([], id="fused", marks=needs_fma), pytest.param([node.UNFUSED], id="unfused")]
)


@each_multiply_add
@pytest.mark.parametrize("threads", [1, 3])
def test_golden_files_give_their_digests(flags, threads):
    digests, names = zip(*map(str.split, (GOLDEN / "digests.txt").read_text().splitlines()), strict=True)
    models = [(GOLDEN / name, node.noise_for(GOLDEN / name)) for name in names]
    found = node.run_models(models, *flags, threads=threads)
    assert found["engine"]["fused"] == (not flags)
    assert {name: result["digests"] for name, result in zip(names, found["results"], strict=True)} == {
        name: [digest] for name, digest in zip(names, digests, strict=True)
    }


@each_multiply_add
def test_example_model_gives_the_native_digest_in_each_precision(flags, figure_int8, tmp_path):
    files = [figure_int8]
    for precision in "fp32", "fp16", "fp16-math":
        (tmp_path / precision).mkdir()
        files.append(
            harness.convert(harness.FIGURE / "figure.onnx", tmp_path / precision, "--precision", precision)
        )
    tensor = np.random.default_rng(0).uniform(-1, 1, (2, 3, 96, 160)).astype(np.float32)
    found = node.run_models([(file, [tensor]) for file in files], *flags, threads=2)
    assert [result["digests"] for result in found["results"]] == [
        [harness.run(file, [tensor]).digest] for file in files
    ]


@needs_fma
@pytest.mark.parametrize("model", harness.model_folders())
def test_trained_model_gives_the_native_digest(model, converted):
    (result,) = node.run_models([(converted(model), [model.tensor()])], threads=2)["results"]
    assert result["digests"] == [harness.run(converted(model), [model.tensor()]).digest]


@pytest.mark.parametrize("kind", ["fused", "emulated"])
def test_module_is_small(kind):
    assert (node.package() / f"{kind}.wasm").stat().st_size <= LARGEST_MODULE


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The example model with its task, and the digest of what the command finds in its picture."""
    folder = tmp_path_factory.mktemp("example")
    sbit = harness.convert(harness.FIGURE / "figure.onnx", folder, "--task", harness.FIGURE / "task.json")
    harness.samebit("run", sbit, "--input", PICTURE, "--results", folder / "found.json")
    return sbit, json.loads((folder / "found.json").read_text())["frames"][0]["digest"]


def test_a_typed_program_uses_the_package(example, tmp_path):
    sbit, digest = example
    shutil.copytree(node.package(), tmp_path / "node_modules/samebit")
    shutil.copy(Path(__file__).with_name("use_package.mts"), tmp_path)
    options = ["--strict", "--module", "nodenext", "--target", "es2022", "--lib", "es2022,dom"]
    compiler = Path(node.program("tsc"))
    # conda-forge's wrapper finds the compiler through this variable, and that needs the Node beside it.
    settings = {"CONDA_PREFIX": str(compiler.parents[1]), "PATH": f"{compiler.parent}:{os.environ['PATH']}"}
    subprocess.run(
        [compiler, *options, "use_package.mts"], cwd=tmp_path, env=os.environ | settings, check=True
    )
    picture = Image.open(PICTURE).convert("RGBA")
    (tmp_path / "frame").write_bytes(picture.tobytes())
    found = json.loads(node.run("use_package.mjs", sbit, "frame", *picture.size, cwd=tmp_path))

    assert f"samebit {found['version']}" == harness.samebit("--version").stdout.strip()
    assert (found["digest"], found["instances"]) == (digest, [["figure", 0, 13, True]])
    assert found["afterwards"] == harness.run(sbit, [np.zeros((1, 3, 32, 32), np.float32)]).digest
    causes = {
        "damaged": "invalid-model: the .sbit file is damaged",
        "notBytes": "ArrayBuffer",
        "option": '"thread" is none of the options',
        "label": "horse",
        "missing": 'input "image" is missing',
        "unknown": '"picture" is none of the inputs',
        "shape": "expected shape",
        "short": "needs 6144 elements, given 3072",
        "array": "Float32Array",
        "huge": "memory",
        "frame": "bytes, given",
        "closed": "closed",
    }
    assert {
        name: found["refusals"][name] for name in causes if causes[name] not in found["refusals"][name]
    } == {}


@contextlib.contextmanager
def opened_page(*flags, width=900):
    """The page from `./dev web`. On leaving, it must have reached no other place and thrown no error."""
    playwright = pytest.importorskip("playwright.sync_api", reason="run ./dev test --thorough")
    node.package()
    line = [sys.executable, harness.ROOT / "web/serve.py", "--port=0", *flags]
    with (
        subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server,
        playwright.sync_playwright() as driver,
    ):
        try:
            address = server.stdout.readline().split()[1]
            camera = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
            chromium = shutil.which(harness.require("chromium", "run ./dev test --thorough"))
            page = driver.chromium.launch(executable_path=chromium, args=camera).new_page(
                viewport={"width": width, "height": 800}
            )
            page.set_default_timeout(120_000)
            requests, errors = [], []
            page.context.on("request", requests.append)
            page.on("pageerror", errors.append)
            page.goto(address)
            page.locator("#engine", has_text="samebit").wait_for()
            yield page
            assert not errors
            origin = address.removesuffix("page/")
            assert requests and all(each.method == "GET" and each.url.startswith(origin) for each in requests)
        finally:
            server.terminate()


def shown_digest(page, screenshot):
    page.locator("#speed", has_text="frames a second").wait_for()
    page.screenshot(path=SCREENSHOTS / screenshot, full_page=True)
    return page.inner_text("#digest")


def test_page_gives_the_native_digest_for_files_that_the_user_chooses(example, figure):
    sbit, digest = example
    with opened_page() as page:
        assert page.evaluate("crossOriginIsolated")
        for model, cause in (harness.FIGURE / "figure.onnx", "samebit convert"), (figure, "--task"):
            page.set_input_files("#model", model)
            page.locator("#message.error", has_text=cause).wait_for()
        page.set_input_files("#photo", sbit)
        page.locator("#message.error", has_text="is not a picture").wait_for()
        page.set_input_files("#model", sbit)
        page.set_input_files("#photo", PICTURE)
        assert shown_digest(page, "desktop.png") == digest
        assert len(page.workers) == page.evaluate("navigator.hardwareConcurrency") - 1


def test_page_fits_a_phone_and_needs_no_isolation(example):
    _, digest = example
    with opened_page("--no-isolation", width=360) as page:
        page.click("#example")
        assert shown_digest(page, "phone.png") == digest
        assert page.inner_text("#engine").endswith(", 1 thread") and not page.workers
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_page_runs_on_the_camera(example):
    sbit, _ = example
    with opened_page(width=360) as page:
        page.set_input_files("#model", sbit)
        page.locator("#message", has_text="or the camera").wait_for()
        page.click("#camera")
        assert len(shown_digest(page, "camera.png")) == 32
        assert page.evaluate("picture.width") == 640
        page.click("#camera")
        assert page.inner_text("#camera") == "Start the camera"
