"""A gallery with what was learned from it. It never changes; enrolling and forgetting make a new one."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from haarvest.recognition import strangers
from haarvest.recognition.framing import Framing
from haarvest.recognition.fusion import Fusion
from haarvest.recognition.gallery import Floats, Gallery, Indexes, Patches
from haarvest.recognition.people import Name
from haarvest.recognition.settings import Settings
from haarvest.recognition.space import Space, Templates
from haarvest.recognition.strangers import Bars
from haarvest.recognition.subspaces import Eigenfaces, Fisherfaces
from haarvest.recognition.traits import TraitCode

SPACES: dict[str, type[Space]] = {"auto": Fusion, "eigen": Eigenfaces, "fisher": Fisherfaces, "ftc": TraitCode}

# What was learned from this many people also serves a few newcomers.
_GENERAL_FROM, _GROWTH = 100, 1.1


@dataclass(eq=False)
class Learned:
    space: Space
    templates: list[Templates]
    views: int
    """The size of the gallery that the space came from."""
    bars: Bars | None = None


@dataclass(eq=False)
class Model:
    """The costly parts are worked out when they are first needed, so a run of changes costs no more than one."""

    method: str
    settings: Settings
    framing: Framing
    names: tuple[Name, ...]
    gallery: Gallery
    known: Learned | None = field(default=None, repr=False)

    def learned(self) -> Learned:
        if self.known is None:
            described = SPACES[self.method].described(self.gallery, self.settings)
            space = SPACES[self.method].learn(described, self.settings)
            self.known = Learned(space, space.templates(described), len(described.person))
        return self.known

    def bars(self) -> Bars:
        learned = self.learned()
        if learned.bars is None:
            if self._has_few_people:
                learned.bars = strangers.for_few_people(self._inner_faces, self.gallery.firsts())
            else:
                learned.bars = strangers.from_left_out_people(self.gallery, learned.space)
        return learned.bars

    def scores(self, patches: Patches) -> Floats:
        """How much each patch is like each person."""
        learned = self.learned()
        return learned.space.patch_scores(patches, learned.templates)

    def confidences(self, patches: Patches) -> tuple[Floats, Floats]:
        """The scores, and the confidence that each patch shows each person."""
        scores = self.scores(patches)
        if self._has_few_people:
            judged = self._inner_templates.best(strangers.inner_faces(patches, self.framing))
        else:
            judged = strangers.leads(scores)
        return scores, self.bars().identify.confidence(judged)

    def nearest(self, patches: Patches) -> tuple[Indexes, Floats]:
        """Each patch's nearest person, and the confidence in that."""
        scores, confidences = self.confidences(patches)
        person = scores.argmax(axis=1)
        return person, confidences[np.arange(len(person)), person]

    def sameness(self, pair: Patches) -> float:
        if self._has_few_people:
            score = np.vecdot(*strangers.inner_faces(pair, self.framing))
        else:
            space = self.learned().space
            score = space.likeness(space.describe(pair, self.settings))[0, 1]
        return float(self.bars().verify.confidence(score))

    def with_person(self, name: Name, views: Gallery) -> "Model":
        """`views` shows only this person, who may be known already."""
        names = self.names if name in self.names else (*self.names, name)
        person = names.index(name)
        gallery = self.gallery.joined(replace(views, person=views.person + person))
        known = self.known
        if known and len(self.names) >= _GENERAL_FROM and len(gallery.person) <= _GROWTH * known.views:
            own = known.space.templates(known.space.described(gallery.where(gallery.person == person), self.settings))
            parts = [part.replacing(person, new.vectors) for part, new in zip(known.templates, own, strict=True)]
            return replace(self, names=names, gallery=gallery, known=replace(known, templates=parts))
        return replace(self, names=names, gallery=gallery, known=None)

    def without(self, name: Name) -> "Model":
        """Nothing that was learned is kept, since components hold traces of the faces that they came from."""
        gallery = self.gallery.where(self.gallery.person != self.names.index(name))
        return replace(self, names=tuple(other for other in self.names if other != name), gallery=gallery, known=None)

    @property
    def _has_few_people(self) -> bool:
        return len(self.names) < strangers.ENOUGH_PEOPLE

    @cached_property
    def _inner_faces(self) -> Floats:
        return strangers.inner_faces(self.gallery.firsts().faces, self.framing)

    @cached_property
    def _inner_templates(self) -> Templates:
        return Templates.sorted(self._inner_faces, self.gallery.firsts().person)
