"""The process that hosts samebit survives forks, shortages and its own exit, and is told the cause."""

import json
import os
import re
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

import harness

pytest.importorskip("samebit._native", reason="the package is not built; run ./dev test")
import samebit  # noqa: E402

F32 = np.float32
ONNX = harness.FIGURE / "figure.onnx"
PICTURE = harness.FIGURE / "figure.png"

PRELUDE = """
import os, resource, signal, sys, threading, time
import numpy as np
import samebit

path = sys.argv[1]
feed = {"image": np.random.default_rng(0).uniform(-1, 1, (1, 3, 128, 128)).astype(np.float32)}

def bits(session):
    return [array.tobytes() for array in session.run(None, feed)]

def count_threads():
    return len(os.listdir("/proc/self/task"))

def leave_address_space(size):
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + size, resource.RLIM_INFINITY))

def leave_threads(count):
    if os.getuid() == 0:
        os.setuid(40_000 + os.getpid() % 20_000)  # The limit does not hold for root.
        count += count_threads()
    else:
        count = 0  # The user's other processes count too, so only this much is certain.
    resource.setrlimit(resource.RLIMIT_NPROC, (count, count))
"""


def python(script, *arguments, status=0, **environment):
    """Runs a script in a process of its own, and returns what it printed."""
    package = {"PYTHONPATH": str(Path(samebit.__file__).parent.parent), "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", PRELUDE + script, *map(str, arguments)],
        env=os.environ | package | environment,
        capture_output=True,
        text=True,
        timeout=harness.TIMEOUT_SECONDS,
    )
    assert (done.returncode, done.stderr) == (status, "")
    return done.stdout


def test_a_child_forked_during_a_first_run_can_run(tmp_path):
    """Most of such a run goes to packing the weights."""
    weights = {"w": np.ones((2048, 2048), F32)}
    model = harness.make_model(
        [make_node("MatMul", ["x", "w"], ["y"])], {"x": (F32, [8, 2048])}, ["y"], weights
    )
    script = """
feed = {"x": np.ones((8, 2048), np.float32)}
expected = [np.full((8, 2048), 2048, np.float32).tobytes()]
for delay in (0, 0.0005, 0.001, 0.002, 0.004, 0.008):
    session = samebit.InferenceSession(path, threads=2)
    thread = threading.Thread(target=bits, args=[session])
    thread.start()
    time.sleep(delay)
    if (child := os.fork()) == 0:
        signal.alarm(30)
        os._exit(bits(session) != expected)
    assert os.waitpid(child, 0)[1] == 0
    thread.join()
    assert bits(session) == expected
"""
    python(script, harness.convert(model, tmp_path))


def test_no_function_has_a_static_that_locks():
    """A fork can leave its lock held, and exit destroys it under daemon threads. `made_once` does neither."""
    line = [harness.require("nm", "install binutils"), "--demangle", harness.COMMAND]
    symbols = subprocess.run(line, capture_output=True, text=True, check=True).stdout
    assert "samebit::made_once" in symbols
    found = re.findall(r"guard variable for (samebit::.*\)(?: const)?::\w+)$", symbols, re.MULTILINE)
    assert [name for name in found if "neon_half_kernels" not in name] == []  # It is called at load.


@pytest.mark.parametrize(
    ("shortage", "environment"),
    [
        ("leave_threads(0)", {}),
        ("leave_threads(5)", {}),
        ("leave_address_space(20 << 20)", {}),
        ("leave_address_space(100 << 20)", {}),
        ("leave_address_space(1 << 30)", {"OMP_STACKSIZE": "200 m"}),
        ("leave_address_space(1 << 30)", {"GOMP_STACKSIZE": "2000000"}),
    ],
    ids=str,
)
def test_a_run_makes_do_with_the_threads_that_it_can_have(shortage, environment, figure):
    script = f"""
expected = bits(samebit.InferenceSession(path, threads=1))
sessions = [samebit.InferenceSession(path, threads=threads) for threads in (32, 2, 24)]
{shortage}
for session in sessions * 2:
    assert bits(session) == expected
assert count_threads() < 24
"""
    python(script, figure, **environment)


def test_callers_that_start_at_once_do_not_count_on_the_same_threads(figure):
    script = """
expected = bits(samebit.InferenceSession(path, threads=1))
sessions = [samebit.InferenceSession(path, threads=4) for _ in range(8)]
start, results = threading.Barrier(len(sessions) + 1), []
def call(session):
    start.wait()
    results.append(bits(session))
callers = [threading.Thread(target=call, args=[session]) for session in sessions]
for caller in callers:
    caller.start()
leave_threads(7)
start.wait()
for caller in callers:
    caller.join()
assert results == [expected] * len(sessions)
"""
    python(script, figure)


@pytest.mark.skipif(os.getuid() != 0, reason="only root can become a user whose processes are all known")
def test_processes_that_start_at_once_do_not_count_on_the_same_threads(figure):
    script = """
expected = bits(samebit.InferenceSession(path, threads=1))
session = samebit.InferenceSession(path, threads=8)
leave_threads(19)
for _ in range(10):
    start, go = os.pipe()
    children = []
    for _ in range(8):
        if (child := os.fork()) == 0:
            os.close(go)
            os.read(start, 1)
            os._exit(bits(session) != expected)
        children.append(child)
    os.close(go)
    assert [os.waitpid(child, 0)[1] for child in children] == [0] * 8
"""
    python(script, figure)


def test_threads_are_started_where_there_is_room_and_again_after_a_shortage_or_a_fork(figure):
    script = """
session = samebit.InferenceSession(path, threads=4)
def run_until_threads_start():
    deadline = time.monotonic() + 60
    while count_threads() != 4:
        assert time.monotonic() < deadline
        assert bits(session) == expected
leave_address_space(12 << 20)
expected = bits(session)
assert count_threads() == 1
leave_address_space(1 << 40)
run_until_threads_start()
if (child := os.fork()) == 0:
    leave_threads(0)
    os._exit(bits(session) != expected)
assert os.waitpid(child, 0)[1] == 0
bits(session)
run_until_threads_start()
"""
    python(script, figure, OMP_STACKSIZE="8M")


@pytest.mark.parametrize(
    "call",
    [
        "session.run(None, feed)",
        "session.run(None, {'image': feed['image'][0]})",
        "samebit.InferenceSession(onnx)",
        "samebit.convert(onnx, folder + '/model.sbit')",
        "samebit.tune(onnx, folder + '/model.sbit', feed)",
        "samebit.Preprocessor(session).prepare(samebit.read_image(picture), 'rgb')",
    ],
)
def test_python_exits_cleanly_while_daemon_threads_are_inside(call, figure, tmp_path):
    script = f"""
onnx, picture, folder = sys.argv[2:]
session = samebit.InferenceSession(path, threads=2)
def work():
    while True:
        try:
            {call}
        except samebit.InvalidArgumentError:
            pass
class Lingering:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)  # The threads ask for the GIL while the interpreter shuts down.
sys.modules["lingering"] = Lingering()
for _ in range(2):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.1)
sys.exit(7)
"""
    python(script, figure, ONNX, PICTURE, tmp_path, status=7)


def test_a_model_in_memory_needs_no_file(figure):
    script = """
expected = bits(samebit.InferenceSession(path))
sources = [bytearray(open(name, "rb").read()) for name in sys.argv[1:]]
resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
for source in sources:
    session = samebit.InferenceSession(memoryview(source))
    source[:] = bytes(len(source))
    assert bits(session) == expected
"""
    python(script, figure, ONNX)


def test_a_model_in_memory_is_refused_as_a_file_is(figure):
    whole = figure.read_bytes()
    for source, cause in ((b"", "empty"), (whole[:-100], "truncated"), (PICTURE.read_bytes(), "PNG")):
        with pytest.raises(samebit.InvalidModelError, match=f"^the model's bytes.*{cause}"):
            samebit.InferenceSession(source)
    with pytest.raises(samebit.LimitError, match="^the model's bytes.*file_bytes"):
        samebit.InferenceSession(whole, limits={"file_bytes": 1000})


def hungry_model(kind):
    """The node "hungry" needs 1 GiB, from a small file and a small input."""
    constants = {"shape": np.array([1, 1, 1 << 14, 1 << 14]), "w": np.arange(1 << 14, dtype=F32)}
    nodes = {
        "output": [make_node("Expand", ["x", "shape"], ["y"], "hungry")],
        "arena": [
            make_node("Add", ["x", "w"], ["sums"], "hungry"),
            make_node("TopK", ["sums", "k"], ["y", "where"]),
        ],
        "data": [
            make_node("Expand", ["x", "shape"], ["wide"], "hungry"),
            make_node("NonZero", ["wide"], ["y"]),
        ],
    }[kind]
    return harness.make_model(
        nodes, {"x": (F32, [1, 1, 1 << 14, 1])}, ["y"], constants | {"k": np.array([1])}
    )


def little_memory():
    resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))


@pytest.mark.parametrize("isa", ["auto", "reference"])
@pytest.mark.parametrize("kind", ["output", "arena", "data"])
def test_out_of_memory_names_the_layer_and_the_size(kind, isa, tmp_path):
    sbit = harness.convert(hungry_model(kind), tmp_path)
    message = harness.refusal("bench", sbit, "--isa", isa, "--threads", "1", preexec_fn=little_memory)
    assert re.search(r'"hungry": out of memory: it needs 107\d{7} bytes', message)


def test_out_of_memory_in_python_names_the_layer_and_leaves_the_session_usable(tmp_path):
    weights = {"w": np.ones((2048, 2048), F32)}
    nodes = [make_node("MatMul", ["x", "w"], ["y"], "packed")]
    model = harness.make_model(nodes, {"x": (F32, [1, 2048])}, ["y"], weights)
    script = """
feed = {"x": np.ones((1, 2048), np.float32)}
session = samebit.InferenceSession(path, threads=1)
leave_address_space(4 << 20)
try:
    bits(session)
except samebit.OutOfMemoryError as error:
    print(error)
leave_address_space(1 << 40)
assert (session.run(None, feed)[0] == 2048).all()
"""
    message = python(script, harness.convert(model, tmp_path))
    assert re.match(r'MatMul "packed": out of memory: it needs 1\d{7} bytes', message)


def test_out_of_memory_in_a_graph_pass_names_the_layer(tmp_path):
    """The weights fit once as they are read, and not again as the scale is folded into them."""
    weights = np.random.default_rng(0).standard_normal((2048, 1024, 2, 2), F32)  # No scale folds into ones.
    constants = {"w": weights, "s": np.full((2048, 1, 1), 3, F32)}
    nodes = [make_node("Conv", ["x", "w"], ["sums"], "conv"), make_node("Mul", ["sums", "s"], ["y"], "scale")]
    model = harness.make_model(nodes, {"x": (F32, [1, 1024, 4, 4])}, ["y"], constants)
    script = """
for megabytes in range(40, 200, 8):
    leave_address_space(megabytes << 20)
    try:
        samebit.convert(path, sys.argv[2])
        break
    except samebit.OutOfMemoryError as error:
        print(error)
"""
    messages = python(script, harness.save_model(model, tmp_path), tmp_path / "model.sbit")
    assert re.search(r'"(conv|scale)": out of memory: it needs 33554432 bytes', messages)
    assert all(re.search(r"out of memory: .* \d+ bytes", line) for line in messages.splitlines())


@pytest.fixture
def latin_folder(tmp_path):
    """Its name is not UTF-8, and nor is that of the model in it, which has external data."""

    onnx.save(onnx.load(ONNX), tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    (tmp_path / "model.onnx").rename(folder / os.fsdecode(b"mod\xe8le.onnx"))
    (tmp_path / "weights").rename(folder / "weights")
    np.save(folder / os.fsdecode(b"entr\xe9e.npy"), np.random.default_rng(0).random((1, 3, 32, 32), F32))
    return folder


@pytest.mark.parametrize("flags", [[], ["--json"]], ids=str)
def test_commands_take_names_that_are_not_utf8(flags, latin_folder):
    folder = latin_folder
    (source,), (sample,), sbit = folder.glob("*.onnx"), folder.glob("*.npy"), folder / "model.sbit"
    options = {"env": os.environ | {"TMPDIR": str(folder)}}
    harness.samebit("convert", source, "-o", sbit)
    for line in (
        ["inspect", source],
        ["bench", sbit, "-i", sample, "--seconds", "0"],
        [
            "validate",
            source,
            "-i",
            sample,
            "--save-reference",
            folder / "saved",
            "--report",
            folder / "r.html",
        ],
        ["validate", source, "-i", sample, "--model", sbit],
        ["validate", source, "--reference", folder / "saved"],
        ["tune", source, "-i", folder, "-o", sbit, "--plan-out", folder / "plan.json", "--max-error", "1"],
        ["run", sbit, "-i", sample, "-o", folder / "out"],
    ):
        done = harness.samebit(*line, *flags, **options)
        assert "refuse" not in done.stderr
        assert json.loads(done.stdout) if flags else done.stdout
    assert (folder / "out/mask.npy").exists()
    assert ("not UTF-8" in done.stderr) == bool(flags)


def test_python_takes_names_that_are_not_utf8(latin_folder):
    folder = latin_folder
    (source,), (sample,), sbit = folder.glob("*.onnx"), folder.glob("*.npy"), folder / "model.sbit"
    samebit.convert(source, sbit)
    assert samebit.InferenceSession(sbit).get_inputs() == samebit.InferenceSession(source).get_inputs()
    assert samebit.validate(source, sample, model=sbit, report=folder / "report.html")
    assert samebit.tune(source, sbit, folder, max_error=1)["samples"] == 1
    with pytest.raises(samebit.NotFoundError, match=re.escape(r"caf\xe9/absent")):
        samebit.InferenceSession(folder / "absent")
