"""What a trunk's features must be good for. These heads serve training alone, and are not shipped."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from trunk.samples import MASK_SIDE

_GRID = 3


class Heads(nn.Module):
    """They are shallow, since the refiner's own head must learn from the same features in seconds."""

    def __init__(self, channels: int, teacher_channels: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(channels, affine=False)
        self.teacher = nn.Conv2d(channels, teacher_channels, 1)
        self.colours = nn.Conv2d(channels, 3 * 2**2, 1)
        self.mask = nn.Linear(channels * _GRID**2, MASK_SIDE**2)
        self.box = nn.Sequential(nn.Dropout(0.1), nn.Linear(channels * _GRID**2, 128), nn.ReLU(), nn.Linear(128, 5))

    def forward(
        self, features: Tensor, colours: Tensor, taught: Tensor, offsets: Tensor, masks: Tensor, is_made_up: Tensor
    ) -> Tensor:
        """The losses on the teacher's features, the colours, the object's mask, its box and its IoU."""
        features = self.norm(features)
        flat, has_box = features.flatten(1), ~offsets[:, 0].isnan()
        box, offsets = self.box(flat), offsets.nan_to_num()
        shared = ((1 + offsets[:, 2:].clamp(max=0) - offsets[:, :2].clamp(min=0)).clamp(min=0)).prod(1)
        iou = has_box * shared / (1 + (1 + offsets[:, 2:] - offsets[:, :2]).prod(1) - shared)
        cross_entropy = functional.binary_cross_entropy_with_logits
        return torch.stack(
            [
                2 * functional.mse_loss(self.teacher(features), taught),
                functional.l1_loss(functional.pixel_shuffle(self.colours(features), 2), colours),
                cross_entropy(self.mask(flat)[is_made_up], masks.flatten(1)[is_made_up]),
                functional.l1_loss(box[has_box, 1:], 4 * offsets[has_box]),
                0.5 * cross_entropy(box[has_box | is_made_up, 0], (2 * iou - 0.6).clamp(0, 1)[has_box | is_made_up]),
            ]
        )
