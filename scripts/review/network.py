"""A review's network in PyTorch, and its rounding into the whole numbers that the extension runs."""

from collections.abc import Sequence

import torch
from haarvest._methods.evolve.reviewed import Layer
from torch import Tensor, nn
from torch.nn.functional import softplus
from torch.nn.utils.fusion import fuse_conv_bn_eval

from haarvest import _core

QUICK = ((6, 4, 16), (3, 2, 32), (3, 1, 96))
CAREFUL = ((4, 2, 16), (3, 2, 32), (3, 1, 32), (3, 1, 64), (3, 1, 96))
"""Each layer's kernel, stride and outputs."""
OUTPUTS = 16  # The extension works in whole vectors. The log odds and four corrections are used.
BOX_WEIGHT = 4


class Network(nn.Module):
    def __init__(self, layers: Sequence[tuple[int, int, int]]) -> None:
        super().__init__()
        blocks, inputs = [], 1
        for kernel, stride, outputs in layers:
            convolution = nn.Conv2d(inputs, outputs, kernel, stride, bias=False)
            blocks.append(nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)))
            inputs = outputs
        self.body, self.head = nn.Sequential(*blocks), nn.Conv2d(inputs, OUTPUTS, 1)
        self.to(memory_format=torch.channels_last)

    def forward(self, values: Tensor) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            features = self.body(values)
        return self.head(features.float()).flatten(1)

    def rounded(self) -> list[Layer]:
        self.eval()
        convolutions = [*(fuse_conv_bn_eval(*block[:2]) for block in self.body), self.head]
        self.train()
        return [
            Layer.rounded(one.weight.permute(2, 3, 1, 0).numpy(force=True), one.bias.numpy(force=True), one.stride[0])
            for one in convolutions
        ]


def standardised(patches: Tensor) -> Tensor:
    """What a network is given, as the extension works it out."""
    centred = patches - patches.mean((1, 2), keepdim=True).round()
    values = centred / (centred.abs().mean((1, 2), keepdim=True) + _core.REVIEW_CONTRAST_FLOOR)
    return values[..., None].permute(0, 3, 1, 2)


def loss(on_objects: Tensor, corrections: Tensor, on_alarms: Tensor) -> Tensor:
    misplacement = (on_objects[:, 1:5] / _core.REVIEW_CORRECTION_GAIN - corrections).abs().mean()
    return softplus(-on_objects[:, 0]).mean() + softplus(on_alarms[:, 0]).mean() + BOX_WEIGHT * misplacement
