"""A scanning detector of any method that proposes boxes, and the refiner that decides on them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from PIL import Image

from haarvest import _core
from haarvest._detection.container import Arrays
from haarvest._detection.detector import Detector
from haarvest._detection.postprocessing import Postprocessing
from haarvest._detection.rotation import Rows
from haarvest._detection.scanning import ScanningDetector
from haarvest._image.arrays import Pixels
from haarvest._methods import detector_class
from haarvest._refiner.network import Network, restored_network, stored_network
from haarvest._util.words import counted


class Patch(NamedTuple):
    """How a box becomes a network's input.

    Attributes:
        side: The patch's side in pixels.
        object_box: The box is stretched to this place in the patch.
        is_standardised: Whether the input is grey with its contrast normalised. Otherwise it is the pyramid's planes.
    """

    side: int
    object_box: tuple[float, ...]
    is_standardised: bool = False

    @classmethod
    def centred(cls, side: int, context: float) -> Self:
        """Return a patch that shows `context` times a box's width and height."""
        margin = side * (1 - 1 / context) / 2
        return cls(side, (margin, margin, side - margin, side - margin))


class Stage(NamedTuple):
    """One look at the best boxes so far. The extension reads these fields by name.

    A box has a prior, which starts as its proposal's score. A stage gives it the box score
    `prior ** prior_power * exp(logit_weight * logit)`.

    Attributes:
        networks: The patch goes through these in turn. The last gives four edge offsets and a logit for each class.
        threshold: The stage takes every box whose box score reaches this.
        min_boxes: The stage takes at least this many of the best boxes.
        voting_iou: Boxes that overlap by more than this are merged before the stage sees them.
        carried_weight: For the next stage, the prior is multiplied by `exp(carried_weight * logit)`.
    """

    patch: Patch
    networks: Sequence[Network]
    threshold: float
    min_boxes: int
    voting_iou: float
    prior_power: float
    logit_weight: float
    carried_weight: float


_STAGE_KEYS = {
    "threshold": "threshold",
    "min_boxes": "min_boxes",
    "voting_iou": "voting_iou",
    "prior_power": "prior_power",
    "logit_weight": "logit_weight",
    "carried_weight": "carried_weight",
}


class Refiner(NamedTuple):
    """The second stage of a detector.

    Attributes:
        stages: Each costs more than the one before, and sees fewer boxes.
        postprocessing: How each class's refined boxes become detections.
        usual_prior: A proposal on an object usually has this score. A crop to classify is given it.
        frame_boxes: These are proposed in every image too, with that score, for an object that overflows the image.
            They are in shares of its width and height.
        adds_colour: Whether the stages read colour though the proposer does not.
    """

    stages: Sequence[Stage]
    postprocessing: Sequence[Postprocessing]
    usual_prior: float
    frame_boxes: Sequence[Sequence[float]] = ()
    adds_colour: bool = False

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        """Return its entry in a model's header, and its arrays. A network that two stages share is stored once."""
        networks = list({id(network): network for stage in self.stages for network in stage.networks}.values())
        stored = [stored_network(network, f"refiner/{number}") for number, network in enumerate(networks)]
        stages = [
            {
                "side": stage.patch.side,
                "object_box": list(stage.patch.object_box),
                "standardised": stage.patch.is_standardised,
                "networks": [[id(known) for known in networks].index(id(network)) for network in stage.networks],
                **{key: getattr(stage, name) for key, name in _STAGE_KEYS.items()},
            }
            for stage in self.stages
        ]
        entry = {
            "networks": [layers for layers, _ in stored],
            "stages": stages,
            "decisions": [one.stored() for one in self.postprocessing],
            "usual_prior": self.usual_prior,
            "frame_boxes": [list(box) for box in self.frame_boxes],
            "adds_colour": self.adds_colour,
        }
        return entry, {key: array for _, arrays in stored for key, array in arrays.items()}

    @classmethod
    def restored(cls, entry: Mapping[str, Any], arrays: Arrays) -> Self:
        """Build the refiner from what `stored` returned."""
        networks = [restored_network(own, arrays, f"refiner/{number}") for number, own in enumerate(entry["networks"])]
        stages = [
            Stage(
                Patch(stage["side"], tuple(stage["object_box"]), stage["standardised"]),
                [networks[number] for number in stage["networks"]],
                **{name: stage[key] for key, name in _STAGE_KEYS.items()},
            )
            for stage in entry["stages"]
        ]
        postprocessing = [Postprocessing.restored(one) for one in entry["decisions"]]
        optional = entry.get("frame_boxes", ()), entry.get("adds_colour", False)
        return cls(stages, postprocessing, float(entry["usual_prior"]), *optional)


class RefinedDetector(Detector):
    """The header's `proposer` holds what differs in the header of the detector that proposes."""

    kind = "refined"
    _proposer: ScanningDetector
    _refiner: Refiner
    _scanner: _core.Scanner

    def __init__(self, header: Mapping[str, Any], arrays: Arrays) -> None:
        super().__init__(header, arrays)
        own = header["proposer"]
        kind = detector_class(own["kind"])
        if not (isinstance(kind, type) and issubclass(kind, ScanningDetector)):
            raise ValueError(f"a detector of the kind {own['kind']!r} cannot propose boxes")
        proposer = kind({"method": self.method, "threshold": 0, **own}, arrays)
        refiner = Refiner.restored(header["refiner"], arrays)
        if len(refiner.postprocessing) != len(self.classes) or not 1e-20 < refiner.usual_prior < 1e20:
            raise ValueError("its refiner does not match its classes")
        frame = [(box, refiner.usual_prior) for box in refiner.frame_boxes]
        self._set(
            _proposer=proposer,
            _refiner=refiner,
            _scanner=proposer._scanner.refined_by(refiner.stages, refiner.postprocessing, frame, refiner.adds_colour),
            uses_colour=proposer.uses_colour or refiner.adds_colour,
            object_sizes=proposer.object_sizes[:1] * len(self.classes),
            min_size=proposer.min_size,
        )

    @classmethod
    def joining(cls, header: Mapping[str, Any], proposer: Detector, refiner: Refiner) -> Self:
        """Assemble a detector. Its classes are those of `header`, and the proposer's only name its scorers."""
        entry, arrays = refiner.stored()
        own = {key: value for key, value in proposer.info.items() if key == "classes" or key not in header}
        return cls(
            {**header, "proposer": own | {"kind": proposer.kind}, "refiner": entry}, {**proposer._arrays, **arrays}
        )

    @property
    def _detail(self) -> float:
        boxes = (stage.patch.object_box for stage in self._refiner.stages)
        return max(self._proposer._detail, *(min(x2 - x1, y2 - y1) for x1, y1, x2, y2 in boxes))

    def facts(self) -> dict[str, str]:
        facts = super().facts()
        proposing = {key: value for key, value in self._proposer.facts().items() if key not in facts}
        facts |= {key.replace("class ", "proposer of ", 1): value for key, value in proposing.items()}
        for number, stage in enumerate(self._refiner.stages, 1):
            layers = [layer for network in stage.networks for layer in network]
            weights, side = sum(layer.weights.size for layer in layers), stage.patch.side
            facts[f"refiner stage {number}"] = (
                f"{counted(len(layers), 'layer')} of {weights:,} weights, on {side}×{side} px"
            )
        return facts

    def draw_features(self) -> Image.Image | None:
        return self._proposer.draw_features()

    def _find(self, pixels: Pixels, min_size: float | None, max_size: float | None, threads: int) -> Rows:
        return self._scanner.detect(pixels, min_size, max_size, threads)

    def _windows(self, pixels: Pixels, min_size: float | None, max_size: float | None, threads: int) -> Rows:
        # A window has no confidence of its own here, since only the refiner's verdict counts.
        return self._find(pixels, min_size, max_size, threads)

    def _crop_confidences(self, pixels: Pixels) -> list[float]:
        confidences, size = np.zeros(len(self.classes)), np.tile(pixels.shape[1::-1], 2)
        for box in {(0.0, 0.0, 1.0, 1.0), tuple(self._header.get("crop_box", (0, 0, 1, 1)))}:
            rows = self._scanner.judge(pixels, (size * box).tolist(), self._refiner.usual_prior)
            np.maximum.at(confidences, rows["class_id"], rows["confidence"])
        return list(confidences)
