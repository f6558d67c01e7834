"""Where ONNX Runtime defines these classes. Some libraries import them from here."""

from samebit.onnxruntime._session import InferenceSession
from samebit.onnxruntime._values import IOBinding, OrtValue

__all__ = ["IOBinding", "InferenceSession", "OrtValue"]
