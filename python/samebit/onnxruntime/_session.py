import copy
import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

import samebit
from samebit import _native
from samebit._options import CPU_PROVIDER
from samebit._session import onnx_type_name
from samebit.onnxruntime._errors import translated
from samebit.onnxruntime._options import RunOptions, SessionOptions
from samebit.onnxruntime._values import IOBinding, OrtValue

Providers: TypeAlias = Sequence[str | tuple[str, Mapping[str, Any]]] | None
ProviderOptions: TypeAlias = Sequence[Mapping[str, Any]] | None
Feed: TypeAlias = Mapping[str, ArrayLike | OrtValue]

# Those that samebit.InferenceSession takes. ONNX Runtime passes over any keyword that it does not know.
_OWN_KEYWORDS = ("threads", "cores", "isa", "device", "numerics", "pipeline_cache", "limits")

# What ONNX Runtime gives as the version of a model that states none.
_NO_VERSION = 2**63 - 1


class NodeArg:
    """An input or output of a model."""

    def __init__(self, name: str, type: str, shape: Sequence[int | str | None]) -> None:
        self.name = name
        self.type = type
        self._shape = tuple(shape)

    @property
    def shape(self) -> list[int | str | None]:
        """A dynamic extent is its name, or None if it has none. The list is new: scripts fill it in."""
        return list(self._shape)

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape})"


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class InferenceSession:
    """Runs an ONNX or .sbit model. It also takes the keywords of `samebit.InferenceSession`."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers = None,
        provider_options: ProviderOptions = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(path_or_bytes, str | bytes | os.PathLike):
            raise TypeError(f"a model is a path or bytes, not {type(path_or_bytes)}")
        if not isinstance(sess_options, SessionOptions | None):
            raise TypeError(f"sess_options must be this module's SessionOptions, not {type(sess_options)}")
        # Libraries read these private names of ONNX Runtime's.
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        self._sess_options = options = copy.deepcopy(sess_options or SessionOptions())
        self._providers = [CPU_PROVIDER]
        self._provider_options: dict[str, dict[str, str]] = {CPU_PROVIDER: {}}
        try:
            _check_providers(providers, provider_options)
        except ValueError as error:  # ONNX Runtime too goes on with the CPU, and scripts rely on that.
            warnings.warn(f"{error}; they are passed over", stacklevel=2)
        if options.optimized_model_filepath:
            warnings.warn("samebit writes no optimized_model_filepath; see samebit.convert", stacklevel=2)
        if options.enable_profiling:
            warnings.warn("samebit writes no profile; see `samebit bench --layers`", stacklevel=2)

        settings = {"threads": max(options.intra_op_num_threads, 0)}
        settings |= {name: kwargs[name] for name in _OWN_KEYWORDS if name in kwargs}
        try:
            self._session = samebit.InferenceSession(path_or_bytes, **settings)  # type: ignore[arg-type]
            model = self._session._model
            metadata, stated_inputs, stated_outputs = model.header()
        except samebit.Error as error:
            raise translated(error) from None
        stated = ModelMetadata(*metadata)
        self._model_meta = replace(stated, version=stated.version or _NO_VERSION)
        self._inputs_meta = [_node_arg(info, stated_inputs, options) for info in model.inputs()]
        self._outputs_meta = [_node_arg(info, stated_outputs, options) for info in model.outputs()]
        self._overridden = self._inputs_meta if options._extents else []

    def run(
        self, output_names: Sequence[str] | None, input_feed: Feed, run_options: RunOptions | None = None
    ) -> list[NDArray[Any]]:
        self._check_call(input_feed, run_options)
        feed = {name: x.numpy() if isinstance(x, OrtValue) else x for name, x in input_feed.items()}
        try:
            for tensor in self._overridden:
                _check_extents(tensor, np.shape(feed[tensor.name]))
            return self._session.run(output_names, feed, run_options)
        except samebit.Error as error:
            raise translated(error) from None

    def _check_call(self, input_feed: Feed, run_options: RunOptions | None) -> None:
        if missing := [tensor.name for tensor in self._inputs_meta if tensor.name not in input_feed]:
            raise ValueError(f"Required inputs ({missing}) are missing from input feed ({list(input_feed)}).")
        if run_options is not None and not isinstance(run_options, samebit.RunOptions):
            raise TypeError(f"run_options must be this module's RunOptions, not {type(run_options)}")

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [OrtValue(array) for array in self.run(output_names, input_dict_ort_values, run_options)]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        callback: Callable[[list[NDArray[Any]], Any, str], None],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on a new thread, which then calls `callback(outputs, user_data, error)`."""
        self._check_call(input_feed, run_options)
        feed = dict(input_feed)  # The caller may fill the same dict for its next call.

        def work() -> None:
            try:
                outputs, message = self.run(output_names, feed, run_options), ""
            except Exception as error:  # Whatever it is, the caller is waiting for the callback.
                outputs, message = [], str(error)
            callback(outputs, user_data, message)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def create_ortvalue_from_shape_and_type(
        self,
        shape: Sequence[int],
        element_type: DTypeLike | int,
        device_type: str,
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        return OrtValue.ortvalue_from_shape_and_type(shape, element_type, device_type, device_id, vendor_id)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if not iobinding._outputs:
            raise RuntimeError("no output is bound")
        try:
            arrays = self.run(list(iobinding._outputs), iobinding._inputs, run_options)
        except (samebit.Error, ValueError) as error:
            raise RuntimeError(f"Error in execution: {error}") from None
        iobinding._receive(arrays)

    def get_inputs(self) -> list[NodeArg]:
        return self._inputs_meta

    def get_outputs(self) -> list[NodeArg]:
        return self._outputs_meta

    def get_overridable_initializers(self) -> list[NodeArg]:
        """None: every weight is a constant."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        return self._model_meta

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return self._providers

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._provider_options

    def set_providers(self, providers: Providers = None, provider_options: ProviderOptions = None) -> None:
        """Warns of each provider but the CPU's, as an ONNX Runtime that lacks it does."""
        _check_providers(providers, provider_options)

    def disable_fallback(self) -> None:
        """Has no effect: there is one provider."""

    def enable_fallback(self) -> None:
        """Has no effect: there is one provider."""

    def end_profiling(self) -> str:
        """The path of the profile, which is empty since there is none."""
        return ""

    def get_profiling_start_time_ns(self) -> int:
        return 0


def _check_providers(providers: Providers, provider_options: ProviderOptions) -> None:
    if providers is None:
        return
    entries = [providers] if isinstance(providers, str) else providers
    if not isinstance(entries, Sequence):
        raise ValueError("providers must be a list")
    if provider_options is not None and len(provider_options) != len(entries):
        raise ValueError("providers and provider_options must have the same length")
    for entry in entries:
        name = entry[0] if isinstance(entry, tuple) and len(entry) == 2 else entry
        if not isinstance(name, str):
            raise ValueError("providers must be names, or tuples of a name and a dict")
        if name != CPU_PROVIDER:
            warnings.warn(
                f"Specified provider '{name}' is not in available provider names. samebit runs on the CPU, "
                'unless the session has device="vulkan"',
                stacklevel=3,
            )


def _node_arg(info: "_native.TensorInfo", stated: "_native.StatedShapes", options: SessionOptions) -> NodeArg:
    """What samebit knows of the shape, and where it knows nothing, what the ONNX model states."""
    name, dtype, known = info
    numbers, names = stated.get(name, ([], []))
    known = [-1] * len(numbers) if known is None else known
    shape: list[int | str | None] = [None if extent < 0 else extent for extent in known]
    for axis in range(len(shape) if len(shape) == len(names) else 0):
        if shape[axis] is None:
            symbol = options._extents.get(names[axis], names[axis] or None)
            shape[axis] = numbers[axis] if numbers[axis] >= 0 else symbol
    return NodeArg(name, onnx_type_name(dtype), shape)


def _check_extents(tensor: NodeArg, given: tuple[int, ...]) -> None:
    if any(isinstance(wanted, int) and wanted != n for wanted, n in zip(tensor.shape, given, strict=False)):
        raise samebit.InvalidArgumentError(
            f'input "{tensor.name}": expected shape {tensor.shape}, given {list(given)}'
        )
