"""Trains the bundled model face-wild. docs/models.md has its card, and lists the repositories to clone into CLONES.

pip install --group models && python scripts/train_face_wild.py CLONES
"""

import csv
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image

from bundled import photos
from bundled.pipeline import Recipe, main
from bundled.scenes import Scene
from bundled.teachers import YUNET, YuNet, labelled_by
from haarvest._detection.boxes import iou
from haarvest._detection.postprocessing import Nms

SOURCES = (photos.MASKS, photos.PROFESSIONS, photos.HARD_HATS, photos.CLOTHING, photos.PERSON_TRACKER)
SURE, SMALLEST = 0.7, 15  # A face that YuNet is less sure of, or that is narrower in pixels, is ignored.
TILTED_SHARE, MOST_TILT = 0.35, 40
GREY_SHARE = 0.2
CROP, CROP_MARGIN = 64, 20
PASTED_SHARE, CROP_WEIGHT = 0.5, 0.5  # FairFace has more faces than the scenes, but shows nothing around them.
CUT_OFF_SHARE, MOST_CUT = 0.25, 0.24  # These faces also come alone, with up to this share cut off each side.
CLOUDS, BLANKS = 120, 400


def scene_photos(clones: Path, work: Path, share: float) -> Iterator[Scene]:
    """Yield the photos with YuNet's faces. A published head with no face in it may hide one, so it is ignored."""
    for source in SOURCES:
        own = photos.photos_of(clones, source, share)
        for photo, faces in zip(
            own, labelled_by(lambda: YuNet(clones / YUNET), own, work / "yunet.jsonl"), strict=True
        ):
            heads = photo.published_boxes()[: None if source is photos.HARD_HATS else 0]
            heads = heads[iou(heads, faces[:, :4]).max(axis=1, initial=0) < 0.15]
            scene = Scene.labelled(
                photo.open(), np.vstack([faces, np.c_[heads, [0] * len(heads)]]), SURE, photo.is_set_aside
            )
            yield scene.ignoring(scene.sizes[:, 0] < SMALLEST)


def fairface(split: str, share: float = 1) -> Iterator[Scene]:
    """Yield FairFace's tight crops, each with a box that runs from hairline to chin as YuNet's do."""
    folder = photos.DATA / "faces" / "fairface"
    with zipfile.ZipFile(folder / f"{split}.zip") as archive, (folder / f"{split}.csv").open(newline="") as labels:
        for row in list(csv.DictReader(labels))[:: round(1 / share)]:
            image = Image.open(archive.open(row["file"])).convert("L")
            yield Scene(image, box_around(row), np.zeros(1, bool), False, CROP_WEIGHT, row["group"])


def box_around(row: dict[str, str]) -> np.ndarray:
    """Place a face's box by its landmarks. A turned face's box is narrower, and reaches back from its nose."""
    points = np.array(
        [[float(row[f"{name}_{axis}"]) for axis in "xy"] for name in ("eye1", "eye2", "nose", "mouth1", "mouth2")]
    )
    eyes, nose, mouth = points[:2].mean(axis=0), points[2], points[3:].mean(axis=0)
    length = np.clip(np.linalg.norm(eyes - mouth), 18, 34)
    turn = np.clip((nose[0] - (eyes[0] + mouth[0]) / 2) / length, -0.6, 0.6)
    centre = (eyes + mouth) / 2 + length * np.array([-1.2 * turn, -0.15])
    half = length * np.array([2.23 - 0.55 * abs(turn), 2.71]) / 2
    return np.array([[*(centre - half), *(centre + half)]], np.float32)


def cut_off(scene: Scene, rng: Generator) -> Iterator[Scene]:
    """Yield faces that fill their frames, and as many crops of anything else."""
    for box in scene.xyxy[~scene.ignore & (scene.sizes[:, 0] > 32)]:
        if rng.random() < CUT_OFF_SHARE:
            sides = np.tile(box[2:] - box[:2], 2)
            frame = box + sides * (rng.uniform(-0.1, MOST_CUT) + rng.normal(0, 0.02, 4)) * (1, 1, -1, -1)
            elsewhere = frame + np.tile(rng.uniform(0, np.subtract(scene.image.size, sides[:2]).clip(1)) - frame[:2], 2)
            yield from (scene.cropped(frame), scene.cropped(elsewhere))


def make_scenes(clones: Path, work: Path, share: float, rng: Generator) -> list[Scene]:
    def varied(scene: Scene) -> Scene:
        scene = scene.tilted(rng.uniform(-MOST_TILT, MOST_TILT)) if rng.random() < TILTED_SHARE else scene
        return scene.in_grey() if rng.random() < GREY_SHARE else scene

    scenes = [varied(scene) for scene in scene_photos(clones, work, share)]
    scenes += [crop for scene in scenes if not scene.is_set_aside for crop in cut_off(scene, rng)]
    backgrounds = [Scene.empty(photo.open(), photo.is_set_aside).in_grey() for photo in photos.backgrounds(share)]
    learned = [scene.image for scene in backgrounds if not scene.is_set_aside]
    for face in fairface("train", share):
        # A crop of a background gets the same treatment, so that neither its edge nor its size is a sign of a face.
        other = Scene.empty(Image.new("L", (0, 0)), False).pasted_on(
            learned[rng.integers(len(learned))], CROP // 2, rng
        )
        for crop in (face, other) if rng.random() < 0.5 else (face,):
            is_pasted = rng.random() < PASTED_SHARE
            scenes.append(
                varied(crop.pasted_on(learned[rng.integers(len(learned))], CROP_MARGIN, rng)) if is_pasted else crop
            )
    # Blobs pass many rounds of a cascade, so a texture of them would be slow to scan unless it is learned.
    grains = (rng.integers(0, 256, (side, side), np.uint8) for side in rng.integers(40, 160, round(CLOUDS * share)))
    made_up = [Image.fromarray(grain).resize((400, 400)) for grain in grains]
    # The whole frame is always judged, so flat and evenly shaded ones are learned too.
    shades = (rng.integers(0, 256, (side, side, 3), np.uint8) for side in rng.integers(1, 4, round(BLANKS * share)))
    made_up += [Image.fromarray(shade).resize((80, 80)) for shade in shades]
    return scenes + backgrounds + [Scene.empty(image, False) for image in made_up]


RECIPE = Recipe(
    "face-wild",
    "face",
    make_scenes,
    cascade={"window": 16, "min_size": 24, "coarse": True, "rounds": 160, "mirror": True},
    contexts=(1.3, 1.5, 1.6),
    least_logits=(-2.5, -2.5),
    nms=Nms(iou=0.35, of_smaller=0.7, soft_penalty=1),
    frame_boxes=[(-0.03, -0.12, 1.03, 1.08), (-0.28, -0.32, 1.28, 1.28)],
)

if __name__ == "__main__":
    main(RECIPE, __doc__)
