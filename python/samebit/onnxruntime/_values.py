import ctypes
import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from samebit._reference import ELEMENT_TYPES
from samebit._session import onnx_type_name
from samebit.onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

_NUMPY_TYPES = {number: name for name, number in ELEMENT_TYPES.items()}


def _numpy_type(element_type: DTypeLike | int) -> np.dtype[Any]:
    """A NumPy type, or ONNX's number for one."""
    if isinstance(element_type, int):
        if element_type not in _NUMPY_TYPES:
            raise InvalidArgument(f"samebit has no element type number {element_type}")
        return np.dtype(_NUMPY_TYPES[element_type])
    return np.dtype(element_type)


def _require_cpu(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise RuntimeError(f'samebit keeps tensors in the CPU\'s memory, so the device cannot be "{device_type}"')


class OrtValue:
    """A tensor in the CPU's memory, which it shares with the array that it was made from."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(cls, array: NDArray[Any], /, device_type: str = "cpu", device_id: int = 0) -> "OrtValue":
        _require_cpu(device_type)
        return cls(np.asarray(array, order="C"))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: DTypeLike | int, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        _require_cpu(device_type)
        return cls(np.zeros(shape, _numpy_type(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> "OrtValue":
        return cls(np.from_dlpack(data))

    def numpy(self) -> NDArray[Any]:
        return self._array

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        np.copyto(self._array, np.asarray(data).reshape(self._array.shape), casting="equiv")

    def data_ptr(self) -> int:
        return self._array.ctypes.data

    def device_name(self) -> str:
        return "cpu"

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return onnx_type_name(self._array.dtype.name)

    def element_type(self) -> int:
        return ELEMENT_TYPES[self._array.dtype.name]

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return True

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return False

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._array, dtype) if copy else np.asarray(self._array, dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()


def _value_at(address: int, element_type: DTypeLike | int, shape: Sequence[int]) -> OrtValue:
    dtype = _numpy_type(element_type)
    size = math.prod(shape) * dtype.itemsize
    if size > 0 and not address:
        raise InvalidArgument("buffer_ptr is a null pointer")
    memory = (ctypes.c_char * size).from_address(address) if size > 0 else bytearray()
    return OrtValue(np.frombuffer(memory, dtype).reshape(shape))


class IOBinding:
    """Inputs and outputs for `run_with_iobinding`. A bound input is read when the run starts."""

    def __init__(self, session: Any) -> None:
        self._input_names = {tensor.name for tensor in session.get_inputs()}
        self._output_names = {tensor.name for tensor in session.get_outputs()}
        self._inputs: dict[str, OrtValue] = {}
        self._targets: dict[str, OrtValue | None] = {}  # None leaves the memory to the run.
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self.bind_ortvalue_input(name, OrtValue(arr_on_cpu))

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: DTypeLike | int,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        _require_cpu(device_type)
        self.bind_ortvalue_input(name, _value_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[_known(name, "input", self._input_names)] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: DTypeLike | int | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        _require_cpu(device_type)
        if buffer_ptr is None:
            self._targets[_known(name, "output", self._output_names)] = None
        elif element_type is None or shape is None:
            raise ValueError("buffer_ptr needs element_type and shape")
        else:
            self.bind_ortvalue_output(name, _value_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._targets[_known(name, "output", self._output_names)] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[NDArray[Any]]:
        return [value.numpy().copy() for value in self._results]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._targets.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """Has nothing to wait for."""

    def synchronize_outputs(self) -> None:
        """Has nothing to wait for."""

    def _receive(self, arrays: Sequence[NDArray[Any]]) -> None:
        """Takes a run's outputs, in the order of `_targets`."""
        self._results.clear()
        for (name, target), array in zip(self._targets.items(), arrays, strict=True):
            if target is not None:
                room = target.numpy()
                if (room.dtype, room.shape) != (array.dtype, array.shape):
                    raise RuntimeError(
                        f'output "{name}" is {array.dtype} {list(array.shape)}, '
                        f"but is bound to {room.dtype} {list(room.shape)}"
                    )
                np.copyto(room, array)
            self._results.append(target or OrtValue(array))


def _known(name: str, kind: str, names: Collection[str]) -> str:
    if name not in names:
        raise RuntimeError(f'there is no {kind} "{name}": the model has {sorted(names)}')
    return name
