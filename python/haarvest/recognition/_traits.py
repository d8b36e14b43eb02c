"""The Facial Trait Code (Lee, Hsu, Chen and Hung).

Each of many rectangles of the face is reduced by PCA and LDA, and its values are clustered into patterns. The
rectangles that best tell people apart become traits. A face's codeword has the pattern of each trait, or the
probability of each pattern.

This follows the method's outline; these parts are reconstructed, not taken from the paper:
- The candidates are a seeded sample of rectangles, not all of them, and are learned from the gallery and its shifted
  and mirrored copies, not from a separate set of faces.
- The mixture has spherical components, and the Bayesian information criterion chooses how many.
- Traits are chosen greedily, each time for the pairs of people that the code so far separates least.
- The SVM is linear, one pattern against the rest, and a softmax of its margins gives the probabilities.
- Hard codewords are compared by Hamming distance, and probabilistic ones by the mean Bhattacharyya coefficient.
"""

import warnings
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from haarvest._util.extras import needing
from haarvest.recognition._algebra import group_means, lda
from haarvest.recognition._augmentation import augmented, flattened
from haarvest.recognition._embedding import Embedding, Templates
from haarvest.recognition._gallery import HEIGHT, WIDTH, Floats, Gallery, Indexes, in_batches
from haarvest.recognition._settings import Settings

_PCA, _LDA, _SHRINKAGE = 20, 6, 0.5  # More dimensions or less shrinkage separate more, but overfit few faces.
_PATTERN_COUNTS = (2, 4, 8, 16, 32)
_MAX_PATTERNS = _PATTERN_COUNTS[-1]
_CANDIDATES_PER_TRAIT = 2  # More candidates give better traits, and cost a fit each.
_SIDES = (7, 15)  # Larger rectangles say more, but overlap and so repeat each other.
_MAX_PEOPLE, _MAX_VIEWS, _MAX_CLUSTERED = 200, 1000, 1000  # These bound the time that fitting takes.
_PER_MARGIN = 3  # More logits for each unit of an SVM's margin make the code harder.
_ABSENT_LOGIT = -1e4  # This marks a pattern that a trait does not have.


class Trait(NamedTuple):
    rectangle: Indexes
    mean: Floats
    axes: Floats
    points: Floats
    """These are the training faces along the axes."""


@dataclass(frozen=True, eq=False)
class TraitCode(Embedding):
    rectangles: Indexes
    """Each row has a trait's left, top, right and bottom."""
    axes: Floats
    """They have the shape (traits, 6, pixels), and are zero outside the rectangle."""
    centres: Floats
    """This is the mean face along each trait's axes."""
    weights: Floats
    """They have the shape (traits, 13, patterns), and map the six values, their squares and 1 to the logits."""

    unit_name = "traits"
    stored_as: ClassVar = {"rectangles": "rectangles", "axes": "axes", "centres": "centres", "weights": "weights"}

    @classmethod
    def learn(cls, gallery: Gallery, settings: Settings) -> Self:
        rng = np.random.default_rng(settings.seed)
        sample = gallery.main_views()
        sample = sample.where(rng.permutation(sample.people)[sample.person] < _MAX_PEOPLE)
        sample = sample.where(rng.permutation(len(sample.person)) < _MAX_VIEWS)
        images, person = flattened(augmented(sample.faces), sample.person)
        clustered = rng.permutation(len(person))[:_MAX_CLUSTERED]
        candidates = [
            _reduced(images, person, rectangle, clustered)
            for rectangle in _rectangles(_CANDIDATES_PER_TRAIT * settings.patches, rng)
        ]
        mixtures = [_mixture(trait.points[clustered], settings.seed) for trait in candidates]
        probabilities = (_softmax(_terms(trait.points) @ own) for trait, own in zip(candidates, mixtures, strict=True))
        chosen = _most_discriminative([np.sqrt(group_means(own, person)) for own in probabilities], settings.patches)
        traits, weights = [candidates[i] for i in chosen], [mixtures[i] for i in chosen]
        if settings.classifier == "svm":
            weights = [_svm(trait.points[clustered], own) for trait, own in zip(traits, weights, strict=True)]
        axes = np.zeros((len(traits), _LDA, HEIGHT, WIDTH), np.float32)
        for own, trait in zip(axes, traits, strict=True):
            left, top, right, bottom = trait.rectangle
            own[:, top:bottom, left:right] = trait.axes.reshape(_LDA, bottom - top, right - left)
        centres = np.array([trait.axes @ trait.mean for trait in traits])
        rectangles = np.array([trait.rectangle for trait in traits])
        return cls(settings, rectangles, axes.reshape(len(traits), _LDA, -1), centres, np.array(weights))

    def embed(self, faces: Floats) -> list[Floats]:
        return [self._codewords(faces)]

    def templates(self, gallery: Gallery) -> list[Templates]:
        codewords = in_batches(lambda some: self._codewords(augmented(some)), gallery.faces)
        return [Templates.sorted(*flattened(codewords, gallery.person))]

    @property
    def size(self) -> int:
        return len(self.axes)

    def shapes(self) -> list[tuple[int, ...]]:
        return [(self.size, *each) for each in ((4,), (_LDA, HEIGHT * WIDTH), (_LDA,), _no_patterns().shape)]

    def first(self, size: int) -> Self:
        return replace(self, **{name: getattr(self, name)[:size] for name in self.stored_as.values()})

    def illustration(self, gallery: Gallery) -> tuple[str, str, list[list[Floats]]]:
        patches = gallery.faces[:: -(-len(gallery.faces) // _MAX_VIEWS)]
        patterns = self._logits(self.extract(patches, self.settings)).argmax(axis=2)
        faded, rows = 96 + patches.mean(axis=0) / 4, []
        for (left, top, right, bottom), pattern in zip(self.rectangles[:6], patterns, strict=False):
            commonest = np.argsort(-np.bincount(pattern), kind="stable")[: min(8, len(set(pattern)))]
            rows.append([faded.copy() for _ in commonest])
            for face, number in zip(rows[-1], commonest, strict=True):
                face[top:bottom, left:right] = patches[pattern == number, top:bottom, left:right].mean(axis=0)
        return "Trait patterns", "A row for each of the leading traits, with its commonest patterns.", rows

    def _logits(self, images: Floats) -> Floats:
        """Return the logits in the shape (traits, faces, patterns)."""
        points = images.reshape(-1, HEIGHT * WIDTH) @ self.axes.reshape(-1, HEIGHT * WIDTH).T
        scores: Floats = _terms((points.reshape(-1, self.size, _LDA) - self.centres).swapaxes(0, 1)) @ self.weights
        return scores

    def _codewords(self, images: Floats) -> Floats:
        logits = self._logits(images)
        hard = self.settings.code == "hard"
        probabilities = np.eye(_MAX_PATTERNS, dtype=np.float32)[logits.argmax(axis=2)] if hard else _softmax(logits)
        return np.sqrt(probabilities / self.size).swapaxes(0, 1).reshape(*images.shape[:-2], -1)


def _rectangles(count: int, rng: np.random.Generator) -> Indexes:
    sizes = rng.integers(*_SIDES, (count, 2), endpoint=True)
    corners = rng.integers(0, (WIDTH, HEIGHT) - sizes, endpoint=True)
    return np.hstack([corners, corners + sizes])


def _reduced(images: Floats, person: Indexes, rectangle: Indexes, sample: Indexes) -> Trait:
    with needing("learn", "the ftc method"):
        from sklearn.utils.extmath import randomized_svd
    left, top, right, bottom = rectangle
    rows = images[:, top:bottom, left:right].reshape(len(images), -1)
    mean = rows.mean(axis=0)
    rows = rows - mean
    principal = randomized_svd(rows[sample], _PCA, n_iter=2, random_state=0)[2]
    reduced = rows @ principal.T
    directions = lda(reduced, person, _SHRINKAGE, _LDA)
    directions = np.pad(directions, ((0, _LDA - len(directions)), (0, 0)))  # Few people have fewer directions.
    return Trait(rectangle, mean, directions @ principal, reduced @ directions.T)


def _terms(points: Floats) -> Floats:
    return np.concatenate([points, points**2, np.ones_like(points[..., :1])], axis=-1)


def _softmax(logits: Floats) -> Floats:
    exponentials = np.exp(np.maximum(logits - logits.max(axis=-1, keepdims=True), -30))
    probabilities: Floats = exponentials / exponentials.sum(axis=-1, keepdims=True)
    return probabilities


def _no_patterns() -> Floats:
    weights = np.zeros((2 * _LDA + 1, _MAX_PATTERNS), np.float32)
    weights[-1] = _ABSENT_LOGIT
    return weights


def _mixture(points: Floats, seed: int) -> Floats:
    """Return the weights that give the log of each component's weighted density."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    options = {"covariance_type": "spherical", "reg_covar": 0.1, "tol": 0.01, "init_params": "k-means++"}
    points = points.astype(np.float64)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fits = [
            GaussianMixture(n, random_state=seed, **options).fit(points) for n in _PATTERN_COUNTS if n < len(points)
        ]
    best = min(fits, key=lambda fit: fit.bic(points))
    means, precisions = best.means_.T, 1 / best.covariances_
    constants = np.log(best.weights_) + (_LDA * np.log(precisions) - precisions * (means**2).sum(axis=0)) / 2
    weights = _no_patterns()
    weights[:, : best.n_components] = np.vstack([means * precisions, *[-precisions / 2] * _LDA, constants])
    return weights


def _svm(points: Floats, mixture: Floats) -> Floats:
    """Return the weights that give each pattern's margin, from an SVM that learns the mixture's patterns."""
    from sklearn.svm import LinearSVC

    pattern = (_terms(points) @ mixture).argmax(axis=1)
    if len(set(pattern)) < 2:
        return mixture
    svm = LinearSVC(dual=False).fit(points, pattern)
    rows = np.vstack([svm.coef_.T, np.zeros_like(svm.coef_.T), svm.intercept_])
    weights = _no_patterns()
    weights[:, svm.classes_] = _PER_MARGIN * (rows * (-1, 1) if len(svm.classes_) == 2 else rows)
    return weights


def _most_discriminative(codes: list[Floats], count: int) -> list[int]:
    """Choose the traits. `codes` has, for each candidate, the root of each person's share of each pattern."""
    first, second = np.triu_indices(len(codes[0]), 1)
    apart = np.array([1 - (own @ own.T)[first, second] for own in codes])
    so_far, chosen = np.zeros(len(first), np.float32), list[int]()
    for _ in range(count):
        gains = apart @ np.exp(so_far.min(initial=np.inf) - so_far)
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
        so_far += apart[chosen[-1]]
    return chosen
