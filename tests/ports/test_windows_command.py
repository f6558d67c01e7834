"""samebit.exe under Wine. These are thorough tests because it takes minutes to compile."""

import contextlib
import json
import os
import platform
import pty
import re
import select
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
import wine
from PIL import Image

import harness

pytestmark = pytest.mark.thorough

ONNX = harness.FIGURE / "figure.onnx"
PICTURE = harness.FIGURE / "figure.png"
TASK = ["--task", harness.FIGURE / "task.json"]
MANY_FRAMES = 3000
STATUS_CONTROL_C_EXIT = 0xC000013A
LAVAPIPE = Path(f"/usr/share/vulkan/icd.d/lvp_icd.{platform.machine()}.json")


def samebit(*arguments: object, **options: Any) -> str:
    return wine.run(wine.built("samebit"), *arguments, **options)[0]


def refusal(*arguments: object, **options: Any) -> str:
    printed, message = wine.run(wine.built("samebit"), *arguments, status=2, **options)
    assert printed == ""
    return message


def digest(sbit: Path, source: Path, *flags: object, **options: Any) -> str:
    printed = samebit(
        "run", sbit, "--input", source, "-o", sbit.with_name("out"), "--json", *flags, **options
    )
    return str(json.loads(printed)["digest"])


def files_in(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    """Has the example's model and picture, under names that no single-byte code page holds."""
    made = tmp_path / "我的 模型"
    made.mkdir()
    shutil.copy(ONNX, made / "人 形.onnx")
    shutil.copy(PICTURE, made / "照片 🙂.png")
    return made


def test_it_needs_only_windows() -> None:
    tables = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-p", wine.built("samebit")], text=True)
    own = {"ADVAPI32.dll", "KERNEL32.dll", "SHELL32.dll", "msvcrt.dll"}
    assert set(re.findall(r"DLL Name: (.*)", tables)) == own


def test_no_string_becomes_a_path_but_through_to_path() -> None:
    """The constructor would take UTF-8 for Latin-1. It leaves a symbol in each object that uses it."""
    build = wine.built("samebit").parents[1]
    objects = [
        path for top in ("converter", "gpu", "runtime", "tools") for path in build.glob(f"{top}/**/*.obj")
    ]
    symbols = subprocess.check_output(["x86_64-w64-mingw32-nm", "-AC", *objects], text=True).splitlines()
    assert any("samebit::to_path" in line for line in symbols)
    users = {line.partition(":")[0] for line in symbols if "path::_S_convert<char>" in line}
    # That one has CLI11's checks of paths, which samebit does not call.
    assert [user for user in users if "samebit_tools_cli_apart" not in user] == []


@pytest.mark.parametrize("model", [*harness.model_folders(), *harness.model_folders(beside="quantized")])
def test_model_has_the_bytes_and_the_digest_of_linux(model: harness.ModelFolder, tmp_path: Path) -> None:
    sbit = tmp_path / "windows.sbit"
    np.save(tmp_path / "input.npy", model.tensor())
    for precision in ("fp32", "fp16"):
        on_linux = harness.convert(model.onnx, tmp_path, "--precision", precision)
        samebit("convert", model.onnx, "-o", sbit, "--precision", precision)
        assert sbit.read_bytes() == on_linux.read_bytes()
        expected = harness.run(on_linux, [tmp_path / "input.npy"]).digest
        assert [digest(sbit, tmp_path / "input.npy", "--threads", count) for count in (1, 2)] == [
            expected
        ] * 2


def test_hard_cases_convert_to_the_bytes_of_linux(tmp_path: Path) -> None:
    models = sorted((harness.ROOT / "tests/cases").glob("*/model.onnx"))
    assert models
    for model in models:
        samebit("convert", model, "-o", tmp_path / "windows.sbit")
        assert (tmp_path / "windows.sbit").read_bytes() == harness.convert(model, tmp_path).read_bytes(), (
            model
        )


def test_calibration_and_tuning_give_the_bytes_of_linux(figure_samples: Path, tmp_path: Path) -> None:
    int8 = ["convert", ONNX, "--precision", "int8", "--calibrate", figure_samples]
    tune = ["tune", ONNX, "--input", figure_samples, "--lowest", "int8"]
    for line in (int8, tune):
        harness.samebit(*line, "-o", tmp_path / "linux.sbit")
        samebit(*line, "-o", tmp_path / "windows.sbit")
        assert (tmp_path / "windows.sbit").read_bytes() == (tmp_path / "linux.sbit").read_bytes()


@pytest.mark.parametrize("extension", ["png", "jpg", "webp", "npz"])
def test_inputs_decode_as_on_linux(extension: str, figure: Path, tmp_path: Path) -> None:
    source = tmp_path / f"input.{extension}"
    if extension == "npz":
        np.savez_compressed(source, image=np.random.default_rng(0).random((1, 3, 40, 48), np.float32))
    else:
        Image.open(PICTURE).convert("RGB").save(source)
    sbit = Path(shutil.copy(figure, tmp_path))
    assert digest(sbit, source) == harness.run(sbit, [source]).digest

    source.write_bytes(source.read_bytes()[:300])  # libpng and libjpeg leave by longjmp.
    line = ["run", sbit.name, "--input", source.name, "-o", "out"]
    assert refusal(*line, cwd=tmp_path) == harness.refusal(*line, cwd=tmp_path)


@pytest.mark.parametrize("style", ["drive", "slashes", "rooted", "relative", "verbatim"])
def test_paths(style: str, folder: Path, tmp_path: Path) -> None:
    """Each file is written twice, so it is also replaced."""
    prefix = {
        "drive": wine.path_of(folder) + "\\",
        "slashes": f"Z:{folder}/",
        "rooted": f"{folder}/",
        "relative": f"..\\{tmp_path.name}\\{folder.name}\\",
        "verbatim": "\\\\?\\" + wine.path_of(folder) + "\\",
    }[style]
    on_linux = Path(shutil.copytree(folder, tmp_path / "linux"))

    def lines(start: str, *flags: object) -> Iterator[list[object]]:
        yield ["convert", f"{start}人 形.onnx", *TASK, *flags, "-o", f"{start}人 形.sbit"]
        outputs = ["-o", f"{start}输 出", "--draw", f"{start}画.ppm"]
        yield ["run", f"{start}人 形.sbit", "--input", f"{start}照片 🙂.png", *outputs]

    for line in [*lines(prefix, "--precision", "fp16"), *lines(prefix)]:
        samebit(*line, cwd=tmp_path)
    for line in lines(""):
        harness.samebit(*line, cwd=on_linux)
    assert files_in(folder) == files_in(on_linux)


def test_a_folder_of_pictures(folder: Path, tmp_path: Path) -> None:
    sbit = harness.convert(ONNX, tmp_path, *TASK)
    (folder / "人 形.onnx").unlink()
    shutil.copy(PICTURE, folder / "第二.png")
    samebit("run", sbit, "--input", wine.path_of(folder) + "\\", "--draw", tmp_path / "图画/新的")
    assert sorted(os.listdir(tmp_path / "图画/新的")) == sorted(os.listdir(folder))
    message = refusal("run", sbit, "--input", folder, "--draw", wine.path_of(folder).upper())
    assert "holds the input's pictures" in message


def test_a_pipe_or_a_file_gets_the_text_of_linux(folder: Path) -> None:
    assert (
        samebit("inspect", "人 形.onnx", cwd=folder)
        == harness.samebit("inspect", "人 形.onnx", cwd=folder).stdout
    )


def test_messages_about_paths(folder: Path) -> None:
    good = wine.path_of(folder / "人 形.onnx")
    mistyped = good.replace("我的 模型", "我的模型")
    missing = mistyped.rpartition("\\")[0]
    expected = f'error: {mistyped}: the folder "{missing}" does not exist; did you mean "{good}"?\n'
    assert refusal("inspect", mistyped) == expected
    assert f'did you mean "{good}"?' in refusal("inspect", good[:-1])
    assert f'the folder "{missing}" does not exist; did you mean' in refusal(
        "convert", good, "-o", missing + "\\x.sbit"
    )
    assert f'"{good}" is a file, not a folder' in refusal("inspect", good + "\\model.onnx")
    assert "this is a folder" in refusal("inspect", folder)
    assert "this is a folder" in refusal("convert", good, "-o", folder)
    assert "a pipe or a device" in refusal("inspect", "NUL")
    assert "has one of < >" in refusal("convert", good, "-o", folder / "what?.sbit")
    assert "only on Linux" in refusal(
        "run", harness.convert(ONNX, folder.parent, *TASK), "-i", "camera", "--results", folder / "r.json"
    )
    line = ["run", folder.parent / "model.sbit", "--input", PICTURE, "-o", "Q:\\out"]
    assert "there is no drive Q:" in refusal(*line)
    shutil.copy(ONNX, folder.parent / "model.bin")
    assert "model.bin" in refusal("convert", "model.bin", "-o", ".\\MODEL.BIN", cwd=folder.parent).lower()
    assert (folder.parent / "model.bin").read_bytes() == ONNX.read_bytes()
    samebit("convert", good, "-o", "NUL", cwd=folder)
    assert files_in(folder) == {
        Path("人 形.onnx"): ONNX.read_bytes(),
        Path("照片 🙂.png"): PICTURE.read_bytes(),
    }


def test_an_output_with_the_name_of_a_device(tmp_path: Path) -> None:
    model = harness.make_model(
        [onnx.helper.make_node("Neg", ["x"], ["aux"])], {"x": (np.float32, [2])}, ["aux"]
    )
    np.save(tmp_path / "x.npy", np.float32([1, 2]))
    digest(harness.convert(model, tmp_path), tmp_path / "x.npy")
    assert np.load(tmp_path / "out/_aux.npy").tolist() == [-1, -2]


@pytest.mark.parametrize(
    "location", ["..\\outside.bin", "\\{}\\outside.bin", "Z:\\{}\\outside.bin", "inside.bin"]
)
def test_external_data_stays_in_the_folder(location: str, folder: Path) -> None:
    """The file inside is large enough to be mapped rather than copied."""
    weights, offset = np.float32([3, 4]), 300 << 20
    for path in (folder.with_name("outside.bin"), folder / "inside.bin"):
        with path.open("wb") as file:
            file.seek(offset)
            file.write(weights.tobytes())
    add = onnx.helper.make_node("Add", ["x", "w"], ["y"])
    model = harness.make_model([add], {"x": (np.float32, [2])}, ["y"], {"w": weights})
    tensor = model.graph.initializer[0]
    onnx.external_data_helper.set_external_data(
        tensor, location.format(wine.path_of(folder.parent)[3:]), offset, 8
    )
    tensor.ClearField("raw_data")
    line = ["convert", harness.save_model(model, folder), "-o", folder / "model.sbit"]
    if location == "inside.bin":
        samebit(*line)
        assert harness.run(folder / "model.sbit", [np.float32([1, 1])]).outputs["y"].tolist() == [4, 5]
    else:
        assert "is outside the model's folder" in refusal(*line)


@contextlib.contextmanager
def in_console(*arguments: object, **settings: str) -> Iterator[tuple[subprocess.Popen[bytes], int]]:
    """Wine gives a program on a terminal a console, whose code page has no Chinese."""
    ours, theirs = pty.openpty()
    line = ["setsid", "--ctty", *wine.words(wine.built("samebit"), *arguments)]
    subprocess.run(["stty", "cols", "300", "rows", "50"], stdin=theirs, check=True)
    with subprocess.Popen(
        line, stdin=theirs, stdout=theirs, stderr=theirs, env=wine.environment(**settings)
    ) as process:
        try:
            yield process, ours
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def wait_for(terminal: int, wanted: str) -> None:
    shown, deadline = b"", time.monotonic() + 60
    while wanted.encode() not in shown:
        ready, _, _ = select.select([terminal], [], [], max(0, deadline - time.monotonic()))
        assert ready, f"the console shows {shown!r}"
        shown += os.read(terminal, 4096)


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_console_shows_chinese(tmp_path: Path) -> None:
    with in_console("inspect", tmp_path / "没有.onnx") as (process, terminal):
        wait_for(terminal, "没有.onnx:")
        assert process.wait() == 2


@pytest.fixture
def long_run(tmp_path: Path) -> list[object]:
    """A command that takes many seconds, and writes to the empty folder `results`."""
    for name in ("pictures", "results"):
        (tmp_path / name).mkdir()
    for number in range(MANY_FRAMES):
        (tmp_path / f"pictures/{number}.png").symlink_to(PICTURE)
    sbit = harness.convert(ONNX, tmp_path, *TASK)
    return [
        "run",
        sbit,
        "--input",
        tmp_path / "pictures",
        "--results",
        tmp_path / "results/all.json",
        "--isa",
        "scalar",
    ]


def test_ctrl_c_keeps_the_frames_that_are_done(long_run: list[object], tmp_path: Path) -> None:
    with in_console(*long_run) as (process, terminal):
        wait_for(terminal, "second")
        os.write(terminal, b"\x03")
        process.wait(60)
    assert os.listdir(tmp_path / "results") == ["all.json"]
    assert 0 < len(json.loads((tmp_path / "results/all.json").read_text())["frames"]) < MANY_FRAMES


def test_a_killed_command_leaves_no_file(long_run: list[object], tmp_path: Path) -> None:
    with in_console(*long_run) as (_, terminal):
        wait_for(terminal, "second")
        assert os.listdir(tmp_path / "results") != []
    wait_until(lambda: os.listdir(tmp_path / "results") == [])


def test_ctrl_c_removes_an_unfinished_reference(tmp_path: Path) -> None:
    line = ["validate", ONNX, "--input-shape", "1,3,1024,1024", "--save-reference", tmp_path / "参考"]
    with in_console(*line, SAMEBIT_PYTHON=wine.path_of(wine.python())) as (process, terminal):
        wait_for(terminal, "layer:")
        assert os.listdir(tmp_path) != []
        os.write(terminal, b"\x03")
        assert process.wait(60) == STATUS_CONTROL_C_EXIT & 0xFF
    wait_until(lambda: os.listdir(tmp_path) == [])


def test_a_model_is_replaced_while_it_runs(long_run: list[object], tmp_path: Path) -> None:
    before = (tmp_path / "model.sbit").read_bytes()
    with in_console(*long_run) as (process, terminal):
        wait_for(terminal, "second")
        samebit("convert", ONNX, "-o", tmp_path / "model.sbit")
        assert process.poll() is None
    assert (tmp_path / "model.sbit").read_bytes() != before


def test_validate_with_a_stored_reference(folder: Path) -> None:
    flags = [folder / "人 形.onnx", "--input", folder / "照片 🙂.png"]
    on_linux = harness.validate(*flags, "--save-reference", folder / "参考")
    line = ["validate", *flags, "--reference", folder / "参考", "--report", folder / "报告.html", "--json"]
    assert json.loads(samebit(*line))["verdict"] == on_linux["verdict"]
    assert "</html>" in (folder / "报告.html").read_text()
    assert "needs ONNX Runtime, which python cannot import" in refusal("validate", *flags, SAMEBIT_PYTHON="")


def test_validate_with_onnx_runtime_for_windows(folder: Path) -> None:
    settings = {"SAMEBIT_PYTHON": "", "WINEPATH": wine.path_of(wine.python().parent)}
    flags = [folder / "人 形.onnx", "--input", folder / "照片 🙂.png"]
    saving = ["--save-reference", folder / "参考"]
    for more in ([], saving, [*saving, "--report", folder / "参考/报告.html"]):
        assert json.loads(samebit("validate", *flags, *more, "--json", **settings))["passed"]
    assert sorted(os.listdir(folder)) == sorted(["人 形.onnx", "照片 🙂.png", "参考"])
    assert (folder / "参考/报告.html").exists()
    harness.validate(*flags, "--reference", folder / "参考")


def test_report_describes_the_cores(figure: Path) -> None:
    line = [
        "report",
        figure,
        "--input-shape",
        "1,3,32,32",
        "--seconds",
        0,
        "--cores",
        min(os.sched_getaffinity(0)),
        "--json",
    ]
    ours, theirs = json.loads(samebit(*line)), json.loads(harness.samebit(*line).stdout)
    assert ours["bench"]["digest"] == theirs["bench"]["digest"]
    assert ours["machine"]["features"] == theirs["machine"]["features"]
    for key in ("id", "level2_bytes", "chosen"):
        assert [core[key] for core in ours["machine"]["cores"]] == [
            core[key] for core in theirs["machine"]["cores"]
        ]


@pytest.fixture
def display() -> Iterator[str]:
    line = [harness.require("Xvfb", "install xvfb"), "-displayfd", "1", "-nolisten", "tcp"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        yield ":" + server.stdout.readline().strip()
        server.terminate()


def test_vulkan(display: str, figure: Path, tmp_path: Path) -> None:
    """Wine's vulkan-1.dll passes the calls on to lavapipe, and needs a display for that."""
    if not LAVAPIPE.exists():
        harness.require(str(LAVAPIPE), "install mesa-vulkan-drivers")
    sbit = Path(shutil.copy(figure, tmp_path))
    flags = ["--device", "vulkan", "--pipeline-cache", tmp_path / "缓存"]
    # In the shared prefix, another test may have started Wine's desktop without a display.
    settings = {"VK_ICD_FILENAMES": str(LAVAPIPE), "DISPLAY": display, "WINEPREFIX": f"{wine.PREFIX}-vulkan"}
    for _ in range(2):  # The second run reads the cache.
        assert digest(sbit, PICTURE, *flags, **settings) == harness.run(sbit, [PICTURE]).digest
    assert (tmp_path / "缓存").exists()
