import importlib.metadata
import os
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

MIRRORED_VERSION = "1.32.0"


class _Distribution(importlib.metadata.Distribution):
    def read_text(self, filename: str) -> str | None:
        metadata = f"Metadata-Version: 2.1\nName: onnxruntime\nVersion: {MIRRORED_VERSION}\n"
        return {"METADATA": metadata, "top_level.txt": "onnxruntime\n"}.get(filename)

    def locate_file(self, path: str | os.PathLike[str]) -> Path:
        return Path(__file__).parents[1] / path


class _DistributionFinder(importlib.metadata.DistributionFinder):
    """Some libraries ask whether the package is installed, and would install it if it were not."""

    def find_spec(self, *arguments: Any) -> None:
        return None

    def find_distributions(self, context: Any = None) -> Iterable[importlib.metadata.Distribution]:
        name = getattr(context, "name", None)
        return [_Distribution()] if name is None or name.lower() == "onnxruntime" else []


def install() -> None:
    """Makes `import onnxruntime` give this module in this process. Call it before importing a library."""
    package = sys.modules["samebit.onnxruntime"]
    present = sys.modules.get("onnxruntime")
    if present is package:
        return
    if present is not None:
        warnings.warn(
            "onnxruntime is imported already, and the modules that did so keep it; call install() first",
            stacklevel=2,
        )
    for name in [name for name in sys.modules if name.startswith("onnxruntime.")]:
        del sys.modules[name]
    sys.modules["onnxruntime"] = package
    sys.modules["onnxruntime.capi"] = package.capi
    for name in ("onnxruntime_inference_collection", "onnxruntime_pybind11_state", "_pybind_state"):
        sys.modules[f"onnxruntime.capi.{name}"] = getattr(package.capi, name)
    sys.meta_path.insert(0, _DistributionFinder())  # Ahead of an installed ONNX Runtime of another version.
