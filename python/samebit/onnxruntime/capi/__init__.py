"""The inner modules of ONNX Runtime that scripts name."""

from samebit.onnxruntime.capi import onnxruntime_pybind11_state

_pybind_state = onnxruntime_pybind11_state

__all__ = ["onnxruntime_pybind11_state"]
