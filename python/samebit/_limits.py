import contextlib
from collections.abc import Iterator, Mapping
from typing import TypeAlias

from samebit import _native

# By name, as for `--limit`: {"memory_bytes": 1 << 28} or {"memory_bytes": "256M"}.
Limits: TypeAlias = Mapping[str, int | str]


@contextlib.contextmanager
def within(limits: Limits | None) -> Iterator[None]:
    """Holds this thread's native calls to the limits, and to the defaults of those that are not named."""
    scope = _native.LimitScope()
    for name, amount in (limits or {}).items():
        is_count = type(amount) is int and 0 <= amount < 2**64
        scope.set(name, amount if is_count else str(amount))
    scope.enter()
    try:
        yield
    finally:
        scope.leave()
