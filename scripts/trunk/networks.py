"""The two trunks in PyTorch, and their teacher."""

from collections.abc import Sequence

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from haarvest._refiner import network

TEACHER = "mobilenetv4_conv_small.e2400_r224_in1k"
_MEAN, _DEVIATION = torch.tensor([0.485, 0.456, 0.406]) * 255, 0.226 * 255
_LUMA = torch.tensor([0.299, 0.587, 0.114])
_INPUT_UNIT = 64  # The refiner reads a plane's byte as (byte - 128) / 64.


def planes_of(rgb: Tensor) -> Tensor:
    """The grey and the two opponent colours of the scan's pyramid, as the refiner reads them."""
    red, green, blue = rgb.unbind(1)
    total = red + green + blue + 48
    grey = _LUMA[0] * red + _LUMA[1] * green + _LUMA[2] * blue - 128
    planes = torch.stack([grey, 256 * (red - green) / total, 128 * (red + green - 2 * blue) / total], 1)
    return planes.clamp(-128, 127) / _INPUT_UNIT


class Layer(nn.Module):
    """A convolution and its batch normalisation. `source` and `skip` count layers back from this one."""

    def __init__(
        self, convolution: nn.Conv2d, norm: nn.BatchNorm2d | None = None, relu: bool = True, source: int = 1
    ) -> None:
        super().__init__()
        self.convolution, self.norm = convolution, nn.BatchNorm2d(convolution.out_channels)
        self.relu, self.source, self.skip = relu, source, 0
        if norm is not None:
            self.norm.load_state_dict(norm.state_dict())

    def quantised(self) -> network.Layer:
        fused = fuse_conv_bn_eval(self.convolution.eval(), self.norm.eval())
        weights = fused.weight.permute(2, 3, 1, 0)
        if weights.shape[2] == 3:  # The extension gives the planes a fourth channel of zeros.
            weights = functional.pad(weights, (0, 0, 0, 1))
        return network.Layer.quantised(
            weights.numpy(force=True),
            fused.bias.numpy(force=True),
            stride=fused.stride[0],
            padding=fused.padding[0],
            is_depthwise=fused.groups > 1,
            has_relu=self.relu,
            source=self.source,
            skip=self.skip,
        )


class Trunk(nn.Module):
    """Its features are the maps of the layers that no later layer reads."""

    def __init__(self, side: int, layers: Sequence[Layer]) -> None:
        super().__init__()
        self.side, self.layers = side, nn.ModuleList(layers)
        read = {number - back for number, one in enumerate(layers, 1) for back in (one.source, one.skip) if back}
        self.outputs = [number for number in range(1, len(layers) + 1) if number not in read]
        self.channels = sum(layers[number - 1].convolution.out_channels for number in self.outputs)

    def forward(self, planes: Tensor) -> Tensor:
        maps = [planes]
        for layer in self.layers:
            sums = layer.norm(layer.convolution(maps[-layer.source]))
            activations = sums.relu_() if layer.relu else sums
            maps.append(activations + maps[-layer.skip] if layer.skip else activations)
        return torch.cat([maps[number] for number in self.outputs], 1)

    def quantised(self) -> network.Network:
        return [layer.quantised() for layer in self.layers]


def small_trunk() -> Trunk:
    widths = [(3, 16), (16, 48), (48, 64)]
    return Trunk(24, [Layer(nn.Conv2d(inputs, outputs, 3, 2, 1, bias=False)) for inputs, outputs in widths])


def large_trunk(teacher: nn.Module) -> Trunk:
    """It starts as the teacher's first three stages, with a branch that keeps the second one's finer detail."""
    # At a middle brightness, this leads from the planes back to the teacher's red, green and blue.
    to_planes = torch.stack([_LUMA, torch.tensor([0.65, -0.65, 0]), torch.tensor([0.33, 0.33, -0.66])]) / _INPUT_UNIT
    stem = nn.Conv2d(3, 32, 3, 2, 1, bias=False)
    stem.weight.data = torch.einsum("oiyx,ij->ojyx", teacher.conv_stem.weight.data, to_planes.inverse() / _DEVIATION)
    layers = [Layer(stem, teacher.bn1)]
    layers += [Layer(block.conv, block.bn1) for stage in teacher.blocks[:2] for block in stage]
    second_stage = len(layers)
    for block in teacher.blocks[2]:
        parts = [(name, getattr(block, name)) for name in ("dw_start", "pw_exp", "dw_mid", "pw_proj")]
        own = [Layer(part.conv, part.bn, name in ("pw_exp", "dw_mid")) for name, part in parts if hasattr(part, "conv")]
        own[-1].skip = len(own) if block.has_skip else 0
        layers += own
    branch = nn.Conv2d(64, 64, 2, 2, bias=False)
    branch.weight.data = 0.3 * branch.weight.data + torch.eye(64)[..., None, None] / 4
    return Trunk(48, [*layers, Layer(branch, source=len(layers) - second_stage + 1)])


def load_teacher() -> nn.Module:
    return timm.create_model(TEACHER, pretrained=True).eval().to(memory_format=torch.channels_last)


@torch.no_grad()
def teacher_features(teacher: nn.Module, rgb: Tensor) -> Tensor:
    """The maps of its third and fourth stages, on the trunks' grid of 3×3."""
    third = teacher.blocks[:3](teacher.bn1(teacher.conv_stem((rgb - _MEAN[:, None, None]) / _DEVIATION)))
    return torch.cat([functional.avg_pool2d(third, 2), teacher.blocks[3](third)], 1)
