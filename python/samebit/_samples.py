"""Samples as the readers of input files take them: a path, or the contents of a .npz file."""

import io
import os
import zipfile
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Sample: TypeAlias = str | os.PathLike[str] | NDArray[Any] | Mapping[str, NDArray[Any]]


def as_files(inputs: Sample | Iterable[Sample]) -> list[tuple[bytes, bytes]]:
    samples = [inputs] if isinstance(inputs, str | os.PathLike | np.ndarray | Mapping) else inputs
    return [as_file(sample, f"sample {i}") for i, sample in enumerate(samples)]


def as_file(sample: Any, label: str) -> tuple[bytes, bytes]:
    if isinstance(sample, str | os.PathLike):
        return os.fsencode(sample), b""
    contents = io.BytesIO()
    # Not numpy.savez, which would take a tensor called "file" for its own argument.
    with zipfile.ZipFile(contents, "w") as archive:
        for name, array in (sample if isinstance(sample, Mapping) else {"arr_0": sample}).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
    return f"<{label}>.npz".encode(), contents.getvalue()
