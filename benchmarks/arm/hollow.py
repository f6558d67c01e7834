"""Hollow programs, which execute the same blocks as the real ones but skip their vector multiply-adds.

Emulating those takes nearly all of the time, and their results seldom steer a branch. Each FMLA or SDOT
becomes a PRFM with a literal address, which the emulator ignores and compilers do not emit. Only the top byte
changes.
"""

import re
import subprocess
from pathlib import Path

import numpy as np

PREFETCH = 0xD8000000
MULTIPLY_ADDS = (
    # Masks and values of the 128-bit FMLA: of floats, of halves, and of either by one element.
    (0xFFE0FC00, 0x4E20CC00),
    (0xFFE0FC00, 0x4E400C00),
    (0xFF40F400, 0x4F001000),
    # And of SDOT: of two vectors, and by one element.
    (0xFFE0FC00, 0x4E809400),
    (0xFFC0F400, 0x4F80E000),
)


def hollow_out(source: Path, copy: Path) -> None:
    data = bytearray(source.read_bytes())
    headers = subprocess.run(["readelf", "-SW", source], capture_output=True, text=True, check=True).stdout
    for offset, size in re.findall(r"PROGBITS\s+\w+ (\w+) (\w+) \w+\s+AX", headers):
        words = np.frombuffer(data, np.uint32, int(size, 16) // 4, int(offset, 16))
        found = np.any([words & mask == value for mask, value in MULTIPLY_ADDS], axis=0)
        # One that stands alone may be working out coordinates.
        found &= np.convolve(found, np.ones(17, np.int8))[8:-8] >= 3 if found.any() else False
        words[found] = words[found] & 0xFFFFFF | PREFETCH
    copy.unlink(missing_ok=True)
    copy.write_bytes(data)
    copy.chmod(0o755)


def restored(word: int) -> int:
    if word & 0xFF000000 != PREFETCH:
        return word
    return word & 0xFFFFFF | (0x4E000000 if word & 0x400 else 0x4F000000)
