import os
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from samebit import _native
from samebit._devices import Device
from samebit._errors import ConversionWarning, InvalidArgumentError
from samebit._limits import Limits, within
from samebit._options import CPU_PROVIDER, RunOptions, SessionOptions

_ONNX_TYPE_NAMES = {"float32": "float", "float64": "double"}
_NEVER_STOP = bytearray(1)


@dataclass(frozen=True)
class NodeArg:
    """An input or output of a model."""

    name: str
    type: str  # As ONNX writes it, such as "tensor(float)".
    shape: list[int | None]  # None is a dynamic extent. The list is empty where even the rank is unknown.


class InferenceSession:
    """Runs a model, with the interface of onnxruntime.InferenceSession.

    Any number of threads may call `run` at once, and one on the CPU keeps working in a forked process.

    Args:
        path_or_bytes: A .sbit file, or an ONNX file to convert in memory, or the bytes of either. A .sbit
            file is mapped, so while the session lives it may be replaced by renaming, but not rewritten.
        sess_options: Its `intra_op_num_threads` serves where `threads` is not given.
        providers: Has no effect on the device. A list that rules out the CPU draws a warning if that is used.
        provider_options: Has no effect.
        threads: Threads per run. By default, one for each of `cores`.
        cores: "auto" for the cores that should make a run faster, "all", "big", "little", or such as "0,4-7".
        isa: The instruction set. It changes speed, never output bits.
        device: "cpu", "vulkan" for the most capable GPU, or an id from `devices()`. With "auto", the
            first run takes the fastest; `device` then holds it, and `choice` says why.
        numerics: "relaxed" lets a GPU use its driver's own arithmetic, and so give other bits.
        pipeline_cache: A file of compiled GPU pipelines. It is read if it exists; see `save_pipeline_cache`.
        limits: What the model and each run may ask for, by name, such as {"memory_bytes": "512M"}.
    """

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes | bytearray | memoryview,
        sess_options: SessionOptions | None = None,
        providers: Sequence[str | tuple[str, Mapping[str, Any]]] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        threads: int | None = None,
        cores: str = "auto",
        isa: Literal["auto", "scalar", "avx2", "avx512", "neon", "reference"] = "auto",
        device: str = "cpu",
        numerics: Literal["exact", "relaxed"] = "exact",
        pipeline_cache: str | os.PathLike[str] | None = None,
        limits: Limits | None = None,
    ) -> None:
        providers = [providers] if isinstance(providers, str) else providers
        wanted = [entry if isinstance(entry, str) else entry[0] for entry in providers or ()]
        if wanted and CPU_PROVIDER not in wanted and device == "cpu":
            missing = " or ".join(wanted)
            warnings.warn(f'samebit has no {missing}, and runs on the CPU; see device="vulkan"', stacklevel=2)
        if threads is None:
            threads = sess_options.intra_op_num_threads if sess_options else 0

        with within(limits):
            self._model, found = _open(path_or_bytes)
        for message in found:
            warnings.warn(message, ConversionWarning, stacklevel=2)
        self._input_types = {name: np.dtype(dtype) for name, dtype, _ in self._model.inputs()}
        self._output_places = {name: place for place, (name, _, _) in enumerate(self._model.outputs())}
        self._settings = _native.session_options(
            threads, isa, device, numerics, os.fsencode(pipeline_cache or ""), cores
        )
        # A run takes a native session from here, or makes one if other threads hold them all. Lists need
        # no lock for that, so a fork cannot leave one held.
        self._idle = [self._model.create_session(self._settings)]
        self.device = Device(*self._idle[0].device())
        self.choice = ""
        self._has_run = False
        if self.device.notice and numerics == "exact":
            warnings.warn(f"{self.device.id} {self.device.notice}", stacklevel=2)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        run_options: RunOptions | None = None,
    ) -> list[NDArray[Any]]:
        """Returns the named outputs, or all of them for None, as arrays that belong to the caller."""
        if input_feed.keys() != self._input_types.keys():
            _check_names("input", list(input_feed), self._input_types)
            missing = '", "'.join(name for name in self._input_types if name not in input_feed)
            raise InvalidArgumentError(f'the input feed lacks "{missing}"')
        if output_names:
            _check_names("output", output_names, self._output_places)
        inputs = [_dense(name, input_feed[name], dtype) for name, dtype in self._input_types.items()]

        session = self._take()
        try:
            outputs = session.run(
                inputs, run_options._stop if isinstance(run_options, RunOptions) else _NEVER_STOP
            )
            if not self._has_run:
                self._note_first_run(session)
        finally:
            self._idle.append(session)
        return [outputs[self._output_places[name]] for name in output_names] if output_names else outputs

    def save_pipeline_cache(self) -> None:
        """Writes what runs have compiled so far to the `pipeline_cache` file, if one was given."""
        session = self._take()
        try:
            session.save_pipeline_cache()
        finally:
            self._idle.append(session)

    def _note_first_run(self, session: _native.Session) -> None:
        self._has_run = True
        self.device, self.choice = Device(*session.device()), session.choice()
        if advice := session.advice():
            warnings.warn(advice, stacklevel=3)

    def _take(self) -> _native.Session:
        try:
            return self._idle.pop()
        except IndexError:
            return self._model.create_session(self._settings)

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(*info) for info in self._model.inputs()]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(*info) for info in self._model.outputs()]

    def get_providers(self) -> list[str]:
        return [CPU_PROVIDER]


def _open(source: str | os.PathLike[str] | bytes | bytearray | memoryview) -> tuple[_native.Model, list[str]]:
    if isinstance(source, bytes | bytearray | memoryview):
        return _native.open_model_bytes(bytes(source))
    return _native.open_model(os.fsencode(source))


def _node_arg(name: str, dtype: str, shape: list[int] | None) -> NodeArg:
    extents = [None if extent < 0 else extent for extent in shape or ()]
    return NodeArg(name, onnx_type_name(dtype), extents)


def onnx_type_name(dtype: str) -> str:
    return f"tensor({_ONNX_TYPE_NAMES.get(dtype, dtype)})"


def _check_names(kind: str, names: Sequence[str], known: Collection[str]) -> None:
    if isinstance(names, str):
        raise InvalidArgumentError(f'{kind} names come as a list: write ["{names}"]')
    for name in names:
        if not isinstance(name, str) or name not in known:
            hint = _native.did_you_mean(str(name), list(known))
            raise InvalidArgumentError(f'there is no {kind} "{name}": the model has {list(known)}{hint}')


def _typed(name: str, value: ArrayLike, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Python's own lists and numbers have no type, so they take the input's."""
    refusal = f'input "{name}" takes an array of {dtype}, which cannot hold the given value'
    try:
        array = np.asarray(value, dtype)
    except (OverflowError, TypeError, ValueError) as error:
        raise InvalidArgumentError(f"{refusal}: {error}") from None
    if dtype.kind != "f" and not np.array_equal(array, value):
        raise InvalidArgumentError(refusal)
    return array


def _dense(name: str, value: ArrayLike, dtype: np.dtype[Any]) -> NDArray[Any]:
    """The value as the runtime reads it. An array that is already so is not copied."""
    array = np.asarray(value) if hasattr(value, "dtype") else _typed(name, value, dtype)
    if array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned:
        return array
    if array.dtype.newbyteorder("=") != dtype:
        raise InvalidArgumentError(
            f'input "{name}" takes {dtype}, but was given {array.dtype}; use .astype(np.{dtype})'
        )
    return np.array(array, dtype, order="C")
