"""The settings of ONNX Runtime that scripts commonly touch, so that they run unchanged.

Only the thread count and `terminate` bear on samebit. The rest tune things that it does not have, and change
no result.
"""

import enum
from dataclasses import dataclass, field

CPU_PROVIDER = "CPUExecutionProvider"


class GraphOptimizationLevel(enum.Enum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.Enum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


# With slots, a setting that samebit cannot honour, such as optimized_model_filepath, is an AttributeError.
@dataclass(slots=True)
class SessionOptions:
    """`intra_op_num_threads` sets the threads. The other fields have no effect."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = True
    log_severity_level: int = 2
    log_verbosity_level: int = 0

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Has no effect."""


@dataclass(slots=True)
class RunOptions:
    """While `terminate` is set, the runs that have these options stop. The other fields have no effect."""

    log_severity_level: int = 2
    log_verbosity_level: int = 0
    # A run reads this byte without the GIL.
    _stop: bytearray = field(default_factory=lambda: bytearray(1), init=False, repr=False)

    @property
    def terminate(self) -> bool:
        return bool(self._stop[0])

    @terminate.setter
    def terminate(self, wanted: bool) -> None:
        self._stop[0] = bool(wanted)


def get_available_providers() -> list[str]:
    return [CPU_PROVIDER]


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(level: int) -> None:
    """Has no effect: samebit prints nothing."""
