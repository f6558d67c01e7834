"""The `samebit` command."""

import os
import signal
import sys

from samebit import _native


def main() -> int:
    # Python's own handling would wait for the C++ code to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.environ.setdefault("SAMEBIT_PYTHON", sys.executable)  # `validate` looks for ONNX Runtime there.
    return _native.run_command([os.fsencode(argument) for argument in sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
