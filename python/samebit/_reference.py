"""Runs ONNX Runtime for `samebit validate`: python _reference.py MODEL FOLDER THREADS.

The command carries this file's text and starts it in a process of its own, so it imports nothing of samebit.
It says its version, then answers each request on its standard input with one line. Tensors travel as files in
FOLDER, which it removes when it ends, since the command may have been killed.
"""

import sys

if __name__ == "__main__":
    del sys.path[0]  # The working folder, whose files must not stand in for packages.

import contextlib
import functools
import json
import os
import shutil
import signal
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# TensorProto.DataType, by NumPy's names.
ELEMENT_TYPES = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "uint16": 4,
    "int16": 5,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
    "uint32": 12,
    "uint64": 13,
}


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, content: bytes) -> bytes:
    return varint(number << 3 | 2) + varint(len(content)) + content


def write_tensor(path: Path, name: str, array: Any) -> None:
    """Writes a TensorProto. Its doc_string aligns the elements, so that they can be read in place."""
    head = b"".join(b"\x08" + varint(extent) for extent in array.shape)
    head += b"\x10" + varint(ELEMENT_TYPES[array.dtype.name]) + field(8, name.encode())
    raw_data = b"\x4a" + varint(array.nbytes)
    with path.open("wb") as file:
        file.write(head + field(12, b" " * (-(len(head) + 2 + len(raw_data)) % 8)) + raw_data)
        file.write(array.ravel().data)  # Not tofile, whose error names no cause.


@functools.cache
def open_session(model: Path, others: tuple[str, ...], threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", os.fsencode(model.parent)
    )
    # Protobuf merges messages that follow each other, so this adds to ModelProto.graph.output.
    outputs = field(7, b"".join(field(12, field(1, name.encode())) for name in others))
    # ONNX Runtime takes no path that is not UTF-8.
    source = model.read_bytes() + outputs if others or not str(model).isascii() else str(model)
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def answer(model: Path, folder: Path, threads: int, request: dict[str, Any]) -> str:
    import numpy

    inputs = {}
    for number, name in enumerate(request["inputs"]):
        path = folder / f"input_{number}.npy"
        inputs[name] = numpy.load(path)
        path.unlink()
        write_tensor(path.with_suffix(".pb"), name, inputs[name])
    names = request["outputs"] + request["others"]
    try:
        arrays = open_session(model, tuple(request["others"]), threads).run(names, inputs)
    except Exception as refusal:  # ONNX Runtime's exceptions have no base of their own.
        return f"refused {refusal}"
    for number, (name, array) in enumerate(zip(names, arrays)):  # noqa: B905 (any Python 3 may run this)
        if isinstance(array, numpy.ndarray) and array.dtype.name in ELEMENT_TYPES:
            kind = "output" if number < len(request["outputs"]) else "tensor"
            write_tensor(folder / f"{kind}_{number}.pb", name, array)
    if request["with_layers"]:
        (folder / "with_layers").touch()
    return "done"


def requests() -> Iterator[dict[str, Any]]:
    lines: list[bytes] = []
    for line in sys.stdin.buffer:
        lines.append(line)
        if line == b"\n":
            yield json.loads(b"".join(lines))
            lines.clear()


def end_on_signal(root: Path) -> None:
    """The command starts this process with these signals blocked. One that it ignores stays ignored."""
    endings = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
    signal.sigwait([number for number in endings if signal.getsignal(number) != signal.SIG_IGN])
    for _ in range(3):  # Tensors may still be arriving.
        shutil.rmtree(root, ignore_errors=True)
    os._exit(1)


def main(model: Path, root: Path, threads: int) -> None:
    # On Windows, and with no thread to spare, it ends when its input does.
    if hasattr(signal, "sigwait"):
        with contextlib.suppress(RuntimeError):
            threading.Thread(target=end_on_signal, args=[root], daemon=True).start()
    try:
        import onnxruntime
    except ImportError:
        return
    with contextlib.suppress(ConnectionError), open(1, "wb", buffering=0) as replies:
        replies.write(f"ONNX Runtime {onnxruntime.__version__}\n".encode())
        for request in requests():
            try:
                reply = answer(model, root / request["folder"], threads, request)
            except OSError as error:
                reply = f"unwritable {error.strerror}"
            except MemoryError:
                reply = "out of memory"
            replies.write(" ".join(reply.split()).encode(errors="replace") + b"\n")
    shutil.rmtree(root, ignore_errors=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), Path(sys.argv[2]), int(sys.argv[3]))
