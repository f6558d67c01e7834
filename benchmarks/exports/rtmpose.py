"""A pose network with the head of RTMPose (arXiv 2303.07399): ScaleNorm, a gated attention unit and SimCC."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

KEYPOINTS = 17
STRIDE = 32
BINS_PER_PIXEL = 2
TOKEN = 256
EXPANDED = 512
KEY = 128


class ScaleNorm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(1))

    def forward(self, x: Tensor) -> Tensor:
        rms = torch.linalg.norm(x, dim=-1, keepdim=True) * x.shape[-1] ** -0.5
        return x / rms.clamp(min=1e-5) * self.gain


class GatedAttentionUnit(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = ScaleNorm()
        self.expand = nn.Linear(TOKEN, 2 * EXPANDED + KEY, bias=False)
        # A query and a key are two cheap affine views of one shared projection.
        self.scale = nn.Parameter(torch.ones(2 * KEY))
        self.bias = nn.Parameter(torch.zeros(2 * KEY))
        self.project = nn.Linear(EXPANDED, TOKEN, bias=False)
        self.skip_scale = nn.Parameter(torch.ones(TOKEN))

    def forward(self, x: Tensor) -> Tensor:
        gate, value, shared = functional.silu(self.expand(self.norm(x))).split([EXPANDED, EXPANDED, KEY], 2)
        query, key = (shared.unsqueeze(2) * self.scale.view(2, KEY) + self.bias.view(2, KEY)).unbind(2)
        attention = (query @ key.transpose(1, 2) / KEY**0.5).relu().square()
        return x * self.skip_scale + self.project(gate * (attention @ value))


class RTMPose(nn.Module):
    """Returns, for each keypoint, scores over the positions along x and along y."""

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        self.backbone = timm.create_model("mobilenetv2_100", num_classes=0, global_pool="")
        self.maps = nn.Conv2d(self.backbone.num_features, KEYPOINTS, 7, padding=3)
        self.embed = nn.Sequential(ScaleNorm(), nn.Linear(height * width // STRIDE**2, TOKEN, bias=False))
        self.attend = GatedAttentionUnit()
        self.along_x = nn.Linear(TOKEN, width * BINS_PER_PIXEL, bias=False)
        self.along_y = nn.Linear(TOKEN, height * BINS_PER_PIXEL, bias=False)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        tokens = self.attend(self.embed(self.maps(self.backbone(image)).flatten(2)))
        return self.along_x(tokens), self.along_y(tokens)
