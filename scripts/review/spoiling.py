"""What pictures do to an object, and tidy crops seldom show."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from haarvest import _core

HIDDEN_SHARE, SHADOWED_SHARE, PRINTED_SHARE = 0.2, 0.2, 0.06


def spoiled(patches: Tensor, clutter: Tensor) -> Tensor:
    patches = patches.float()
    hidden, shadowed, printed = (
        (torch.rand(len(patches)) < share).nonzero()[:, 0] for share in (HIDDEN_SHARE, SHADOWED_SHARE, PRINTED_SHARE)
    )
    patches[printed] = _printed(patches[printed])
    patches[hidden] = _hidden(patches[hidden], clutter)
    patches[shadowed] = _shadowed(patches[shadowed])
    return patches


def _printed(patches: Tensor) -> Tensor:
    """Dark lines on white and little shading, as from a copier or a pen."""
    smooth = avg_pool2d(patches[:, None], 5, 1, 2, count_include_pad=False)[:, 0]
    lines = (smooth - patches).clamp(min=0) / (smooth + 30)
    ink = lines / (lines.amax((1, 2), keepdim=True) + 0.01) * (1.2 + _luck(patches)) - 0.25 * _luck(patches)
    return (255 * (1 - ink.clamp(0, 1))).lerp(patches, 0.6 * _luck(patches) ** 2)


def _hidden(patches: Tensor, clutter: Tensor) -> Tensor:
    """Partly behind a bar, as behind a brim, glasses or a strap."""
    cover = clutter[torch.randint(len(clutter), (len(patches),))] * _luck(patches)
    return torch.where(_distances(patches).abs() < 1 + 4 * _luck(patches), cover, patches)


def _shadowed(patches: Tensor) -> Tensor:
    return patches * (1 - 0.75 * _luck(patches) * torch.sigmoid(_distances(patches) / (0.3 + 2 * _luck(patches))))


def _distances(patches: Tensor) -> Tensor:
    """Each pixel's signed distance from a random line, which is more often level than upright."""
    places = torch.arange(_core.REVIEW_SIDE) - _core.REVIEW_SIDE / 2
    tilt, offset = torch.randn(len(patches), 1, 1), (_luck(patches) - 0.5) * _core.REVIEW_SIDE
    return offset - places[:, None] * tilt.cos() - places * tilt.sin()


def _luck(patches: Tensor) -> Tensor:
    return torch.rand(len(patches), 1, 1)
