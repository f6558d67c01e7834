"""The Python package, as `./dev test` builds it in build/release/python."""

import gc
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx.helper import make_node

import harness

pytest.importorskip("samebit._native", reason="the package is not built; run ./dev test")
import samebit  # noqa: E402

F32 = np.float32
ONNX = harness.FIGURE / "figure.onnx"
IMAGE = np.random.default_rng(0).uniform(-1, 1, (1, 3, 64, 48)).astype(F32)


def bits(arrays):
    return [(array.dtype, array.shape, array.tobytes()) for array in arrays]


def echo(dtype, shape):
    model = harness.make_model([make_node("Identity", ["x"], ["y"])], {"x": (dtype, shape)}, ["y"])
    return samebit.InferenceSession(model.SerializeToString())


@pytest.fixture(scope="module")
def expected(figure):
    return bits(harness.run(figure, [IMAGE]).arrays)


@pytest.fixture
def session(figure):
    return samebit.InferenceSession(figure, threads=2)


def test_script_for_onnxruntime_runs_with_only_its_import_changed():
    def script(ort):
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        session = ort.InferenceSession(str(ONNX), sess_options=options, providers=["CPUExecutionProvider"])
        names = [entry.name for entry in session.get_outputs()][::-1]
        outputs = session.run(output_names=names, input_feed={session.get_inputs()[0].name: IMAGE})
        described = [(e.name, e.type, len(e.shape)) for e in session.get_inputs() + session.get_outputs()]
        return dict(zip(names, outputs, strict=True)), described

    (outputs, described), (reference, reference_described) = script(samebit), script(onnxruntime)
    harness.assert_close(outputs, reference)
    assert described == reference_described


def test_every_source_gives_the_bits_of_the_command(figure, expected):
    for source in (figure, str(figure), figure.read_bytes(), ONNX, ONNX.read_bytes()):
        assert bits(samebit.InferenceSession(source).run(None, {"image": IMAGE})) == expected


def test_each_instruction_set_gives_the_bits_of_the_command(figure, expected, isas):
    for isa in isas:
        assert bits(samebit.InferenceSession(figure, isa=isa).run([], {"image": IMAGE})) == expected


def test_convert_writes_the_bytes_of_the_command(tmp_path):
    path = tmp_path / os.fsdecode(b"not utf-8 \xff.sbit")
    shapes = {"image": (1, 3, None, 32)}
    samebit.convert(
        ONNX, path, input_shapes=shapes, outputs=["mask"], mean=np.arange(3), std=[4, 5, 6], bgr=True
    )
    flags = "--input-shape image=1,3,?,32 --outputs mask --mean 0,1,2 --std 4,5,6 --bgr".split()
    assert path.read_bytes() == harness.convert(ONNX, tmp_path, *flags).read_bytes()
    assert samebit.InferenceSession(path).get_inputs()[0].shape == [1, 3, None, 32]


def test_warnings_are_python_warnings(tmp_path, figure, capfd):
    model = harness.make_model([make_node("Relu", ["x"], ["y"])], {"x": (F32, [1])}, ["y"], opset=99)
    with pytest.warns(samebit.ConversionWarning, match="99"):
        samebit.convert(harness.save_model(model, tmp_path), tmp_path / "x.sbit")
    with pytest.warns(samebit.ConversionWarning, match="99"):
        samebit.InferenceSession(tmp_path / "model.onnx")
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        samebit.InferenceSession(figure, providers=[("CUDAExecutionProvider", {})])
    assert capfd.readouterr() == ("", "")


def test_any_memory_layout_gives_the_same_bits(session, expected):
    misaligned = np.frombuffer(b"\0" + IMAGE.tobytes(), F32, offset=1).reshape(IMAGE.shape)
    for image in (
        np.asfortranarray(IMAGE),
        IMAGE[:, ::-1].copy()[:, ::-1],
        np.repeat(IMAGE, 2, axis=3)[..., ::2],
        np.frombuffer(IMAGE.tobytes(), F32).reshape(IMAGE.shape),  # Read-only.
        misaligned,
        IMAGE.astype(">f4"),
        IMAGE.tolist(),
    ):
        assert bits(session.run(None, {"image": image})) == expected


@pytest.mark.parametrize("dtype", list("?bBhHiIqQefd"))
@pytest.mark.parametrize("shape", [(), (2, 3), (0, 2)])
def test_every_type_and_odd_shape_goes_in_and_out(dtype, shape):
    tensor = np.arange(1, np.prod(shape) + 1).reshape(shape).astype(dtype)
    assert bits(echo(dtype, ["n"] * len(shape)).run(None, {"x": tensor})) == bits([tensor])


def test_outputs_belong_to_the_caller(figure, expected):
    session = samebit.InferenceSession(figure)
    kept = session.run(None, {"image": IMAGE})
    for output in session.run(None, {"image": -IMAGE}):
        output[...] = 0
    assert bits(session.run(None, {"image": IMAGE})) == expected
    del session
    gc.collect()
    assert bits(kept) == expected


def test_outputs_share_memory_with_no_input_constant_or_other_output():
    nodes = [make_node("Identity", [source], [name]) for source, name in ("xa", "xb", "wc")]
    model = harness.make_model(nodes, {"x": (F32, [2])}, list("abc"), {"w": F32([3, 4])})
    session, x = samebit.InferenceSession(model.SerializeToString()), F32([1, 2])
    for _ in range(2):
        a, b, c = session.run(None, {"x": x})
        a += 10
        c += 10
        assert [array.tolist() for array in (x, a, b, c)] == [[1, 2], [11, 12], [1, 2], [13, 14]]


@pytest.mark.parametrize(
    ("names", "feed", "message"),
    [
        (None, {}, 'lacks "image"'),
        (None, {"imag": IMAGE}, 'did you mean "image"'),
        (["masks"], {"image": IMAGE}, 'did you mean "mask"'),
        ("mask", {"image": IMAGE}, "as a list"),
        (None, {"image": IMAGE.astype(float)}, "float32, but was given float64"),
        (None, {"image": IMAGE.astype(object)}, "float32, but was given object"),
        (None, {"image": IMAGE[0]}, r"\[3, 64, 48\]"),
        (None, {"image": IMAGE[..., :0, :0]}, r'with input "image" as \[1, 3, 0, 0\]: AveragePool'),
    ],
)
def test_bad_run_names_its_cause_and_leaves_the_session_usable(names, feed, message, session, expected):
    with pytest.raises(samebit.InvalidArgumentError, match=message):
        session.run(names, feed)
    assert bits(session.run(None, {"image": IMAGE})) == expected


def test_a_session_does_not_mind_its_onnx_file_being_rewritten(tmp_path):
    def export(value, shift):
        nodes = [make_node("Add", ["x", "w"], ["y"])]
        model = harness.make_model(
            nodes, {"x": (F32, [4096])}, ["y"], {"w": np.arange(4096, dtype=F32) + value}
        )
        # In one of four places, the weights are aligned, and could be used where they lie.
        model.producer_name = "x" * shift
        return harness.save_model(model, tmp_path)

    for shift in range(1, 5):
        session = samebit.InferenceSession(export(1, shift))
        export(2, shift)
        assert session.run(None, {"x": np.zeros(4096, F32)})[0][0] == 1


def test_a_list_is_not_rounded_to_fit_an_integer_input():
    session = echo(np.int64, [2])
    assert session.run(None, {"x": [1.0, 2]})[0].tolist() == [1, 2]
    for number in (1.7, 2**70, np.nan):
        with pytest.raises(samebit.InvalidArgumentError, match="cannot hold"):
            session.run(None, {"x": [number, 2]})


def test_errors_are_also_pythons_own(tmp_path, figure):
    with pytest.raises(samebit.InvalidArgumentError, match="An image is a PNG"):
        samebit.read_image(ONNX)
    (tmp_path / "empty").touch()
    with pytest.raises(samebit.InvalidArgumentError, match="is empty"):
        samebit.convert(ONNX, tmp_path / "x.sbit", plan=tmp_path / "empty")
    with pytest.raises(samebit.InvalidModelError, match="the model's bytes"):
        samebit.InferenceSession(bytearray(b"nonsense"))
    with pytest.raises(FileNotFoundError, match="did you mean"):
        samebit.InferenceSession(harness.FIGURE / "figur.onnx")
    with pytest.raises(samebit.InvalidModelError, match="PNG image"):
        samebit.convert(harness.FIGURE / "figure.png", tmp_path / "x.sbit")
    with pytest.raises(OSError, match="folder"):
        samebit.convert(ONNX, tmp_path)
    with pytest.raises(ValueError, match="at least 1"):
        samebit.convert(ONNX, tmp_path / "x.sbit", input_shapes={"image": [1, 3, 0, 8]})
    with pytest.raises(ValueError, match="thread"):
        samebit.InferenceSession(figure, threads=-1)


def test_threads_may_share_a_session(session):
    feeds = [{"image": IMAGE[:, :, : 16 + number] * F32(number)} for number in range(32)]
    alone = [bits(session.run(None, feed)) for feed in feeds]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda feed: bits(session.run(None, feed)), feeds)) == alone


def test_run_releases_the_gil(session):
    """With no forced switches, the other thread can only proceed while this one is inside `run`."""
    started, proceeded = threading.Event(), []
    thread = threading.Thread(target=lambda: proceeded.append(started.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread.start()
        started.set()
        for _ in range(2000):
            if not proceeded:
                session.run(None, {"image": IMAGE})
        assert proceeded
    finally:
        sys.setswitchinterval(interval)
        thread.join()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_sessions_work_after_fork(session, figure, expected):
    def child():
        for each in (session, samebit.InferenceSession(figure, threads=2)):
            assert bits(each.run(None, {"image": IMAGE})) == expected

    assert bits(session.run(None, {"image": IMAGE})) == expected  # Starts the threads that a fork loses.
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    process.kill()
    assert process.exitcode == 0
    assert bits(session.run(None, {"image": IMAGE})) == expected


def test_package_carries_the_command(figure):
    environment = os.environ | {"PYTHONPATH": str(Path(samebit.__file__).parent.parent)}
    for arguments in (["inspect", str(figure)], ["inspect", "missing"], ["--version"]):
        line = [sys.executable, "-m", "samebit", *arguments]
        done = subprocess.run(line, capture_output=True, text=True, env=environment)
        own = harness.samebit(*arguments, status=None)
        assert (done.returncode, done.stdout, done.stderr) == (own.returncode, own.stdout, own.stderr)
    assert done.stdout == f"samebit {samebit.__version__}\n"
