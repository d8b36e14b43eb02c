"""A gallery with what was learned from it. It never changes; enrolling and forgetting make a new one."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from haarvest.recognition._alignment import Alignment
from haarvest.recognition._embedding import Embedding, Templates
from haarvest.recognition._fusion import Fusion
from haarvest.recognition._gallery import Floats, Gallery, Indexes, Patches
from haarvest.recognition._inputs import Name
from haarvest.recognition._open_set import MIN_PEOPLE, Threshold, cohort_normalized, cross_validated_threshold
from haarvest.recognition._settings import Settings
from haarvest.recognition._subspaces import Eigenfaces, Fisherfaces
from haarvest.recognition._traits import TraitCode
from haarvest.recognition._verifier import FaceVectors, Verifier

METHODS: dict[str, type[Embedding]] = {"auto": Fusion, "eigen": Eigenfaces, "fisher": Fisherfaces, "ftc": TraitCode}

# What was learned from this many people serves until the gallery has grown this much, which saves refitting.
_GENERAL_FROM, _GROWTH = 100, 1.1
# The verifier may name a face too among this many people. Among more it costs time and adds little to the method.
_MAX_VERIFIED = 19
_MAX_CALIBRATED = 300  # More pictures steady the verifier's threshold, and delay the first answer.


@dataclass(eq=False)
class Learned:
    embedding: Embedding
    templates: list[Templates]
    views: int
    """The embedding was learned from this many views."""
    threshold: Threshold | None = None


@dataclass(eq=False)
class Model:
    """The costly parts are worked out when they are first needed, so a run of changes costs no more than one."""

    method: str
    settings: Settings
    alignment: Alignment
    names: tuple[Name, ...]
    gallery: Gallery
    cached: Learned | None = field(default=None, repr=False)

    def learned(self) -> Learned:
        if self.cached is None:
            features = METHODS[self.method].extract_gallery(self.gallery, self.settings)
            embedding = METHODS[self.method].learn(features, self.settings)
            self.cached = Learned(embedding, embedding.templates(features), len(features.person))
        return self.cached

    def threshold(self) -> Threshold | None:
        """Return the threshold for cohort-normalised scores, or None if the gallery has too few people for one."""
        learned = self.learned()
        if learned.threshold is None and len(self.names) >= MIN_PEOPLE:
            learned.threshold = cross_validated_threshold(self.gallery, learned.embedding)
        return learned.threshold

    def scores(self, patches: Patches) -> Floats:
        """Say how much each patch is like each person."""
        learned = self.learned()
        return learned.embedding.patch_scores(patches, learned.templates)

    def confidences(self, patches: Patches) -> tuple[Floats, Floats]:
        """Return the scores, and the confidence that each patch shows each person."""
        scores, confidences = self.scores(patches), []
        if threshold := self.threshold():
            confidences.append(threshold.confidence(cohort_normalized(scores)))
        if len(self.names) <= _MAX_VERIFIED:
            known, person = self._verifier_gallery
            each = self._verifier.confidences(FaceVectors.of(patches, self.alignment), known, len(person))
            confidences.append(np.column_stack([each[:, person == own].max(axis=1) for own in range(len(self.names))]))
        return scores, np.max(confidences, axis=0)

    def nearest(self, patches: Patches) -> tuple[Indexes, Floats]:
        """Return each patch's nearest person, and the confidence in that."""
        scores, confidences = self.confidences(patches)
        person = scores.argmax(axis=1)
        return person, confidences[np.arange(len(person)), person]

    def verify(self, pair: Patches) -> float:
        """Return the confidence that two patches show the same person."""
        faces = FaceVectors.of(pair, self.alignment)
        return float(self._verifier.confidences(faces, faces)[0, 1])

    def with_person(self, name: Name, views: Gallery) -> Model:
        """Add views of one person, who may be known already."""
        names = self.names if name in self.names else (*self.names, name)
        person = names.index(name)
        gallery = self.gallery.joined(replace(views, person=views.person + person))
        learned = self.cached
        if learned and len(self.names) >= _GENERAL_FROM and len(gallery.person) <= _GROWTH * learned.views:
            features = learned.embedding.extract_gallery(gallery.where(gallery.person == person), self.settings)
            own = learned.embedding.templates(features)
            parts = [part.replacing(person, new.vectors) for part, new in zip(learned.templates, own, strict=True)]
            return replace(self, names=names, gallery=gallery, cached=replace(learned, templates=parts))
        return replace(self, names=names, gallery=gallery, cached=None)

    def without(self, name: Name) -> Model:
        """Remove a person and all that was learned, since components hold traces of the faces that they came from."""
        gallery = self.gallery.where(self.gallery.person != self.names.index(name))
        return replace(self, names=tuple(other for other in self.names if other != name), gallery=gallery, cached=None)

    @cached_property
    def _verifier_gallery(self) -> tuple[FaceVectors, Indexes]:
        views = self.gallery.main_views()
        return FaceVectors.of(views.faces, self.alignment), views.person

    @cached_property
    def _verifier(self) -> Verifier:
        views = self.gallery.main_views()
        sample = np.random.default_rng(0).permutation(len(views.person))[:_MAX_CALIBRATED]
        return Verifier.calibrated(FaceVectors.of(views.faces[sample], self.alignment), views.person[sample])
