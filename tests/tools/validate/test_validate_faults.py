"""Planted faults are found: in a model, on either side, and in samebit's own source."""

import json
import platform
import random
import shlex
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.helper import make_node

import harness

MODELS = [
    "blazeface_short_decoded",
    "deeplabv3_mnv2_voc_257",
    "fastestdet_352",
    "mediapipe_face_mesh",
    "mediapipe_hand_landmark",
    "mediapipe_selfie_256",
    "picodet_s_320",
    "sinet_portrait_320",
]


def stored(model, name):
    """The TensorProto of an initializer or a Constant node, if `name` is one."""
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    tensors |= {
        node.output[0]: node.attribute[0].t for node in model.graph.node if node.op_type == "Constant"
    }
    return tensors.get(name)


def attribute(node, name):
    return next((entry for entry in node.attribute if entry.name == name), None)


# Each changes the node and returns True, or leaves a node that it does not suit.


def scale_channel(model, node, rng):
    tensor = stored(model, node.input[1]) if node.op_type == "Conv" else None
    if tensor is not None:
        weights = numpy_helper.to_array(tensor).copy()
        weights[rng.randrange(len(weights))] *= 1.01
        tensor.CopyFrom(numpy_helper.from_array(weights, tensor.name))
    return tensor is not None


def drop_bias(model, node, rng):
    return node.op_type == "Conv" and len(node.input) == 3 and bool(node.input.pop())


def flip_corners(model, node, rng):
    mode = attribute(node, "coordinate_transformation_mode") if node.op_type == "Resize" else None
    if mode is not None:
        mode.s = b"half_pixel" if mode.s == b"align_corners" else b"align_corners"
    return mode is not None


def move_padding(model, node, rng):
    pads = attribute(node, "pads") if node.op_type in ("Conv", "MaxPool") else None
    if pads is None or pads.ints[3] == 0:
        return False
    pads.ints[1] += 1
    pads.ints[3] -= 1
    return True


def swap_activation(model, node, rng):
    if node.op_type not in ("Relu", "Clip", "PRelu", "Sigmoid", "HardSigmoid"):
        return False
    node.op_type = rng.choice(["LeakyRelu", "Elu", "Tanh"])
    del node.input[1:], node.attribute[:]
    return True


CHANGES = [scale_channel, drop_bias, flip_corners, move_padding, swap_activation]


def plant(model, rng):
    for change in rng.sample(CHANGES, len(CHANGES)):
        for node in rng.sample(list(model.graph.node), len(model.graph.node)):
            if change(model, node, rng):
                return change.__name__, node.name or node.output[0]
    raise AssertionError("no change suits the model")


def trial(original, tensor, seed, folder):
    """None if the change reaches no output. Otherwise what went amiss, which is empty if it was found."""
    rng = random.Random(seed)
    model = onnx.load(original)
    change, node = plant(model, rng)
    changed = harness.save_model(model, folder)
    try:
        before, after = (harness.run_onnxruntime(path, [tensor]).values() for path in (original, changed))
    except Exception:  # Such as a padding as large as its pool, which ONNX Runtime refuses.
        return None
    if max(map(harness.error, after, before)) == 0:
        return None
    np.save(folder / "x.npy", tensor)
    flags = ["--input", folder / "x.npy", "--threads", 1]
    if seed % 3 == 0:
        harness.validate(changed, *flags, "--save-reference", folder / "saved", status=None)
        found = harness.validate(original, *flags, "--reference", folder / "saved", status=None)
        blamed = ["other_reference"]
    else:
        onnx_file, deployed = (original, changed) if seed % 3 == 1 else (changed, original)
        sbit = harness.convert(deployed, folder)
        found = harness.validate(onnx_file, "--model", sbit, *flags, status=None)
        blamed = ["other_weights"] if change == "scale_channel" else ["other_weights", "layer_wrong"]
    # The layer is named by its first node, or by the changed one.
    named = found["first_bad_layer"]
    fused = {name for layer in found["layers"] if layer["name"] == named for name in layer["nodes"]}
    is_named = named == node or (change == "swap_activation" and node in fused)
    if not found["passed"] and found["verdict_kind"] in blamed and is_named:
        return ""
    return f"seed {seed}: {change} at {node} of {original.parent.name}: {found['verdict']}"


@pytest.mark.parametrize("seed", range(9))
def test_a_fault_in_the_example_is_named(seed, tmp_path):
    tensor = np.random.default_rng(seed).uniform(-1, 1, (1, 3, 64, 64)).astype("float32")
    assert trial(harness.FIGURE / "figure.onnx", tensor, seed, tmp_path) == ""


@pytest.mark.thorough
def test_faults_in_real_models_are_named(tmp_path):
    folders = [case.values[0] for case in harness.model_folders(lambda folder: folder.name in MODELS)]
    if None in folders:
        pytest.skip("set SAMEBIT_MODELS to a folder of models (see docs/development.md)")
    outcomes = []
    for seed in range(112):
        folder = folders[seed % len(folders)]
        outcomes.append(trial(folder.onnx, folder.tensor(), seed, tmp_path))
    reached = [outcome for outcome in outcomes if outcome is not None]
    print(f"{reached.count('')} of the {len(reached)} faults that reached an output were named")
    assert len(folders) >= 8 and len(reached) >= 100
    assert reached.count("") >= 0.95 * len(reached), [outcome for outcome in reached if outcome]


# The file that is compiled again, the file that is changed, and the change.
SLIPS = [
    ("converter/importers/activations.cpp", None, 'number("alpha", 0.01F)', 'number("alpha", 0.011F)'),
    ("converter/passes/fold_affine.cpp", None, "shift[channel] * factor + addend", "shift[channel] + addend"),
    ("kernels/isa/avx2.cpp", "kernels/simd/avx2.hpp", "_MM_FROUND_TO_NEG_INF", "_MM_FROUND_TO_ZERO"),
]


@pytest.fixture(scope="module")
def faulty_command(tmp_path_factory):
    """The command, linked with three objects whose sources have a slip each."""
    build, folder = harness.COMMAND.parent.parent, tmp_path_factory.mktemp("faulty")
    if not (build / "compile_commands.json").exists():
        pytest.skip("needs the command in its build folder; run ./dev test")
    entries = {
        Path(entry["file"]): entry for entry in json.loads((build / "compile_commands.json").read_text())
    }
    objects = []
    for source, header, right, wrong in SLIPS:
        if source.endswith("avx2.cpp") and platform.machine() != "x86_64":
            continue
        changed = header or source
        code = (harness.ROOT / changed).read_text()
        assert code.count(right) == 1, f"{changed} has changed; choose another slip"
        (folder / changed).parent.mkdir(parents=True, exist_ok=True)
        (folder / changed).write_text(code.replace(right, wrong))
        # The source is a unit of its own, or one of those that a unity unit includes.
        path = harness.ROOT / source
        (unit,) = (unit for unit in entries if unit == path or f'"{path}"' in unit.read_text())
        copy = folder / f"{len(objects)}.cpp"
        copy.write_text(unit.read_text().replace(str(harness.ROOT / changed), str(folder / changed)))
        compiler, *flags = shlex.split(entries[unit]["command"].partition(" -o ")[0])
        objects.append(copy.with_suffix(".o"))
        line = [compiler, f"-I{folder}", *flags, "-O0", "-w", "-c", copy, "-o", objects[-1]]
        subprocess.run(line, cwd=build, check=True)
    # Objects come before libraries, so the linker takes nothing that they define from those.
    commands = subprocess.run(
        ["ninja", "-t", "commands", "samebit"], cwd=build, capture_output=True, text=True
    )
    link = commands.stdout.splitlines()[-1]
    assert "-o bin/samebit " in link
    link = link.replace("-o bin/samebit ", f"{shlex.join(map(str, objects))} -o {folder}/samebit ")
    subprocess.run(link, shell=True, cwd=build, check=True)
    return folder / "samebit"


def test_faults_in_samebit_are_found_and_not_blamed_on_onnxruntime(faulty_command, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    constants = {name: rng.uniform(0.5, 2, 8).astype("float32") for name in "bgsmv"}
    constants["w"] = rng.normal(size=(8, 8, 1, 1)).astype("float32")
    suspects = {
        "importer": [make_node("LeakyRelu", ["a"], ["c"], "suspect")],
        "fusion": [
            make_node("Conv", ["a", "w", "b"], ["n"], "suspect"),
            make_node("BatchNormalization", ["n", "g", "s", "m", "v"], ["c"]),
        ],
        "kernel": [make_node("Floor", ["a"], ["c"], "suspect")],
    }
    has_avx2 = "avx2" in harness.instruction_sets()
    for part, nodes in suspects.items():
        if part == "kernel" and not has_avx2:
            pytest.skip("the importer and the fusion passed, and the kernel with the slip needs AVX2")
        nodes = [
            make_node("MaxPool", ["x"], ["a"], "before", kernel_shape=[1, 2]),
            *nodes,
            make_node("Softmax", ["c"], ["y"], "after"),
        ]
        inputs = {"x": ("float32", (1, 8, 16, 17))}
        model = harness.save_model(harness.make_model(nodes, inputs, ["y"], constants), tmp_path)
        flags = [model, "--isa", "avx2" if has_avx2 else "auto"]
        harness.validate(*flags)
        with monkeypatch.context() as patch:
            patch.setattr(harness, "COMMAND", faulty_command)
            found = harness.validate(*flags, status=1)
        assert found["verdict"] == 'layer "suspect" is wrong', part
        assert ("avx2 kernel" if part == "kernel" else "the converter") in found["details"][1]
