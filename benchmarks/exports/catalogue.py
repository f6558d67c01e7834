"""The list of exports. Every framework's environment imports this, so it needs the standard library only."""

from dataclasses import dataclass, replace

Shape = tuple[int, int, int, int]

YOLO_SHAPE = (1, 3, 640, 640)
SEGMENTER_SHAPES = ((1, 3, 225, 321), (2, 3, 192, 256))
# Models on the Hugging Face hub, by architecture. Those in PARTLY_TRAINED take only an encoder.
TRAINED_WEIGHTS = {
    "resnet50": "timm/resnet50.a1_in1k",
    "unet": "timm/resnet18.a1_in1k",
    "dinov2": "facebook/dinov2-small",
    "sam_encoder": "facebook/sam-vit-base",
    "sam_decoder": "facebook/sam-vit-base",
}
PARTLY_TRAINED = ("unet", "dinov2")


@dataclass(frozen=True)
class Export:
    name: str
    architecture: str
    exporter: str  # "paddle2onnx", "torchscript", "dynamo" or "ultralytics"
    environment: str
    shape: Shape
    # The input dimensions in which these differ from `shape` are exported as dynamic.
    other_shapes: tuple[Shape, ...] = ()
    opset: int | None = None  # None leaves the choice to the exporter.
    argmax: bool = False
    onnxsim: bool = False
    detects: bool = False  # It finds something in the picture, and nothing in a blank one.

    @property
    def is_heavy(self) -> bool:
        """Whether one run would take many minutes without vectors."""
        return self.architecture in ("mask_rcnn", "keypoint_rcnn", "sam_encoder")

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
        *(
            Export(
                name, name, "torchscript", "torch", (1, 3, 480, 640), ((1, 3, 400, 320),), 17, detects=True
            )
            for name in ("mask_rcnn", "keypoint_rcnn")
        ),
        *(
            Export(
                f"{name}_nms".replace("-", "_"), name, "ultralytics", "ultralytics", YOLO_SHAPE, detects=True
            )
            for name in ("yolo11n-pose", "yolov8n-seg")
        ),
        Export("dinov2_segmenter", "dinov2", "dynamo", "torch", (1, 3, 448, 448), ((2, 3, 448, 448),), 23),
        Export("sam_encoder", "sam_encoder", "torchscript", "torch", (1, 3, 1024, 1024), opset=17),
        Export("sam_decoder", "sam_decoder", "torchscript", "torch", (1, 3, 1024, 1024), opset=17),
    )
}
