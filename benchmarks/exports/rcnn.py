"""torchvision's Mask R-CNN and Keypoint R-CNN, with seeded weights that find a few things in a picture."""

import torch
from torch import Tensor, nn
from torchvision.models import detection

CLASSES = 2  # With the background.
FOUND_SHARE = 0.02  # Of the proposals, before suppression.


class Rcnn(nn.Module):
    """Takes a batch of one picture that is normalised already."""

    def __init__(self, architecture: str) -> None:
        super().__init__()
        has_masks = architecture == "mask_rcnn"
        make = detection.maskrcnn_resnet50_fpn if has_masks else detection.keypointrcnn_resnet50_fpn
        self.outputs = ["boxes", "labels", "scores", "masks" if has_masks else "keypoints"]
        self.model = make(
            weights_backbone=None,
            num_classes=CLASSES,
            min_size=480,
            max_size=640,
            image_mean=[0] * 3,
            image_std=[1] * 3,
            box_score_thresh=0.5,
        )

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        found = self.model([image[0]])[0]
        return tuple(found[name] for name in self.outputs)

    def calibrate_scores(self, image: Tensor) -> None:
        """Makes a few of the picture's proposals score high, and none of a blank picture's."""
        predictor = self.model.roi_heads.box_predictor
        for regression in (self.model.rpn.head.bbox_pred, predictor.bbox_pred):
            regression.weight *= 0.1  # So that a box stays near its anchor.
            regression.bias.zero_()
        features: list[Tensor] = []
        hook = predictor.register_forward_pre_hook(lambda _, inputs: features.append(inputs[0]))
        for picture in (image, torch.zeros_like(image)):
            self(picture)
        hook.remove()

        drawn, blank = features
        weights, bias = predictor.cls_score.weight, predictor.cls_score.bias
        weights[0], bias[0] = 0, 0
        apart = drawn.mean(0) - blank.mean(0)
        weights[1] = apart / (drawn @ apart).std()
        bias[1] = -torch.quantile(drawn @ weights[1], 1 - FOUND_SHARE)
