"""Trains the two trunks that give the refiner its general features. docs/models.md has their card.

    pip install --group models && python scripts/train_trunks.py FOLDER...

The folders hold the photos that the card lists. The teacher is downloaded from Hugging Face.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bundled.networks import Trunk
from haarvest._refiner import trunks as shipped
from trunk.losses import Heads
from trunk.networks import large_trunk, load_teacher, planes_of, small_trunk, teacher_features
from trunk.samples import Samples, make_samples

BATCH = 96
CROPS_PER_PHOTO, MADE_UP_PER_PHOTO = 4, 3
STEPS = 12_000
# These are for the small trunk, the large one and their heads. The large one starts from what the teacher knows.
LEARNING_RATES = [5e-3, 2e-3, 3e-3, 3e-3]


def photos_in(folders: list[Path], most: int, rng: np.random.Generator) -> list[Path]:
    """At most `most` from each folder. Roboflow's augmented copies of a photo count once."""
    photos = []
    for folder in folders:
        own = list({path.name.split(".rf.")[0]: path for path in sorted(folder.rglob("*.jpg"))}.values())
        photos += [own[index] for index in rng.permutation(len(own))[:most]]
    return photos


def with_other_tones(rgb: Tensor) -> Tensor:
    """The teacher sees the patch as it was, so the trunks learn features that light and colour disturb little."""

    def factor(deviation: float, channels: int = 1) -> Tensor:
        return (deviation * torch.randn(len(rgb), channels, 1, 1)).exp()

    grey = rgb.mean(1, keepdim=True)
    mean, saturation = grey.mean((2, 3), keepdim=True), factor(0.3) * (torch.rand(len(rgb), 1, 1, 1) > 0.08)
    rgb = (grey + (rgb - grey) * saturation - mean) * factor(0.25) * 0.9 + mean
    return (rgb * factor(0.2) * factor(0.06, 3) + torch.randn_like(grey) * factor(0.7)).clamp(0, 255)


def prepared(samples: Samples, teacher: torch.nn.Module) -> tuple[Tensor, Tensor]:
    """Return the patches at the larger trunk's size, and the teacher's standardised features of the whole patches."""
    reduced, taught = [], []
    for start in range(0, len(samples.patches), BATCH):
        rgb = torch.from_numpy(samples.patches[start : start + BATCH]).permute(0, 3, 1, 2).float()
        reduced.append(functional.avg_pool2d(rgb, 2).round().byte().contiguous())
        taught.append(teacher_features(teacher, rgb).half())
    features = torch.cat(taught)
    some = features[::16].float()
    return torch.cat(reduced), (features - some.mean(0).half()) / some.std(0).mean((1, 2), keepdim=True).half()


def train(trunks: list[Trunk], samples: Samples, patches: Tensor, taught: Tensor, steps: int) -> None:
    heads = [Heads(trunk.channels, taught.shape[1]) for trunk in trunks]
    parts = torch.nn.ModuleList([*trunks, *heads]).train().to(memory_format=torch.channels_last)
    groups = [{"params": part.parameters()} for part in parts]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATES, steps, pct_start=0.1)
    offsets, masks, is_made_up = (torch.from_numpy(array) for array in samples[1:])
    recent = torch.zeros(len(trunks), 5)
    for step in range(1, steps + 1):
        chosen = torch.randint(len(taught), (BATCH,))
        planes = planes_of(with_other_tones(patches[chosen].float()))
        colours = functional.avg_pool2d(halved(halved(planes)), 2)
        targets = (colours, taught[chosen].float(), offsets[chosen], masks[chosen] / 255, is_made_up[chosen])
        inputs = (one.contiguous(memory_format=torch.channels_last) for one in (halved(planes), planes))
        features = [torch.cat(trunk(own), 1) for trunk, own in zip(trunks, inputs, strict=True)]
        losses = torch.stack([head(own, *targets) for head, own in zip(heads, features, strict=True)])
        optimiser.zero_grad()
        losses.sum().backward()
        optimiser.step()
        schedule.step()
        recent += losses.detach()
        if step % 100 == 0:
            print(step, (recent.double() / 100).numpy().round(3).tolist(), flush=True)
            recent.zero_()


def halved(planes: Tensor) -> Tensor:
    rows = planes[..., ::2, :] + planes[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]) / 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--photos", type=int, default=3500, help="the most to take from a folder")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--out", type=Path, default=shipped.PATH)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    photos, teacher = photos_in(options.folders, options.photos, rng), load_teacher()
    samples = make_samples(photos, CROPS_PER_PHOTO, MADE_UP_PER_PHOTO * len(photos), rng)
    patches, taught = prepared(samples, teacher)
    trunks = {"small": small_trunk(), "large": large_trunk(teacher)}
    train(list(trunks.values()), samples, patches, taught, options.steps)
    options.out.write_bytes(shipped.packed({name: trunk.quantised() for name, trunk in trunks.items()}))


if __name__ == "__main__":
    main()
