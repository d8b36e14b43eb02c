"""Trains the bundled person model. docs/models.md has its card, and lists the repositories to clone into CLONES.

pip install --group models && python scripts/train_person.py CLONES
"""

import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePath

import numpy as np
from numpy.random import Generator
from PIL import Image

from bundled import photos
from bundled.pipeline import Recipe, main
from bundled.scenes import Scene
from bundled.teachers import detr_people, labelled_by
from haarvest._detection.postprocessing import Nms

SURE = 0.9  # A person that DETR is less sure of is ignored.
SHORTEST, LEAST_ASPECT = 40, 1.7  # So is one who is shorter in pixels, or whose box is too squat for a whole body.
MOST_HARD_HATS = 1200  # More would add little but the time that DETR takes.
GREY_SHARE = 0.15
PERSON_IN_CROP = (0.205, 0.12, 0.795, 0.88)
CROP_WEIGHT = 2  # INRIA's crops are of people who walk in streets, as few of the scenes' are.


def shows_whole_bodies(photo: photos.Photo) -> bool:
    """Tell by the sizes of the published heads, so that DETR's time goes to photos that are worth it."""
    heads = photo.published_boxes()
    return len(heads) >= 2 and 0.05 < np.median(heads[:, 3] - heads[:, 1]) < 0.12


def scene_photos(clones: Path, work: Path, share: float) -> Iterator[Scene]:
    """Yield Person-Tracker's photos with its own boxes, and others with DETR's."""
    own = photos.photos_of(clones, photos.PERSON_TRACKER, share)
    labels = [np.insert(photo.published_boxes(), 4, 1, axis=1) for photo in own]
    others = photos.photos_of(clones, photos.CLOTHING, share / 3)
    others += [*filter(shows_whole_bodies, photos.photos_of(clones, photos.HARD_HATS, share))][:MOST_HARD_HATS]
    for photo, people in zip(own + others, labels + labelled_by(detr_people, others, work / "detr.jsonl"), strict=True):
        scene = Scene.labelled(photo.open(), people, SURE, photo.is_set_aside)
        width, height = scene.sizes.T
        yield scene.ignoring((height < SHORTEST) | (height < LEAST_ASPECT * width))


def inria(share: float = 1) -> Iterator[Scene]:
    """Yield INRIA's crops. Those of one photo differ only in a last letter, and are set aside together."""
    with zipfile.ZipFile(photos.DATA / "people" / "inria_crops.zip") as archive:
        for name in sorted(archive.namelist())[:: round(1 / share)]:
            image = Image.open(archive.open(name)).convert("L")
            scene = Scene.empty(image, photos.is_set_aside(PurePath(name).stem.rstrip("abcdefghijklmnopqrstuvwxyz")))
            box = np.array([PERSON_IN_CROP], np.float32) * np.array(image.size * 2, np.float32)
            yield (
                scene._replace(xyxy=box, ignore=np.zeros(1, bool), weight=CROP_WEIGHT)
                if name.startswith("true/")
                else scene
            )


def make_scenes(clones: Path, work: Path, share: float, rng: Generator) -> list[Scene]:
    scenes = [one.in_grey() if rng.random() < GREY_SHARE else one for one in scene_photos(clones, work, share)]
    backgrounds = [Scene.empty(photo.open(), photo.is_set_aside).in_grey() for photo in photos.backgrounds(share)]
    # The backgrounds hold some bodies, which a few labels would not excuse in a calibration.
    learned = [scene for scene in backgrounds if not scene.is_set_aside]
    crops = [one.pasted_on(learned[rng.integers(len(learned))].image, 24, rng) for one in inria(share)]
    return scenes + learned + crops


RECIPE = Recipe(
    "person",
    "person",
    make_scenes,
    cascade={"window": 26, "min_size": 20, "coarse": True, "rounds": 128, "mirror": True},
    contexts=(1.3, 1.4, 1.4),
    least_logits=(-2, -2),
    nms=Nms(iou=0.5, of_smaller=0.9, soft_penalty=0.5),
)

if __name__ == "__main__":
    main(RECIPE, __doc__)
