"""A command or a call that is killed, or cannot print, leaves no temporary file and replaces no old one."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node

import harness
from test_host import ONNX, python

SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


def snapshot(folder):
    """Without the files that ONNX Runtime itself keeps in TMPDIR."""
    paths = [path for path in folder.rglob("*") if not path.name.startswith((".ses", "mat-debug"))]
    return {path: path.is_file() and path.read_bytes() for path in paths}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """A sample, and a model with more outputs than `run` keeps open."""
    folder = tmp_path_factory.mktemp("sources")
    np.save(folder / "x.npy", np.random.default_rng(0).random((1, 3, 32, 32), np.float32))
    names = [f"y{number}" for number in range(100)]
    nodes = [make_node("Neg", ["x"], [name]) for name in names]
    harness.convert(harness.make_model(nodes, {"x": (np.float32, [1, 3, 32, 32])}, names), folder)
    harness.samebit("validate", ONNX, "--input-shape", "1,3,16,16", "--save-reference", folder / "saved")
    return folder


@pytest.fixture(params=["convert", "run", "tune", "validate", "validate --save-reference"])
def line(request, sources, tmp_path):
    """A command that replaces files in tmp_path, makes new ones there, and prints."""
    old, sample = tmp_path / "y0.npy", sources / "x.npy"
    old.write_text("old")
    if "reference" in request.param:
        subprocess.run(["cp", "-r", sources / "saved", tmp_path], check=True)
    return [harness.COMMAND] + {
        "convert": ["convert", ONNX, "-o", old],
        "run": ["run", sources / "model.sbit", "-i", sample, "-o", tmp_path],
        "tune": ["tune", ONNX, "-i", sample, "--max-error", "1", "-o", old, "--plan-out", tmp_path / "plan"],
        "validate": ["validate", ONNX, "-i", sample, "--report", old],
        "validate --save-reference": ["validate", ONNX, "-i", sample, "--save-reference", tmp_path / "saved"],
    }[request.param]


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_a_command_that_cannot_print_replaces_nothing(redirection, line, tmp_path):
    before = snapshot(tmp_path)
    done = subprocess.run(
        ["sh", "-c", f'exec "$@" {redirection}', "sh", *line], capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "standard output cannot be written" in done.stderr
    assert snapshot(tmp_path) == before


def test_a_report_may_go_inside_the_reference_that_is_saved_with_it(sources, tmp_path):
    saved = tmp_path / "saved"
    for _ in range(2):
        flags = ["--save-reference", saved, "--report", saved / "report.html"]
        harness.samebit("validate", ONNX, "-i", sources / "x.npy", *flags)
        assert {path.name for path in saved.iterdir()} == {"reference.txt", "report.html", "test_data_set_0"}
    assert list(tmp_path.iterdir()) == [saved]


@contextlib.contextmanager
def stuck_printing(line, folder, disposition=signal.SIG_DFL):
    """Gives the command's process once it waits to print to a full pipe, and that pipe."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writer, bytes(4096))
    os.set_blocking(writer, True)
    options = {"env": os.environ | {"TMPDIR": str(folder)}, "start_new_session": True}
    options["preexec_fn"] = lambda: [signal.signal(number, disposition) for number in SIGNALS]
    with subprocess.Popen(line, stdout=writer, **options) as process, open(reader, "rb") as pipe:
        os.close(writer)
        # The arguments of the system call that it is blocked in begin with the descriptor.
        while Path(f"/proc/{process.pid}/syscall").read_text().split()[1:2] != ["0x1"]:
            assert process.poll() is None
            time.sleep(0.01)
        yield process, pipe


@pytest.mark.parametrize("number", SIGNALS, ids=lambda number: number.name)
def test_a_signal_leaves_nothing_and_replaces_nothing(number, line, tmp_path):
    before = snapshot(tmp_path)
    with stuck_printing(line, tmp_path) as (process, _):
        os.killpg(process.pid, number)
        assert process.wait() == -number
        assert snapshot(tmp_path) == before


def test_a_reader_that_goes_away_leaves_nothing(sources, tmp_path):
    line = [harness.COMMAND, "run", sources / "model.sbit", "-i", sources / "x.npy", "-o", tmp_path]
    with stuck_printing(line, tmp_path) as (process, pipe):
        pipe.close()
        assert process.wait() == -signal.SIGPIPE
    assert snapshot(tmp_path) == {}


def test_a_signal_that_was_ignored_stays_so(sources, tmp_path):
    line = [harness.COMMAND, "run", sources / "model.sbit", "-i", sources / "x.npy", "-o", tmp_path]
    with stuck_printing(line, tmp_path, signal.SIG_IGN) as (process, pipe):
        process.send_signal(signal.SIGHUP)
        pipe.read()
        assert process.wait() == 0
    assert {path.name for path in tmp_path.iterdir()} == {f"y{number}.npy" for number in range(100)}


@pytest.mark.parametrize("call", ["convert(path, target)", "tune(path, target, feed, max_error=1)"])
def test_python_killed_in_the_middle_of_a_write_leaves_nothing(call, tmp_path):
    script = f"""
target = sys.argv[2]
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
samebit.{call}
"""
    (tmp_path / "old.sbit").write_text("old")
    python(script, ONNX, tmp_path / "old.sbit", status=-signal.SIGXFSZ, TMPDIR=str(tmp_path))
    assert snapshot(tmp_path) == {tmp_path / "old.sbit": b"old"}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
def test_python_killed_while_it_validates_leaves_nothing(number, tmp_path):
    """ONNX Runtime's process gets the signal too. It holds the pipes, so `python` waits for its end."""
    script = f"""
os.setsid()
signal.signal({int(number)}, signal.SIG_DFL)
def kill():
    while not any("input_0.pb" in files for _, _, files in os.walk(os.environ["TMPDIR"])):
        time.sleep(0.001)
    os.killpg(0, {int(number)})
threading.Thread(target=kill, daemon=True).start()
samebit.validate(path, [feed] * 50)
"""
    python(script, ONNX, status=-number, TMPDIR=str(tmp_path))
    assert snapshot(tmp_path) == {}


def test_the_library_leaves_its_hosts_signals_alone(tmp_path):
    script = """
def handling():
    return [line for line in open("/proc/self/status") if line.startswith(("SigBlk", "SigIgn", "SigCgt"))]
threading.Thread().start()  # The C library installs a handler of its own with the first thread.
before = handling()
samebit.convert(path, sys.argv[2])
samebit.tune(path, sys.argv[2], feed, max_error=1, threads=2)
samebit.validate(path, feed)
assert handling() == before
"""
    python(script, ONNX, tmp_path / "model.sbit")
