"""The list of exports. Every framework's environment imports this, so it needs the standard library only."""

from dataclasses import dataclass, replace

Shape = tuple[int, int, int, int]

SEGMENTER_SHAPES = ((1, 3, 225, 321), (2, 3, 192, 256))
# Models on the Hugging Face hub, by architecture. The U-Net takes only its encoder from there.
TRAINED_WEIGHTS = {"resnet50": "timm/resnet50.a1_in1k", "unet": "timm/resnet18.a1_in1k"}


@dataclass(frozen=True)
class Export:
    name: str
    architecture: str
    exporter: str  # "paddle2onnx", "torchscript" or "dynamo"
    environment: str
    shape: Shape
    # The input dimensions in which these differ from `shape` are exported as dynamic.
    other_shapes: tuple[Shape, ...] = ()
    opset: int | None = None  # None leaves the choice to the exporter.
    argmax: bool = False
    onnxsim: bool = False

    @property
    def dynamic_axes(self) -> list[int]:
        return [i for i, size in enumerate(self.shape) if any(s[i] != size for s in self.other_shapes)]


def paddleseg_variants(architecture: str, environment: str, shape: Shape) -> list[Export]:
    return [
        Export(
            f"{architecture}_{output}_{shapes}",
            architecture,
            "paddle2onnx",
            environment,
            shape,
            other_shapes,
            opset=11,
            argmax=output == "argmax",
        )
        for output in ("logits", "argmax")
        for shapes, other_shapes in (("fixed", ()), ("dynamic", SEGMENTER_SHAPES))
    ]


def torch_variants(architecture: str, shape: Shape, other_shape: Shape) -> list[Export]:
    return [
        Export(f"{architecture}_{exporter}", architecture, exporter, "torch", shape, (other_shape,))
        for exporter in ("torchscript", "dynamo")
    ]


TINYPOSE = Export("tinypose", "tinypose", "paddle2onnx", "paddle2", (1, 3, 256, 192), ((3, 3, 256, 192),), 11)

EXPORTS = {
    export.name: export
    for export in (
        *paddleseg_variants("pointrend", "paddle2", (1, 3, 640, 800)),
        Export(
            "pointrend_gridsample",
            "pointrend",
            "paddle2onnx",
            "paddle3",
            (1, 3, 384, 512),
            SEGMENTER_SHAPES,
            17,
        ),
        *paddleseg_variants("deeplabv3p", "paddle3", (1, 3, 320, 384)),
        TINYPOSE,
        replace(TINYPOSE, name="tinypose_onnxsim", onnxsim=True),
        Export("ppliteseg", "ppliteseg", "paddle2onnx", "paddle3", (1, 3, 512, 1024), opset=11),
        *torch_variants("unet", (1, 3, 256, 320), (2, 3, 160, 128)),
        *torch_variants("segformer_b0", (1, 3, 512, 512), (2, 3, 192, 288)),
        *torch_variants("resnet50", (1, 3, 224, 224), (2, 3, 160, 200)),
        *torch_variants("rtmpose", (1, 3, 256, 192), (3, 3, 256, 192)),
    )
}
