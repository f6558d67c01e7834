"""DINOv2 with a segmentation head, and the two halves of SAM."""

import torch
from catalogue import TRAINED_WEIGHTS
from torch import Tensor, nn
from transformers import Dinov2Model, SamModel


class Dinov2Segmenter(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.encoder = Dinov2Model.from_pretrained(TRAINED_WEIGHTS["dinov2"], attn_implementation="sdpa")
        self.head = nn.Conv2d(self.encoder.config.hidden_size, classes, 1)

    def forward(self, image: Tensor) -> Tensor:
        patches = self.encoder(image).last_hidden_state[:, 1:]
        rows = image.shape[2] // self.encoder.config.patch_size
        logits = self.head(patches.transpose(1, 2).unflatten(2, (rows, -1)))
        return nn.functional.interpolate(logits, image.shape[2:], mode="bilinear")


def load_sam() -> SamModel:
    return SamModel.from_pretrained(TRAINED_WEIGHTS["sam_encoder"], attn_implementation="eager")


class SamEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = load_sam().vision_encoder

    def forward(self, image: Tensor) -> Tensor:
        return self.encoder(image)[0]


class SamDecoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.sam = load_sam()

    def prompts_for(self, image: Tensor) -> dict[str, Tensor]:
        """A point on the object, and one beside it."""
        return {
            "embeddings": self.sam.get_image_embeddings(image),
            "points": torch.tensor([[[[420.0, 510.0], [800.0, 150.0]]]]),
            "labels": torch.tensor([[[1, 0]]]),
        }

    def forward(self, embeddings: Tensor, points: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        found = self.sam(image_embeddings=embeddings, input_points=points, input_labels=labels)
        return found.pred_masks, found.iou_scores
