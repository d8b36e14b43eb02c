"""The two trunks in PyTorch, and their teacher."""

import copy

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from bundled.networks import Convolution, Trunk, plain_trunk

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


def small_trunk() -> Trunk:
    return plain_trunk(3, [(3, 2, 16), (3, 2, 48), (3, 2, 64)], padding=1)


def _copied(convolution: nn.Conv2d, norm: nn.BatchNorm2d, has_relu: bool = True) -> Convolution:
    layer = Convolution(copy.deepcopy(convolution), has_relu)
    layer.norm.load_state_dict(norm.state_dict())
    return layer


def large_trunk(teacher: nn.Module) -> Trunk:
    """It starts as the teacher's first three stages, with a branch that keeps the second one's finer detail."""
    # At a middle brightness, this leads from the planes back to the teacher's red, green and blue.
    to_planes = torch.stack([_LUMA, torch.tensor([0.65, -0.65, 0]), torch.tensor([0.33, 0.33, -0.66])]) / _INPUT_UNIT
    stem = nn.Conv2d(3, 32, 3, 2, 1, bias=False)
    stem.weight.data = torch.einsum("oiyx,ij->ojyx", teacher.conv_stem.weight.data, to_planes.inverse() / _DEVIATION)
    layers = [_copied(stem, teacher.bn1)]
    layers += [_copied(block.conv, block.bn1) for stage in teacher.blocks[:2] for block in stage]
    second_stage = len(layers)
    for block in teacher.blocks[2]:
        parts = [(name, getattr(block, name)) for name in ("dw_start", "pw_exp", "dw_mid", "pw_proj")]
        own = [
            _copied(part.conv, part.bn, name in ("pw_exp", "dw_mid")) for name, part in parts if hasattr(part, "conv")
        ]
        own[-1].skip = len(own) if block.has_skip else 0
        layers += own
    branch = nn.Conv2d(64, 64, 2, 2, bias=False)
    branch.weight.data = 0.3 * branch.weight.data + torch.eye(64)[..., None, None] / 4
    return Trunk([*layers, Convolution(branch, source=len(layers) - second_stage + 1)])


def load_teacher() -> nn.Module:
    return timm.create_model(TEACHER, pretrained=True).eval().to(memory_format=torch.channels_last)


@torch.no_grad()
def teacher_features(teacher: nn.Module, rgb: Tensor) -> Tensor:
    """The maps of its third and fourth stages, on the trunks' grid of 3×3."""
    third = teacher.blocks[:3](teacher.bn1(teacher.conv_stem((rgb - _MEAN[:, None, None]) / _DEVIATION)))
    return torch.cat([functional.avg_pool2d(third, 2), teacher.blocks[3](third)], 1)
