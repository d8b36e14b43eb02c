"""The arithmetic, against other libraries."""

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist
from scipy.special import softmax
from skimage.exposure import equalize_hist
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from haarvest.recognition import _algebra, _gradients, _lighting, _traits
from haarvest.recognition._gallery import HEIGHT, WIDTH, Gallery
from haarvest.recognition._open_set import Threshold
from haarvest.recognition._settings import Settings
from haarvest.recognition._subspaces import Eigenfaces


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def patches(rng):
    return rng.integers(256, size=(12, HEIGHT, WIDTH), dtype=np.uint8)


@pytest.mark.parametrize("shape", [(20, 50), (50, 20)])
def test_principal_axes(rng, shape):
    rows = rng.normal(size=shape)
    axes, variances = _algebra.pca(rows - rows.mean(axis=0), 8)
    theirs = PCA(8).fit(rows)
    assert abs(axes @ theirs.components_.T) == pytest.approx(np.eye(8), abs=1e-6)
    assert variances == pytest.approx(theirs.explained_variance_ * (len(rows) - 1) / len(rows))


@pytest.mark.parametrize("shape", [(6, 50), (50, 20)])
def test_mirrored_principal_axes(rng, shape):
    rows, mirror = rng.normal(size=shape) + rng.normal(size=shape[1]), np.arange(shape[1])[::-1]
    mean, axes, variances, signs = _algebra.mirrored_pca(rows, mirror, 8)
    theirs = PCA(8).fit(np.vstack([rows, rows[:, mirror]]))
    assert mean == pytest.approx(theirs.mean_)
    assert abs(axes @ theirs.components_.T) == pytest.approx(np.eye(8), abs=1e-6)
    assert variances == pytest.approx(theirs.explained_variance_ * (1 - 0.5 / len(rows)))
    assert axes[:, mirror] == pytest.approx(axes * signs[:, None])


def test_discriminants(rng):
    person = rng.integers(5, size=200)
    rows = (rng.normal(size=(200, 9)) + rng.normal(size=(5, 9))[person]) @ rng.normal(size=(9, 9))
    ours = _algebra.lda(rows - rows.mean(axis=0), person, 0, 2)
    theirs = LinearDiscriminantAnalysis(solver="eigen").fit(rows, person).scalings_[:, :2]
    assert subspace_angles(ours.T, theirs).max() < 1e-4


@pytest.mark.parametrize(("distance", "metric"), [("cosine",) * 2, ("euclidean", "sqeuclidean"), ("mahalanobis",) * 2])
def test_distances(patches, distance, metric):
    faces = _lighting.unchanged(patches)
    embedding = Eigenfaces.learn(
        Gallery(faces, np.arange(12), np.zeros(12, bool)), Settings(components=5, distance=distance)
    )
    points = PCA(5, svd_solver="full").fit_transform(np.vstack([patches, patches[:, :, ::-1]]).reshape(24, -1) / 255)
    theirs = cdist(points, points, metric) ** (2 if metric == "mahalanobis" else 1)
    ours = embedding.embed(faces)[0] @ embedding._for_dot_product(embedding._project(faces), False).T
    assert np.corrcoef(ours.ravel(), theirs[:12, :12].ravel())[0, 1] == pytest.approx(-1, abs=1e-5)


def test_equalisation(patches):
    assert _lighting.equalized(patches)[0] == pytest.approx(equalize_hist(patches[0]), abs=1e-6)


def test_tan_triggs(patches):
    levels = (patches[0] + 1.0) ** 0.2
    detail = gaussian_filter(levels, 0.5) - gaussian_filter(levels, 1.5)
    detail /= np.mean(abs(detail) ** 0.1) ** 10
    detail /= np.mean(np.minimum(abs(detail), 10) ** 0.1) ** 10
    inside = np.s_[6:-6, 6:-6]  # The two treat the border differently.
    assert _lighting.tan_triggs(patches)[0][inside] == pytest.approx(np.tanh(detail / 1.25)[inside], abs=0.01)


def test_mirroring_a_description(patches):
    plain, mirror = (_gradients.coarse(_gradients.edges(some)) for some in (patches, patches[:, :, ::-1]))
    assert plain[:, _gradients.MIRROR] == pytest.approx(mirror, abs=1e-4)


def test_the_mixture_finds_its_own_number_of_patterns(rng):
    cluster = rng.integers(4, size=400)
    points = rng.normal(size=(400, 6)) + 12 * np.eye(6)[cluster]
    mixture = _traits._mixture(points, 0)
    for weights in (mixture, _traits._svm(points, mixture)):
        probabilities = softmax(_traits._terms(points) @ weights, axis=1)
        assert (
            len(set(zip(cluster, probabilities.argmax(axis=1), strict=True)))
            == len(set(probabilities.argmax(axis=1)))
            == 4
        )


@pytest.mark.parametrize("fit", [Threshold.from_tail, Threshold.from_quartiles])
def test_the_threshold_lets_about_one_percent_through(rng, fit):
    best_of_many = rng.logistic(size=(20000, 30)).max(axis=1)
    passed = fit(best_of_many[:1000]).confidence(best_of_many) >= 0.5
    assert 0.003 < passed.mean() < 0.015
