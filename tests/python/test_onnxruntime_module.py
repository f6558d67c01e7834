"""samebit.onnxruntime, side by side with ONNX Runtime's own module."""

import inspect
import queue
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.helper import make_node, make_tensor_value_info

import harness

pytest.importorskip("samebit._native", reason="the package is not built; run ./dev test")
import samebit  # noqa: E402
import samebit.onnxruntime  # noqa: E402

pytestmark = pytest.mark.without_command

F32 = np.float32
CPU = "CPUExecutionProvider"
X = np.arange(6, dtype=F32).reshape(2, 3)


def described_model():
    """It has every kind of metadata, and extents that are named, unnamed and fixed."""
    nodes = [make_node("Neg", ["x"], ["y"]), make_node("NonZero", ["x"], ["where"])]
    model = harness.make_model(nodes, {"x": (F32, ["größe", None])}, [])
    model.graph.output.append(make_tensor_value_info("y", onnx.TensorProto.FLOAT, ["größe", "width"]))
    model.graph.output.append(make_tensor_value_info("where", onnx.TensorProto.INT64, [2, "found"]))
    model.producer_name, model.domain, model.model_version = "maker", "org.example", 7
    model.doc_string, model.graph.doc_string = "Of the model.", "Of the graph."
    onnx.helper.set_model_props(model, {"names": "{0: 'person'}", "character": "a\n字\n", "blank": ""})
    return model.SerializeToString()


def one_node(operator, constants=None, **inputs):
    node = make_node(operator, [*inputs, *(constants or {})], ["y"])
    return harness.make_model([node], inputs, ["y"], constants).SerializeToString()


MODEL = described_model()


def plain(value):
    """The value in a form that `==` compares fully."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def metadata(session):
    fields = "producer_name graph_name domain description graph_description version custom_metadata_map"
    return [getattr(session.get_modelmeta(), field) for field in fields.split()]


def tensors(session):
    return [(entry.name, entry.type, entry.shape) for entry in session.get_inputs() + session.get_outputs()]


def with_fields(options, **fields):
    for name, value in fields.items():
        setattr(options, name, value)
    return options


def with_extent(ort, extent):
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("größe", extent)
    return ort.InferenceSession(MODEL, options)


def run_bound(ort, x, y=None, options=None):
    session = ort.InferenceSession(MODEL)
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    if y is not None:
        binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(y))
    session.run_with_iobinding(binding, options)


# Each script takes a module and yields what it sees, which must be the same for both.
SCRIPTS = []


def script(function):
    SCRIPTS.append(function)
    return function


@script
def descriptions(ort):
    session = ort.InferenceSession(MODEL)
    yield from tensors(session) + metadata(session)
    yield str(session.get_inputs()[0]), session.get_overridable_initializers()
    session.get_inputs()[0].shape[0] = 1
    yield {entry: entry.shape for entry in session.get_inputs()}.popitem()[1]
    yield metadata(ort.InferenceSession(one_node("Neg", x=(F32, [1]))))


@script
def element_types(ort):
    for dtype in (bool, np.uint8, np.int8, np.int32, np.int64, np.float16, F32, np.float64):
        session = ort.InferenceSession(one_node("Identity", x=(dtype, [2, 3])))
        value = ort.OrtValue.ortvalue_from_numpy(X.astype(dtype))
        yield tensors(session), value.data_type(), value.element_type(), session.run(None, {"x": value})


@script
def runs(ort):
    session = ort.InferenceSession(path_or_bytes=MODEL, providers=[CPU], disabled_optimizers=["Any"])
    for names in (None, [], ["where"], ("where", "y", "where")):
        yield session.run(output_names=names, input_feed={"x": X})
    for x in (X.T, X.tolist(), X[:0]):
        yield session.run(["y"], {"x": x}, ort.RunOptions())
    values = session.run_with_ort_values(None, {"x": ort.OrtValue.ortvalue_from_numpy(X)})
    yield [value.numpy() for value in values]


@script
def runs_in_the_background(ort):
    session = ort.InferenceSession(MODEL, with_fields(ort.SessionOptions(), intra_op_num_threads=2))
    answers, wrong = queue.Queue(), X.astype(np.int32)
    for x in (X, wrong):
        session.run_async(["y"], {"x": x}, lambda *answer: answers.put(answer), "mine")
        outputs, user_data, error = answers.get(timeout=harness.TIMEOUT_SECONDS)
        yield outputs, user_data, bool(error)


@script
def providers(ort):
    for wanted in (None, [CPU], [(CPU, {})], ["CUDAExecutionProvider", CPU]):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            session = ort.InferenceSession(MODEL, providers=wanted)
            session.set_providers(wanted)
        yield [str(warning.message).split(".")[0] for warning in caught]
        yield session.get_providers(), session.get_provider_options(), session.run(None, {"x": X})
        yield session._providers, session._provider_options, session._model_path
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield ort.InferenceSession(MODEL, providers=[CPU], provider_options={"a": 1, "b": 2}).get_providers()
    yield ort.get_device(), CPU in ort.get_available_providers(), ort.__version__, ort.package_name


@script
def options(ort):
    for kind in ("SessionOptions", "RunOptions"):
        fields = inspect.getmembers(getattr(onnxruntime, kind), inspect.isdatadescriptor)
        yield {name: str(getattr(getattr(ort, kind)(), name)) for name, _ in fields if name[0] != "_"}
    for kind in (ort.GraphOptimizationLevel, ort.ExecutionMode, ort.ExecutionOrder):
        yield {name: int(member) for name, member in kind.__members__.items()}
    chosen = with_fields(ort.SessionOptions(), intra_op_num_threads=1, enable_cpu_mem_arena=False)
    chosen.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    chosen.add_session_config_entry("session.intra_op.allow_spinning", "0")
    kept = ort.InferenceSession(MODEL, chosen).get_session_options()
    chosen.intra_op_num_threads = 2
    yield kept.intra_op_num_threads, kept.get_session_config_entry("session.intra_op.allow_spinning")
    yield ort.InferenceSession(MODEL, kept).run(None, {"x": X})


@script
def overridden_extents(ort):
    session = with_extent(ort, 2)
    yield tensors(session), session.run(None, {"x": X})


@script
def values(ort):
    array = X.copy()
    value = ort.OrtValue.ortvalue_from_numpy(array, "cpu", 0)
    yield value.shape(), value.device_name(), value.tensor_size_in_bytes(), value.has_value()
    yield value.is_tensor(), value.is_sparse_tensor(), value.is_tensor_sequence()
    yield value.data_ptr() == array.ctypes.data
    value.update_inplace(X + 1)
    yield array, value.numpy(), np.asarray(value), np.from_dlpack(value)
    yield ort.OrtValue.ortvalue_from_numpy(X.T).numpy(), ort.OrtValue.from_dlpack(array).numpy()
    yield ort.OrtValue.ortvalue_from_numpy_with_onnx_type(X, onnx.TensorProto.INT32).numpy()
    for element_type in (F32, onnx.TensorProto.INT64):
        made = ort.OrtValue.ortvalue_from_shape_and_type([4, 1], element_type)
        yield made.shape(), made.data_type()


@script
def bindings_whose_outputs_the_run_makes(ort):
    session, x = ort.InferenceSession(MODEL), X + 1
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("where")
    binding.bind_output("y", "cpu")
    yield [value.has_value() for value in binding.get_outputs()]
    session.run_with_iobinding(binding)
    copies, held = binding.copy_outputs_to_cpu(), binding.get_outputs()[1]
    x += 10
    session.run_with_iobinding(binding)
    yield copies, held.numpy()

    # A recurrent model's state goes round like this.
    binding.bind_ortvalue_input("x", held)
    binding.clear_binding_outputs()
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    yield binding.copy_outputs_to_cpu(), held.numpy()


@script
def bindings_to_the_callers_memory(ort):
    session, x, y = ort.InferenceSession(MODEL), X.copy(), np.zeros_like(X)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, F32, x.shape, x.ctypes.data)
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    for _ in range(2):
        x += 1
        session.run_with_iobinding(binding)
        yield y, binding.get_outputs()[0].data_ptr() == y.ctypes.data
    run_bound(ort, X, y)
    yield y


@pytest.mark.parametrize("steps", SCRIPTS, ids=lambda steps: steps.__name__)
def test_a_script_sees_what_it_sees_in_onnxruntime(steps):
    ours, theirs = ([plain(seen) for seen in steps(ort)] for ort in (samebit.onnxruntime, onnxruntime))
    assert ours == theirs


def run(ort, feed, names=None, model=MODEL, options=None):
    return ort.InferenceSession(model).run(names, feed, options)


def terminated(ort):
    return with_fields(ort.RunOptions(), terminate=True)


ADD = one_node("Add", a=(F32, ["m"]), b=(F32, ["n"]))
GATHER = one_node("Gather", x=(F32, [3]), at=(np.int64, [1]))
MISTAKES = {
    "no such file": lambda ort: ort.InferenceSession(str(harness.FIGURE / "absent.onnx")),
    "another kind of file": lambda ort: ort.InferenceSession(harness.ROOT / "LICENSE"),
    "half a model": lambda ort: ort.InferenceSession(MODEL[: len(MODEL) // 2]),
    "an empty model": lambda ort: ort.InferenceSession(b""),
    "a node that lacks an input": lambda ort: ort.InferenceSession(one_node("Add", x=(F32, [1]))),
    "a number for a model": lambda ort: ort.InferenceSession(3),
    "providers for options": lambda ort: ort.InferenceSession(MODEL, [CPU]),
    "a number for a provider": lambda ort: ort.InferenceSession(MODEL).set_providers([3]),
    "too few provider options": lambda ort: ort.InferenceSession(MODEL).set_providers([CPU], []),
    "an unknown option": lambda ort: with_fields(ort.SessionOptions(), threads=1),
    "an unknown entry": lambda ort: ort.SessionOptions().get_session_config_entry("absent"),
    "a missing input": lambda ort: run(ort, {}),
    "a missing input in the background": lambda ort: ort.InferenceSession(MODEL).run_async([], {}, print, 0),
    "an unknown input": lambda ort: run(ort, {"x": X, "z": X}),
    "an unknown output": lambda ort: run(ort, {"x": X}, ["z"]),
    "another type": lambda ort: run(ort, {"x": X.astype(np.float64)}),
    "another rank": lambda ort: run(ort, {"x": X[0]}),
    "another extent": lambda ort: run(ort, {"x": X[0, :2], "at": [0]}, model=GATHER),
    "another extent than the override": lambda ort: with_extent(ort, 1).run(None, {"x": X}),
    "shapes that a layer refuses": lambda ort: run(ort, {"a": X[0], "b": X[0, :2]}, model=ADD),
    "an index out of range": lambda ort: run(ort, {"x": X[0], "at": [7]}, model=GATHER),
    "a number for run options": lambda ort: run(ort, {"x": X}, options=3),
    "terminate": lambda ort: run(ort, {"x": X}, options=terminated(ort)),
    "terminate with a binding": lambda ort: run_bound(ort, X, X.copy(), terminated(ort)),
    "no bound output": lambda ort: run_bound(ort, X),
    "a bound input of another type": lambda ort: run_bound(ort, X.astype(np.int32), X.copy()),
    "a bound output of another type": lambda ort: run_bound(ort, X, X.astype(np.int32)),
    "a bound output of another shape": lambda ort: run_bound(ort, X, X[:1].copy()),
    "binding an unknown input": lambda ort: ort.InferenceSession(MODEL).io_binding().bind_cpu_input("z", X),
    "a value on a GPU": lambda ort: ort.OrtValue.ortvalue_from_numpy(X, "cuda"),
    "a value from a list": lambda ort: ort.OrtValue.ortvalue_from_numpy([1.0]),
    "a complex value": lambda ort: ort.OrtValue.ortvalue_from_numpy(X.astype(np.complex64)),
    "an update of another size": lambda ort: ort.OrtValue.ortvalue_from_numpy(X.copy()).update_inplace(X[0]),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_raises_the_class_that_onnxruntime_raises(mistake):
    def raised(ort):
        classes = vars(ort.capi.onnxruntime_pybind11_state)
        with pytest.raises(Exception) as caught:  # noqa: B017
            MISTAKES[mistake](ort)
        is_its_own = classes.get(caught.typename) is caught.type
        return caught.typename, is_its_own and str(caught.value).split(" : ")[:3]

    assert raised(samebit.onnxruntime) == raised(onnxruntime)


def test_what_samebit_cannot_honour_is_not_passed_over(tmp_path):
    ort = samebit.onnxruntime
    state = ort.capi.onnxruntime_pybind11_state
    with pytest.warns(UserWarning, match="optimized_model_filepath"):
        path = str(tmp_path / "optimized.onnx")
        ort.InferenceSession(MODEL, with_fields(ort.SessionOptions(), optimized_model_filepath=path))
    with pytest.warns(UserWarning, match="profile"):
        ort.InferenceSession(MODEL, with_fields(ort.SessionOptions(), enable_profiling=True))
    with pytest.warns(UserWarning, match="arithmetic"):
        ort.SessionOptions().add_session_config_entry("session.set_denormal_as_zero", "1")
    with pytest.raises(TypeError, match="this module's RunOptions"):
        run(ort, {"x": X}, options=terminated(onnxruntime))
    with pytest.raises(state.NotImplemented, match="Unheard"):
        ort.InferenceSession(one_node("Unheard", x=(F32, [1])))
    with pytest.raises(RuntimeError, match="cuda"):
        ort.InferenceSession(MODEL).io_binding().bind_output("y", "cuda")
    inputs = {"x": (F32, [3]), "w": (F32, [3])}
    replaceable = harness.make_model([make_node("Add", ["x", "w"], ["y"])], inputs, ["y"], {"w": X[0]})
    with pytest.raises(state.InvalidArgument, match='no input "w"'):
        run(ort, {"x": X[0], "w": X[1]}, model=replaceable.SerializeToString())


def test_an_output_that_the_run_made_may_change_its_shape():
    session = samebit.onnxruntime.InferenceSession(MODEL)
    binding = session.io_binding()
    binding.bind_output("y")
    for x in (X, X[:1]):
        binding.bind_cpu_input("x", x)
        session.run_with_iobinding(binding)
        assert plain(binding.copy_outputs_to_cpu()) == plain([-x])


def test_it_takes_the_keywords_and_gives_the_bits_of_the_plain_package():
    path, feed = harness.FIGURE / "figure.onnx", {"image": np.full((1, 3, 32, 32), 0.3, F32)}
    session = samebit.onnxruntime.InferenceSession(path, threads=1, isa="scalar")
    assert plain(session.run(None, feed)) == plain(samebit.InferenceSession(path).run(None, feed))
    with pytest.raises(samebit.Error, match="avx9"):
        samebit.onnxruntime.InferenceSession(path, isa="avx9")


@pytest.fixture
def onnx_file(tmp_path):
    (tmp_path / "model.onnx").write_bytes(MODEL)
    return tmp_path / "model.onnx"


@pytest.mark.parametrize("settings", [{}, {"precision": "fp16"}, {"optimize": False}], ids=str)
def test_a_converted_file_keeps_the_metadata_and_the_names_of_extents(onnx_file, settings):
    sbit, theirs = onnx_file.with_suffix(".sbit"), onnxruntime.InferenceSession(MODEL)
    samebit.convert(onnx_file, sbit, **settings)
    for source in (onnx_file, sbit, sbit.read_bytes()):
        ours = samebit.onnxruntime.InferenceSession(source)
        assert (tensors(ours), metadata(ours)) == (tensors(theirs), metadata(theirs))


def test_a_file_converted_for_other_shapes_and_outputs_describes_those(onnx_file):
    sbit = onnx_file.with_suffix(".sbit")
    samebit.convert(onnx_file, sbit, input_shapes={"x": (None, 3)}, outputs=["y"])
    described = [("x", "tensor(float)", ["größe", 3]), ("y", "tensor(float)", ["größe", 3])]
    assert tensors(samebit.onnxruntime.InferenceSession(sbit)) == described


def test_the_plain_package_names_no_extent():
    assert [shape for _, _, shape in tensors(samebit.InferenceSession(MODEL))] == [[None, None]] * 2 + [
        [2, None]
    ]


@pytest.mark.parametrize("folder", harness.model_folders())
def test_a_trained_model_is_described_as_in_onnxruntime(folder):
    ours = samebit.onnxruntime.InferenceSession(folder.onnx)
    theirs = onnxruntime.InferenceSession(
        folder.onnx, with_fields(onnxruntime.SessionOptions(), log_severity_level=3)
    )
    assert metadata(ours) == metadata(theirs)
    inputs = len(theirs.get_inputs())
    assert tensors(ours)[:inputs] == tensors(theirs)[:inputs]
    for (*own, own_shape), (*wanted, shape) in zip(tensors(ours), tensors(theirs), strict=True):
        assert own == wanted
        for own_extent, extent in zip(own_shape, shape, strict=True):
            knows_more = isinstance(own_extent, int) and not isinstance(extent, int)
            assert own_extent == extent or knows_more, own


# What ONNX Runtime has and samebit lacks, by where it would be. docs/python.md sums this up.
LACKING = {
    "the module": """
        AdapterFormat LoraAdapter ModelCompiler ModelPackage ModelPackageComponentContext ModelPackageContext
        ModelPackageOptions ModelPackageWriteMode OrtAllocatorType OrtArenaCfg OrtCompileApiFlags OrtDevice
        OrtDeviceMemoryType OrtDeviceVendorId OrtEpAssignedNode OrtEpAssignedSubgraph OrtEpContextData
        OrtEpContextDataBuffer OrtEpDevice OrtExecutionProviderDevicePolicy OrtExternalInitializerInfo
        OrtHardwareDevice OrtHardwareDeviceType OrtMemType OrtMemoryInfo OrtMemoryInfoDeviceType
        OrtSparseFormat OrtSyncStream SessionIOBinding SparseTensor copy_tensors create_and_register_allocator
        create_and_register_allocator_v2 get_ep_devices import_capi_exception print_debug_info
        register_execution_provider_library set_default_logger_callback set_global_thread_pool_sizes
        unregister_execution_provider_library""",
    "InferenceSession": """
        get_input_epdevices get_input_memory_infos get_output_memory_infos get_provider_graph_assignment_info
        get_tuning_results release_captured_graph run_with_ortvaluevector set_ep_dynamic_options
        set_tuning_results""",
    "SessionOptions": """
        add_external_initializers add_external_initializers_from_files_in_memory
        add_free_dimension_override_by_denotation add_initializer add_provider add_provider_for_devices
        clear_ep_context_data_read_func register_custom_ops_library set_ep_context_data_read_func
        set_load_cancellation_flag set_provider_selection_policy set_provider_selection_policy_delegate""",
    "RunOptions": "add_active_adapter",
    "IOBinding": "get_outputs_as_ortvaluevector",
    "OrtValue": "as_sparse_tensor ort_value_from_sparse_tensor",
}


def public_names(ort):
    session = ort.InferenceSession(MODEL)
    objects = [session, session.get_inputs()[0], session.get_modelmeta(), session.io_binding()]
    objects += [ort.SessionOptions(), ort.RunOptions(), ort.OrtValue.ortvalue_from_numpy(X)]
    names = {type(each).__name__: dir(each) for each in objects}
    # Which submodules show depends on what has been imported.
    names["the module"] = [name for name, value in vars(ort).items() if not inspect.ismodule(value)]
    classes = inspect.getmembers(ort.capi.onnxruntime_pybind11_state, inspect.isclass)
    names["exceptions"] = [name for name, kind in classes if issubclass(kind, Exception)]
    return {place: {name for name in found if name[0] != "_"} for place, found in names.items()}


def test_it_lacks_exactly_the_listed_public_names():
    ours, theirs = public_names(samebit.onnxruntime), public_names(onnxruntime)
    lacking = {place: names - ours[place] for place, names in theirs.items() if names - ours[place]}
    assert lacking == {place: set(names.split()) for place, names in LACKING.items()}


def python(code):
    """What a new interpreter prints. It runs where the package is, and so finds it."""
    line = [sys.executable, "-c", code]
    done = subprocess.run(line, cwd=Path(samebit.__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


INSTALLED = """
import importlib.metadata, importlib.util, sys
import samebit.onnxruntime as ours
assert "onnxruntime" not in sys.modules
ours.install()
ours.install()

import onnxruntime
import onnxruntime.capi.onnxruntime_pybind11_state as state
from onnxruntime import InferenceSession
from onnxruntime.capi._pybind_state import Fail
from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession as Inner
assert onnxruntime is ours and InferenceSession is Inner is ours.InferenceSession
assert state is ours.capi.onnxruntime_pybind11_state and Fail is state.Fail
assert importlib.util.find_spec("onnxruntime").origin == ours.__file__
assert importlib.util.find_spec("onnxruntime.quantization") is None
assert not any(importlib.metadata.distributions(name="onnxruntime-gpu"))
assert "onnxruntime" in importlib.metadata.packages_distributions()["onnxruntime"]
print(importlib.metadata.version("onnxruntime"))
"""


@pytest.mark.parametrize("beside_onnxruntime", [True, False])
def test_install_makes_every_way_of_finding_onnxruntime_find_samebit(beside_onnxruntime):
    hide = "import samebit, sys; sys.path = [p for p in sys.path if not p.endswith('-packages')]\n"
    hide += "import importlib.util; assert importlib.util.find_spec('onnxruntime') is None\n"
    printed = python(INSTALLED if beside_onnxruntime else hide + INSTALLED)
    assert printed == samebit.onnxruntime.__version__ + "\n"


def test_install_warns_when_it_comes_too_late():
    code = "import onnxruntime, samebit.onnxruntime as ours; ours.install()\n"
    printed = python(code + "import onnxruntime; assert onnxruntime is ours")
    assert "call install() first" in printed


def test_validate_asks_the_real_onnxruntime_after_install():
    """With another version for samebit's module, the report shows which of the two answered."""
    code = "import samebit.onnxruntime as ours; ours.install(); ours.__version__ = '0'; import samebit\n"
    model = str(harness.FIGURE / "figure.onnx")
    report = python(code + f"print(samebit.validate({model!r}, input_shapes=dict(image=(1, 3, 32, 32))))")
    assert f"ONNX Runtime {onnxruntime.__version__}" in report
