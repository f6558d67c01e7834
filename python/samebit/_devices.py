from dataclasses import dataclass
from typing import Literal

from samebit import _native


@dataclass(frozen=True)
class Device:
    """A processor that models can run on."""

    id: str  # For InferenceSession's `device`, such as "cpu" or "vulkan:0".
    name: str
    driver: str
    exactness: Literal["exact", "flushes-subnormals", "inexact", "unusable"]
    notice: str  # Why it is not plainly exact; else empty.
    features: list[str]


def devices() -> list[Device]:
    """The CPU, then each Vulkan device, if there is a driver. It opens and probes them all."""
    return [Device(*fields) for fields in _native.devices()]
