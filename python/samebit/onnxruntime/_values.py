import ctypes
import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from samebit._reference import ELEMENT_TYPES
from samebit._session import onnx_type_name

_NUMPY_TYPES = {number: name for name, number in ELEMENT_TYPES.items()}


def _numpy_type(element_type: DTypeLike | int) -> np.dtype[Any]:
    """The type in this machine's byte order, from a NumPy type or ONNX's number for one."""
    name = _NUMPY_TYPES.get(element_type) if isinstance(element_type, int) else np.dtype(element_type).name
    if name not in ELEMENT_TYPES:
        raise RuntimeError(f"samebit has no element type {element_type}")
    return np.dtype(name)


def _require_cpu(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise RuntimeError(
            f"samebit keeps tensors in the CPU's memory, so the device cannot be {device_type}"
        )


class OrtValue:
    """A tensor in the CPU's memory, which it shares with the array that it was made from."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(
        cls, array: NDArray[Any], /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> "OrtValue":
        """An array that is not dense is copied."""
        _require_cpu(device_type)
        if not isinstance(array, np.ndarray):
            raise RuntimeError(f"an OrtValue is made from a NumPy array, not from {type(array)}")
        return cls(np.asarray(array, _numpy_type(array.dtype), order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: NDArray[Any], /, onnx_element_type: int) -> "OrtValue":
        """The same bytes, as another type of the same size."""
        dtype = _numpy_type(onnx_element_type)
        if dtype.itemsize != data.itemsize:
            raise RuntimeError(f"the elements of {dtype} and of {data.dtype} differ in size")
        return cls.ortvalue_from_numpy(data.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: DTypeLike | int,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> "OrtValue":
        _require_cpu(device_type)
        return cls(np.zeros(shape, _numpy_type(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> "OrtValue":
        return cls(np.from_dlpack(data))

    def numpy(self) -> NDArray[Any]:
        return self._array

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        source, room = np.asarray(data), self._array
        if (source.dtype.name, source.size) != (room.dtype.name, room.size):
            raise RuntimeError(f"the value is {_describe(room)}, so it cannot take {_describe(source)}")
        np.copyto(room, source.reshape(room.shape))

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


class _Unfilled(OrtValue):
    """Stands for a bound output that no run has made yet."""

    def __init__(self) -> None:
        super().__init__(np.empty(0, np.float32))

    def numpy(self) -> NDArray[Any]:
        raise RuntimeError("the output has no value until run_with_iobinding has made it")

    def has_value(self) -> bool:
        return False


def _describe(array: NDArray[Any]) -> str:
    return f"{array.dtype} {list(array.shape)}"


def _value_at(address: int, element_type: DTypeLike | int, shape: Sequence[int]) -> OrtValue:
    dtype = _numpy_type(element_type)
    if any(extent < 0 for extent in shape):
        raise RuntimeError(f"a bound shape cannot have a negative extent, as {list(shape)} has")
    size = math.prod(shape) * dtype.itemsize
    if size > 0 and not address:
        raise RuntimeError("buffer_ptr is a null pointer")
    memory = memoryview((ctypes.c_char * size).from_address(address) if size > 0 else bytearray())
    return OrtValue(np.frombuffer(memory, dtype).reshape(shape))


class IOBinding:
    """Inputs and outputs for `run_with_iobinding`. A bound input is read when the run starts."""

    def __init__(self, session: Any) -> None:
        self._input_names = {tensor.name for tensor in session.get_inputs()}
        self._output_names = {tensor.name for tensor in session.get_outputs()}
        self._inputs: dict[str, OrtValue] = {}
        self._outputs: dict[str, OrtValue] = {}
        self._growable: set[str] = set()  # The outputs whose memory was left to the run.

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self.bind_ortvalue_input(name, OrtValue.ortvalue_from_numpy(arr_on_cpu))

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
            self.bind_ortvalue_output(name, _Unfilled())
            self._growable.add(name)
        elif element_type is None or shape is None:
            raise ValueError("buffer_ptr needs element_type and shape")
        else:
            self.bind_ortvalue_output(name, _value_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._outputs[_known(name, "output", self._output_names)] = ortvalue
        self._growable.discard(name)

    def get_outputs(self) -> list[OrtValue]:
        return list(self._outputs.values())

    def copy_outputs_to_cpu(self) -> list[NDArray[Any]]:
        return [value.numpy().copy() for value in self._outputs.values()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._growable.clear()

    def synchronize_inputs(self) -> None:
        """Has nothing to wait for."""

    def synchronize_outputs(self) -> None:
        """Has nothing to wait for."""

    def _receive(self, arrays: Sequence[NDArray[Any]]) -> None:
        """Takes a run's outputs. As in ONNX Runtime, they overwrite those of the run before."""
        for (name, value), array in zip(list(self._outputs.items()), arrays, strict=True):
            room = value._array
            if value.has_value() and (room.dtype, room.shape) == (array.dtype, array.shape):
                np.copyto(room, array)
            elif name in self._growable:
                self._outputs[name] = OrtValue(array)
            else:
                raise RuntimeError(
                    f'output "{name}" is {_describe(array)}, but is bound to {_describe(room)}'
                )


def _known(name: str, kind: str, names: Collection[str]) -> str:
    if name not in names:
        raise RuntimeError(f'there is no {kind} "{name}": the model has {sorted(names)}')
    return name
