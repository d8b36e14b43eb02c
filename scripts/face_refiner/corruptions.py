"""Occlusion, shadows and line drawings, which real images have and tidy crops seldom show."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from face_refiner.sampler import SIDE

OCCLUDED_SHARE, SHADOWED_SHARE, PRINTED_SHARE = 0.2, 0.2, 0.06


def corrupted(patches: Tensor, clutter: Tensor) -> Tensor:
    patches = patches.float()
    occluded, shadowed, printed = (
        (torch.rand(len(patches)) < share).nonzero()[:, 0] for share in (OCCLUDED_SHARE, SHADOWED_SHARE, PRINTED_SHARE)
    )
    patches[printed] = _printed(patches[printed])
    patches[occluded] = _occluded(patches[occluded], clutter)
    patches[shadowed] = _shadowed(patches[shadowed])
    return patches


def _printed(patches: Tensor) -> Tensor:
    """Leave dark lines on white and little shading, as from a copier or a pen."""
    smooth = avg_pool2d(patches[:, None], 5, 1, 2, count_include_pad=False)[:, 0]
    lines = (smooth - patches).clamp(min=0) / (smooth + 30)
    ink = lines / (lines.amax((1, 2), keepdim=True) + 0.01) * (1.2 + _uniform(patches)) - 0.25 * _uniform(patches)
    return (255 * (1 - ink.clamp(0, 1))).lerp(patches, 0.6 * _uniform(patches) ** 2)


def _occluded(patches: Tensor, clutter: Tensor) -> Tensor:
    """Cover a bar of each patch, as a brim, glasses or a strap would."""
    cover = clutter[torch.randint(len(clutter), (len(patches),))] * _uniform(patches)
    return torch.where(_distances(patches).abs() < 1 + 4 * _uniform(patches), cover, patches)


def _shadowed(patches: Tensor) -> Tensor:
    return patches * (1 - 0.75 * _uniform(patches) * torch.sigmoid(_distances(patches) / (0.3 + 2 * _uniform(patches))))


def _distances(patches: Tensor) -> Tensor:
    """Return each pixel's signed distance from a random line, which is more often level than upright."""
    places = torch.arange(SIDE) - SIDE / 2
    tilt, offset = torch.randn(len(patches), 1, 1), (_uniform(patches) - 0.5) * SIDE
    return offset - places[:, None] * tilt.cos() - places * tilt.sin()


def _uniform(patches: Tensor) -> Tensor:
    return torch.rand(len(patches), 1, 1)
