"""ncnn's convolution shaders beside samebit's, for typical layers in fp32 with the driver's arithmetic."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from arm import system
from onnx.helper import make_node
from report import table

import harness
from gpu_compilers.drivers import NATIVE, Driver
from gpu_compilers.figures import compile_models
from gpu_compilers.pipelines import Loop, Pipeline, read_report

CHANNELS = 128
SIZE = 64


@dataclass(frozen=True)
class Layer:
    title: str
    taps: int
    stride: int
    groups: int

    def for_ncnn(self) -> str:
        weights = CHANNELS * CHANNELS // self.groups * self.taps**2
        kind, groups = (
            ("Convolution", "") if self.groups == 1 else ("ConvolutionDepthWise", f" 7={self.groups}")
        )
        window = f"1={self.taps} 3={self.stride} 4={self.taps // 2}"
        return f"{kind} conv 1 1 x y 0={CHANNELS} {window} 5=1 6={weights}{groups}"

    def for_samebit(self, folder: Path) -> Path:
        folder.mkdir()
        random = np.random.default_rng(0)
        shapes = {"w": (CHANNELS, CHANNELS // self.groups, self.taps, self.taps), "b": (CHANNELS,)}
        weights = {name: random.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
        geometry = {"strides": [self.stride] * 2, "pads": [self.taps // 2] * 4}
        nodes = [make_node("Conv", ["x", "w", "b"], ["y"], group=self.groups, **geometry)]  # type: ignore[arg-type]
        model = harness.make_model(nodes, {"x": (np.float32, [1, CHANNELS, SIZE, SIZE])}, ["y"], weights)
        return Path(harness.convert(model, folder))


LAYERS = (Layer("1×1", 1, 1, 1), Layer("3×3, stride 2", 3, 2, 1), Layer("Depthwise 3×3", 3, 1, CHANNELS))


def busiest(pipelines: Sequence[Pipeline]) -> tuple[Pipeline, Loop]:
    """The innermost loop that has the most multiply-adds, or else the whole shader that has."""
    loops = [(pipeline, loop) for pipeline in pipelines for loop in pipeline.innermost if loop.multiply_adds]
    return max(loops or [(each, each.whole) for each in pipelines], key=lambda pair: pair[1].multiply_adds)


def describe(pipelines: Sequence[Pipeline]) -> str:
    pipeline, loop = busiest(pipelines)
    rates = [f"{count / loop.multiply_adds:.2f}" for count in (loop.instructions, loop.loads)]
    return " / ".join([str(pipeline.registers), str(pipeline.spills), *rates])


def compile_with_ncnn(driver: Driver) -> list[str]:
    script = [str(Path(__file__).with_name("ncnn_guest.py")), *(layer.for_ncnn() for layer in LAYERS)]
    if driver.architecture == "amd64":
        done = driver.run([sys.executable, *script])
    else:
        system.prepare()
        settings = {"PYTHONHOME": str(system.PYTHON.parent.parent), "PYTHONPATH": str(system.ROOT / "real")}
        libraries = [system.ROOT / "debian" / folder / "aarch64-linux-gnu" for folder in ("lib", "usr/lib")]
        done = driver.run([system.PYTHON, "-S", *script], settings, libraries)
    found = read_report(done.stdout, driver).pipelines_by_model
    if not all(found.get(layer.for_ncnn()) for layer in LAYERS):
        print(f"ncnn did not start on {driver.title}: {done.stderr[-300:]}", file=sys.stderr)
        return ["did not start"] * len(LAYERS)
    return [describe(found[layer.for_ncnn()]) for layer in LAYERS]


def compare(drivers: Sequence[Driver], scratch: Path) -> str:
    files = {
        layer.title: layer.for_samebit(scratch / f"layer{number}") for number, layer in enumerate(LAYERS)
    }

    def rows() -> Iterator[list[str]]:
        for driver in drivers:
            ours = compile_models(driver, f"relaxed,{NATIVE}", files).values()
            yield [driver.title, "samebit", *(describe([each.pipeline for each in model]) for model in ours)]
            yield [driver.title, "ncnn", *compile_with_ncnn(driver)]

    caption = "Each cell has registers / spills / instructions / loads, the last two per multiply-add."
    return f"\n{caption}\n\n" + table(["GPU", "Runtime", *(layer.title for layer in LAYERS)], rows())
