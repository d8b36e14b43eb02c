"""A stage's network in PyTorch, and its quantisation for the extension."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus
from torch.nn.utils.fusion import fuse_conv_bn_eval

from haarvest._refiner.network import Layer

FIRST = ((6, 4, 16), (3, 2, 32), (3, 1, 96))
SECOND = ((4, 2, 16), (3, 2, 32), (3, 1, 32), (3, 1, 64), (3, 1, 96))
"""Each layer has a kernel's side, a stride and a number of outputs."""
OUTPUTS = 16  # The extension works in whole vectors. Only four edge offsets and a logit are used.
BOX_WEIGHT = 4
# The extension fixes these, in rust/core/src/refine.
OFFSET_GAIN, MIN_CONTRAST = 4, 3


class ConvNet(nn.Module):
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

    def quantised(self) -> list[Layer]:
        self.eval()
        convolutions = [*(fuse_conv_bn_eval(*block[:2]) for block in self.body), self.head]
        self.train()
        return [
            Layer.quantised(
                one.weight.permute(2, 3, 1, 0).numpy(force=True),
                one.bias.numpy(force=True),
                stride=one.stride[0],
                has_relu=one is not self.head,
            )
            for one in convolutions
        ]


def standardised(patches: Tensor) -> Tensor:
    """Normalise each patch's contrast, as the extension does."""
    centred = patches - patches.mean((1, 2), keepdim=True).round()
    values = centred / (centred.abs().mean((1, 2), keepdim=True) + MIN_CONTRAST)
    return values[..., None].permute(0, 3, 1, 2)


def loss(on_positives: Tensor, offsets: Tensor, on_negatives: Tensor) -> Tensor:
    box_loss = (on_positives[:, :4] / OFFSET_GAIN - offsets).abs().mean()
    return softplus(-on_positives[:, 4]).mean() + softplus(on_negatives[:, 4]).mean() + BOX_WEIGHT * box_loss
