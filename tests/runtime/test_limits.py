"""Each limit, through the command and through the package. docs/reference/security.md lists them."""

import re
import struct
import sys
import zlib

import numpy as np
import pytest
from onnx import helper
from PIL import Image

import harness
import samebit

FLOATS = {"x": (np.float32, [None])}


def softmaxes(count, inputs=FLOATS):
    names = ["x", *(f"t{i}" for i in range(count))]
    nodes = [helper.make_node("Softmax", [a], [b]) for a, b in zip(names, names[1:], strict=False)]
    return harness.make_model(nodes, inputs, names[-1:])


def nested_branches(depth):
    node = helper.make_node("Neg", ["x"], ["y0"])
    plain = helper.make_graph([], "else", [], [helper.make_empty_tensor_value_info("x")])
    for level in range(depth):
        inner = helper.make_graph([node], "then", [], [helper.make_empty_tensor_value_info(f"y{level}")])
        node = helper.make_node("If", ["c"], [f"y{level + 1}"], then_branch=inner, else_branch=plain)
    return harness.make_model([node], FLOATS, [f"y{depth}"], {"c": True})


def nested_functions(depth, calls):
    """Each function calls the one before it `calls` times."""
    functions, domain, operator = [], "", "Neg"
    for level in range(depth):
        nodes = [helper.make_node(operator, [f"t{i}"], [f"t{i + 1}"], domain=domain) for i in range(calls)]
        domain, operator = "own", f"F{level}"
        functions.append(helper.make_function(domain, operator, ["t0"], [f"t{calls}"], nodes, []))
    model = harness.make_model([helper.make_node(operator, ["x"], ["y"], domain=domain)], FLOATS, ["y"])
    model.functions.extend(functions)
    return model


def refusal_to_convert(model, folder, *flags):
    message = harness.refusal("convert", harness.save_model(model, folder), "-o", folder / "no.sbit", *flags)
    assert not (folder / "no.sbit").exists()
    return message


@pytest.mark.parametrize(
    ("model", "name", "needed"),
    [
        (softmaxes(5), "file_bytes", softmaxes(5).ByteSize()),
        (softmaxes(5), "nodes", 5),
        (nested_functions(3, 3), "nodes", 40),
        (softmaxes(1, {"x": (np.float32, [1, 2, 3])}), "rank", 3),
        (softmaxes(1, {"x": (np.float32, [1000, 1000])}), "memory_bytes", 4_000_000),
        (nested_branches(4), "nesting", 4),
        (nested_functions(4, 1), "nesting", 4),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_model_converts_at_a_limit_and_not_beyond(model, name, needed, tmp_path):
    harness.convert(model, tmp_path, "--limit", f"{name}={needed}")
    assert f"the limit {name}={needed - 1}" in refusal_to_convert(
        model, tmp_path, "--limit", f"{name}={needed - 1}"
    )


def test_the_defaults_refuse_and_can_be_raised(tmp_path):
    deep, huge = nested_functions(128, 1), softmaxes(1, {"x": (np.float32, [1 << 33])})
    assert "nesting=32" in refusal_to_convert(deep, tmp_path)
    harness.convert(deep, tmp_path, "--limit", "nesting=128")
    assert f"memory_bytes={16 << 30}" in refusal_to_convert(huge, tmp_path)
    harness.convert(huge, tmp_path, "--limit", "memory_bytes=32g")
    assert "rank=12" in refusal_to_convert(softmaxes(1, {"x": (np.float32, [1] * 13)}), tmp_path)

    with open(tmp_path / "sparse.sbit", "wb") as file:
        file.truncate((8 << 30) + 1)
    assert f"file_bytes={8 << 30}" in harness.refusal("inspect", tmp_path / "sparse.sbit")


def test_a_small_file_cannot_grow_into_any_graph(tmp_path):
    billions = nested_functions(30, 2)
    assert "nodes=1000" in refusal_to_convert(billions, tmp_path, "--limit", "nodes=1000")
    billions.graph.node[0].name = "n" * 100_000  # It becomes part of the name of every layer.
    assert "the graph alone" in refusal_to_convert(billions, tmp_path, "--limit", "memory_bytes=4M")


def test_a_model_that_converts_under_a_limit_opens_under_it(tmp_path):
    node = helper.make_node("LogSoftmax", ["x"], ["y"], axis=1)
    one_node = harness.make_model([node], {"x": (np.float32, [2, 3, 4])}, ["y"], opset=11)
    assert "3 layers" in refusal_to_convert(one_node, tmp_path, "--limit", "nodes=2")


def test_input_files(figure, tmp_path):
    def refusal(file, limit):
        return harness.refusal("run", figure, "--input", tmp_path / file, "-o", tmp_path, "--limit", limit)

    for name in ("picture.png", "picture.jpg"):
        Image.new("RGB", (64, 32)).save(tmp_path / name)
        assert "64x32, beyond the limit image_pixels=2047" in refusal(name, "image_pixels=2047")
        harness.run(figure, [tmp_path / name], "--limit", "image_pixels=2K")
    zeros = np.zeros((1, 3, 512, 512), np.float32)
    np.save(tmp_path / "large.npy", zeros)
    np.savez_compressed(tmp_path / "small.npz", zeros)
    assert "large.npy: the file has" in refusal("large.npy", "file_bytes=1M")
    assert "it unpacks to" in refusal("small.npz", "memory_bytes=1M")


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


@pytest.mark.parametrize(
    ("chunks", "status"),
    [
        (struct.pack(">I", 1 << 30) + b"tEXt", 2),
        (png_chunk(b"zTXt", b"key\0\0" + zlib.compress(b"x" * 7_000_000)) * 50, 0),
    ],
    ids=["a length that the file lacks", "text that unpacks to 350 MB"],
)
def test_a_small_png_takes_little_memory(chunks, status, figure, tmp_path):
    plain = (harness.FIGURE / "figure.png").read_bytes()
    after_header = 33
    (tmp_path / "odd.png").write_bytes(plain[:after_header] + chunks + plain[after_header:])
    measure = (
        "import resource, subprocess, sys; status = subprocess.run(sys.argv[1:]).returncode; "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(status)"
    )
    arguments = ["run", figure, "--input", tmp_path / "odd.png", "-o", tmp_path]
    done = harness.samebit(*arguments, status=status, prefix=[sys.executable, "-c", measure])
    assert int(done.stdout.split()[-1]) < 100_000  # Kilobytes.


@pytest.mark.parametrize("command", ["inspect", "run", "bench", "validate", "tune"])
def test_every_command_takes_limits(command, figure, tmp_path):
    source = harness.FIGURE / "figure.onnx" if command in ("validate", "tune") else figure
    picture = [] if command == "inspect" else ["--input", harness.FIGURE / "figure.png"]
    output = ["-o", tmp_path / "out"] if command in ("run", "tune") else []
    assert "the limit nodes=3" in harness.refusal(command, source, *picture, *output, "--limit", "nodes=3")


@pytest.mark.parametrize(
    ("setting", "part"),
    [
        ("memory=1G", 'did you mean "memory_bytes"'),
        ("nodes", "needs a whole number"),
        ("nodes=-1", "needs a whole number"),
        ("memory_bytes=1.5G", "needs a whole number"),
        ("file_bytes=99999999T", "needs a whole number"),
        ("rank=13", "at most 12"),
    ],
)
def test_a_mistyped_limit_is_refused(setting, part, figure):
    assert part in harness.refusal("inspect", figure, "--limit", setting)


def test_the_package_takes_limits(figure, tmp_path):
    source, picture = harness.FIGURE / "figure.onnx", harness.FIGURE / "figure.png"
    for call in (
        lambda **limits: samebit.InferenceSession(figure, **limits),
        lambda **limits: samebit.InferenceSession(source.read_bytes(), **limits),
        lambda **limits: samebit.convert(source, tmp_path / "out.sbit", **limits),
        lambda **limits: samebit.validate(source, **limits),
        lambda **limits: samebit.tune(source, tmp_path / "out.sbit", picture, **limits),
    ):
        with pytest.raises(samebit.LimitError, match="nodes=3"):
            call(limits={"nodes": 3})
    with pytest.raises(samebit.InvalidArgumentError, match="there is no limit"):
        samebit.InferenceSession(figure, limits={"layers": 3})
    assert samebit.InferenceSession(figure).get_inputs(), "a limit outlived its call"


@pytest.mark.parametrize("isa", ["auto", "reference"])
def test_a_session_keeps_its_limit_and_the_callers_arrays_do_not_count(isa):
    model = softmaxes(1).SerializeToString()
    session = samebit.InferenceSession(model, isa=isa, limits={"memory_bytes": "1M"})
    with pytest.raises(samebit.LimitError, match="too large"):
        session.run(None, {"x": np.zeros(300_000, np.float32)})
    kept = [session.run(None, {"x": np.zeros(1 << 16, np.float32)})[0] for _ in range(20)]
    assert all((array == 2.0**-16).all() for array in kept)


def test_the_docs_list_every_limit():
    page = (harness.ROOT / "docs/reference/security.md").read_text()
    section = page.split("\n## Limits\n")[1].split("\n## ")[0]
    assert re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE) == re.findall(
        r"\w+", harness.refusal("inspect", "x", "--limit", "x=1").split("the limits are ")[1]
    )
