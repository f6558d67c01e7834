"""Has ncnn compile the pipelines of one layer in fp32, on whatever driver this Python was started with."""

import importlib
import os
import sys


def main() -> None:
    # Given that variable, ncnn would open the driver itself, and so miss the layer.
    os.environ["VK_ADD_DRIVER_FILES"] = os.environ.pop("VK_ICD_FILENAMES")
    os.environ["XDG_DATA_DIRS"] = os.devnull
    ncnn = importlib.import_module("ncnn")
    if ncnn.get_gpu_count() == 0:
        sys.exit("ncnn found no GPU")
    for layer in sys.argv[1:]:
        print(f"model {layer}", flush=True)
        net = ncnn.Net()
        net.opt.use_vulkan_compute = True
        for option in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_packed", "bf16_storage"):
            setattr(net.opt, f"use_{option}", False)
        if net.load_param_mem(f"7767517\n2 2\nInput input 0 1 x\n{layer}\n"):
            sys.exit(f"ncnn cannot read {layer}")
        if net.load_model(ncnn.DataReaderFromEmpty()):
            sys.exit(f"ncnn cannot load {layer}")


if __name__ == "__main__":
    main()
