"""How each runtime converts, loads and runs a model. Only worker processes import the runtimes."""

import importlib.util
import json
import math
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# One whole call, from a NumPy input to NumPy outputs in the order of the ONNX file.
Run = Callable[[Array], list[Array]]


@dataclass(frozen=True)
class Job:
    runtime: str
    route: str
    onnx: str
    folder: str  # Of the converted files.
    tensor: str  # The input's .npy file.
    input_name: str
    output_names: list[str]
    output_shapes: list[list[int]]
    precision: str = "fp32"  # A peer's other one is "fp16", for its arithmetic in fp16 on Arm.
    threads: int = 1
    isa: str = "auto"
    device: str = "cpu"
    numerics: str = "exact"

    def file(self, name: str) -> str:
        return str(Path(self.folder, name))


class Runtime:
    """Creating one imports its library, which is not counted as loading."""

    title: str
    distributions: tuple[str, ...]
    # Ways to run a model, of which none is always the fastest. Each model takes its fastest correct one.
    routes: tuple[str, ...] = ("default",)
    converts_per_route = False
    converts_for_fp16 = False
    has_kernels_per_core = False  # Whether it takes other kernels on a Cortex-A55 than on an A76.

    def convert(self, job: Job) -> None:
        """Writes to job.folder what `load` needs besides the ONNX file."""

    def load(self, job: Job) -> Run:
        raise NotImplementedError


class Samebit(Runtime):
    title = "samebit"
    distributions = ()

    def __init__(self) -> None:
        self.library: Any = importlib.import_module("samebit")

    def load(self, job: Job) -> Run:
        session = self.library.InferenceSession(
            job.file("model.sbit"), threads=job.threads, isa=job.isa, device=job.device, numerics=job.numerics
        )
        return lambda tensor: session.run(None, {job.input_name: tensor})


class OnnxRuntime(Runtime):
    title = "ONNX Runtime"
    distributions = ("onnxruntime",)
    # The level "all" adds a blocked layout to "extended", which slows some models down.
    routes = ("all", "extended")
    converts_for_fp16 = True

    def __init__(self) -> None:
        self.library = importlib.import_module("onnxruntime")

    def convert(self, job: Job) -> None:
        if job.precision == "fp16":
            onnx = importlib.import_module("onnx")
            narrow = importlib.import_module("onnxruntime.transformers.float16").convert_float_to_float16
            onnx.save(narrow(onnx.load(job.onnx), keep_io_types=True), job.file("model.onnx"))

    def load(self, job: Job) -> Run:
        options = self.library.SessionOptions()
        levels = self.library.GraphOptimizationLevel
        options.graph_optimization_level = getattr(levels, f"ORT_ENABLE_{job.route.upper()}")
        options.intra_op_num_threads = job.threads
        options.log_severity_level = 3
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        source = job.onnx if job.precision == "fp32" else job.file("model.onnx")
        session = self.library.InferenceSession(source, options, providers=["CPUExecutionProvider"])
        return lambda tensor: session.run(None, {job.input_name: tensor})


class OpenVino(Runtime):
    title = "OpenVINO"
    distributions = ("openvino",)

    def __init__(self) -> None:
        # Importing the conversion tools, which are optional, would send a usage report.
        sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
        self.library = importlib.import_module("openvino")
        self.core = self.library.Core()
        self.core.get_property("CPU", "FULL_DEVICE_NAME")  # Loads the plug-in.

    def convert(self, job: Job) -> None:
        self.library.save_model(self.core.read_model(job.onnx), job.file("model.xml"), compress_to_fp16=False)

    def load(self, job: Job) -> Run:
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": job.threads,
            "ENABLE_HYPER_THREADING": True,  # Or it would take fewer threads than the others.
            "CPU_DENORMALS_OPTIMIZATION": True,
        }
        request = self.core.compile_model(job.file("model.xml"), "CPU", settings).create_infer_request()
        return lambda tensor: list(request.infer(tensor, share_inputs=True, share_outputs=True).values())


class Mnn(Runtime):
    title = "MNN"
    distributions = ("mnn",)
    routes = ("session", "module")

    def __init__(self) -> None:
        self.library = importlib.import_module("MNN")

    def convert(self, job: Job) -> None:
        # The mnnconvert command is this call, followed by a usage report.
        files = ["--modelFile", job.onnx, "--MNNModel", job.file("model.mnn")]
        importlib.import_module("_tools").mnnconvert(
            ["mnnconvert", "-f", "ONNX", "--optimizePrefer", "2", *files]
        )
        if not Path(job.file("model.mnn")).exists():
            raise RuntimeError("mnnconvert wrote no model")

    def load(self, job: Job) -> Run:
        return self.load_session(job) if job.route == "session" else self.load_module(job)

    def settings(self, job: Job) -> dict[str, object]:
        precision = "high" if job.precision == "fp32" else "low"
        return {"backend": "CPU", "precision": precision, "numThread": job.threads}

    def load_session(self, job: Job) -> Run:
        mnn = self.library
        interpreter = mnn.Interpreter(job.file("model.mnn"))
        session = interpreter.createSession(self.settings(job))
        source = interpreter.getSessionInput(session, job.input_name)
        results = [interpreter.getSessionOutput(session, name) for name in job.output_names]
        layout = mnn.Tensor_DimensionType_Caffe
        hosts = [mnn.Tensor(result, layout) for result in results]

        def run(tensor: Array) -> list[Array]:
            source.copyFrom(mnn.Tensor(tensor.shape, mnn.Halide_Type_Float, tensor, layout))
            interpreter.runSession(session)
            for result, host in zip(results, hosts, strict=True):
                result.copyToHostTensor(host)
            return [host.getNumpyData() for host in hosts]

        return run

    def load_module(self, job: Job) -> Run:
        nn, expr = self.library.nn, self.library.expr
        manager = nn.create_runtime_manager((self.settings(job),))
        module = nn.load_module_from_file(
            job.file("model.mnn"),
            [job.input_name],
            job.output_names,
            runtime_manager=manager,
            shape_mutable=False,
            rearrange=True,
            thread_num=job.threads,
        )
        owners: list[Any] = [manager]  # The arrays point into the variables.

        def run(tensor: Array) -> list[Array]:
            results = module.forward([expr.const(tensor, list(tensor.shape), expr.NCHW)])
            owners[1:] = [expr.convert(result, expr.NCHW) for result in results]
            return [result.read() for result in owners[1:]]

        return run


class Ncnn(Runtime):
    title = "ncnn"
    distributions = ("ncnn", "pnnx")
    # pnnx takes some models only after ONNX Runtime has folded their constants and pads.
    routes = ("exported", "simplified")
    converts_per_route = True
    has_kernels_per_core = True

    def __init__(self) -> None:
        self.library = importlib.import_module("ncnn")

    def convert(self, job: Job) -> None:
        # The package imports PyTorch, but its program converts ONNX without it.
        package = importlib.util.find_spec("pnnx")
        if package is None or package.origin is None:
            raise RuntimeError("pnnx is not installed")
        if job.route == "simplified":
            onnxruntime = OnnxRuntime().library
            options = onnxruntime.SessionOptions()
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
            options.optimized_model_filepath = job.file("model.onnx")
            onnxruntime.InferenceSession(job.onnx, options, providers=["CPUExecutionProvider"])
        else:
            Path(job.file("model.onnx")).symlink_to(job.onnx)
        program = Path(package.origin).with_name("pnnx")
        if status := subprocess.run([program, "model.onnx", "fp16=0"], cwd=job.folder).returncode:
            raise RuntimeError(f"pnnx ended with status {status}")
        for scrap in (*Path(job.folder).glob("*.pnnx.*"), *Path(job.folder).glob("*.onnx")):
            scrap.unlink(missing_ok=True)
        # Only the sample script says which axes pnnx took for the batch.
        script = Path(job.file("model_ncnn.py")).read_text().splitlines()
        lines = [line for line in script if "ex.input(" in line or "out.append(" in line]
        axes = [int(line.partition("batch_index=")[2].partition(")")[0] or -1) for line in lines]
        Path(job.file("batch_axes.json")).write_text(json.dumps(axes))

    def load(self, job: Job) -> Run:
        ncnn = self.library
        net = ncnn.Net()
        net.opt.num_threads = job.threads
        if job.device != "cpu":
            # Without a device, ncnn would use the CPU and not say so.
            if (index := int(job.device.partition(":")[2])) >= ncnn.get_gpu_count():
                raise RuntimeError(f"ncnn does not see {job.device}")
            net.opt.use_vulkan_compute = True
            net.set_vulkan_device(index)
        for option in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_packed", "bf16_storage"):
            setattr(net.opt, f"use_{option}", option.startswith(job.precision))
        if net.load_param(job.file("model.ncnn.param")) or net.load_model(job.file("model.ncnn.bin")):
            raise RuntimeError("ncnn cannot load what pnnx wrote")
        axes = json.loads(Path(job.file("batch_axes.json")).read_text())
        source, *results = [{"batch_index": axis} if axis >= 0 else {} for axis in axes]

        def run(tensor: Array) -> list[Array]:
            with net.create_extractor() as extractor:
                extractor.input("in0", ncnn.Mat(tensor, **source).clone())
                found = [extractor.extract(f"out{index}") for index in range(len(results))]
            if any(status for status, _ in found):
                raise RuntimeError("ncnn failed to extract an output")
            return [np.asarray(mat.numpy(**axis)) for (_, mat), axis in zip(found, results, strict=True)]

        return run


class LiteRt(Runtime):
    title = "LiteRT"
    distributions = ("ai-edge-litert",)
    has_kernels_per_core = True
    # XNNPACK's flags for all the operators that it can take, and for its arithmetic in fp16.
    ALL_OPERATORS = 0x4B
    FORCE_FP16 = 0x4

    def __init__(self) -> None:
        self.library = importlib.import_module("ai_edge_litert.compiled_model")

    def convert(self, job: Job) -> None:
        cache = importlib.import_module("harness").CACHE
        python = importlib.import_module("exports.environments").prepare("onnx2tf", cache / "environments")
        script = Path(__file__).with_name("convert_for_litert.py")
        path = {"PATH": f"{python.parent}:{os.environ['PATH']}"}  # It calls the command onnxsim.
        subprocess.run([python, script, job.onnx, job.tensor, job.folder], env=os.environ | path, check=True)

    def load(self, job: Job) -> Run:
        options = self.library.Options()
        options.cpu_options.num_threads = job.threads
        options.cpu_options.xnnpack_flags = self.ALL_OPERATORS | self.FORCE_FP16 * (job.precision == "fp16")
        model = self.library.CompiledModel.from_file(job.file("model.tflite"), options=options)
        sources, results = model.create_input_buffers(0), model.create_output_buffers(0)
        details = [result.get_tensor_details() for result in results]
        # The converter makes images channels-last. A user would supply them so, and that is not timed.
        tensor = np.load(job.tensor)
        if list(sources[0].get_tensor_details()["shape"]) != list(tensor.shape):
            tensor = np.ascontiguousarray(np.moveaxis(tensor, 1, -1))
        # A model that LiteRT quantized takes bytes of its own scale, which do not change its speed.
        tensor = tensor.astype(sources[0].get_tensor_details()["dtype"])

        def run(_: Array) -> list[Array]:
            sources[0].write(tensor)
            model.run_by_index(0, sources, results)
            outputs = []
            for result, detail, shape in zip(results, details, job.output_shapes, strict=True):
                found = result.read(math.prod(shape), np.dtype(detail["dtype"]).type).reshape(detail["shape"])
                outputs.append(found if list(found.shape) == shape else np.moveaxis(found, -1, 1))
            return outputs

        return run


RUNTIMES: dict[str, type[Runtime]] = {
    "samebit": Samebit,
    "onnxruntime": OnnxRuntime,
    "openvino": OpenVino,
    "mnn": Mnn,
    "ncnn": Ncnn,
    "litert": LiteRt,
}
PEERS = [name for name in RUNTIMES if name != "samebit"]
