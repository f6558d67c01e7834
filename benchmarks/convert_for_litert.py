"""convert_for_litert.py MODEL.onnx FOLDER [INPUT] writes FOLDER/model.tflite, with onnx2tf's own Python.

An INPUT that is named is channels-last already.
"""

import importlib
import sys
import tempfile
from pathlib import Path

onnx, folder, *channels_last = sys.argv[1:]
with tempfile.TemporaryDirectory(dir=folder) as scratch:
    # onnx2tf simplifies the file that it is given in place.
    copy = Path(scratch, "model.onnx")
    copy.write_bytes(Path(onnx).read_bytes())
    importlib.import_module("onnx2tf").convert(
        str(copy),
        output_folder_path=scratch,
        keep_shape_absolutely_input_names=channels_last,
        verbosity="error",
    )
    Path(scratch, "model_float32.tflite").rename(Path(folder, "model.tflite"))
