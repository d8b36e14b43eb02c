"""PCA, LDA and whitening of rows of numbers."""

import numpy as np

from haarvest.recognition._gallery import Floats, Indexes

_NEGLIGIBLE = 1e-5  # Single precision cannot resolve a smaller share of the largest variance.
_TINY = 1e-12


def dots(a: Floats, b: Floats) -> Floats:
    """Return the dot products along the last axis."""
    products: Floats = (a[..., None, :] @ b[..., None])[..., 0, 0]
    return products


def normalized(rows: Floats) -> Floats:
    """Scale each row to unit length."""
    scaled: Floats = rows / np.sqrt(dots(rows, rows) + _TINY)[..., None]
    return scaled


def pca(centred: Floats, most: int) -> tuple[Floats, Floats]:
    """Return up to `most` axes as orthonormal rows, and the variance along each, largest first."""
    few = len(centred) < centred.shape[1]
    sums, vectors = np.linalg.eigh(centred @ centred.T if few else centred.T @ centred)
    count = min(most, max(1, int(np.count_nonzero(sums > _NEGLIGIBLE * sums[-1]))))
    axes = np.ascontiguousarray(vectors[:, ::-1][:, :count].T)
    return normalized(axes @ centred) if few else axes, np.maximum(sums[::-1][:count] / len(centred), _TINY)


def mirrored_pca(rows: Floats, mirror: Indexes, most: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the mean, axes and variances of the rows with their mirror images, and each axis's sign when mirrored.

    Each such axis is either even or odd, so this takes two problems of half the size, which is a quarter of the work.
    """
    near = np.flatnonzero(np.arange(len(mirror)) < mirror)
    left, right = rows.take(near, axis=1), rows.take(mirror[near], axis=1)
    odd, even = left - right, np.add(left, right, out=left)
    centre = even.mean(axis=0)
    even -= centre
    halves, variances = zip(pca(even, most), pca(odd, most), strict=True)
    signs, both = (
        np.repeat(np.array([1, -1], rows.dtype), [len(half) for half in halves]),
        np.concatenate(variances) / 2,
    )
    kept = np.argsort(-both, kind="stable")[: min(most, np.count_nonzero(both >= _NEGLIGIBLE * both.max()))]
    half, whole = np.concatenate(halves)[kept] * 0.5**0.5, np.argsort(np.concatenate([near, mirror[near]]))
    axes = np.hstack([half, half * signs[kept, None]]).take(whole, axis=1)
    return np.tile(centre / 2, 2)[whole], axes, both[kept], signs[kept]


def group_means(rows: Floats, group: Indexes) -> Floats:
    """Return the mean row of each group that occurs, in order."""
    order = np.argsort(group, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(group[order])) + 1)
    return np.array([rows[own].mean(axis=0) for own in members])


def within_scatter(rows: Floats, person: Indexes) -> Floats:
    """Return the covariance of rows about their own person's mean."""
    deviations = rows - group_means(rows, person)[person]
    scatter: Floats = deviations.T @ deviations / len(rows)
    return scatter


def whitening(covariance: Floats) -> Floats:
    """Return the matrix that whitens rows of this covariance. It is triangular, so its first columns do too."""
    ridge = 10 * np.finfo(covariance.dtype).eps * covariance.trace() + _TINY
    root = np.linalg.cholesky(covariance + ridge * np.eye(len(covariance), dtype=covariance.dtype)).T
    inverse: Floats = np.linalg.inv(root)
    return inverse


def lda(centred: Floats, person: Indexes, shrinkage: float, most: int) -> Floats:
    """Return Fisher's directions as rows, best first. The shrunk scatter within people is 1 along each."""
    scatter = within_scatter(centred, person)
    sphere = np.eye(len(scatter), dtype=scatter.dtype) * scatter.diagonal().mean()
    whiten = whitening((1 - shrinkage) * scatter + shrinkage * sphere)
    means = group_means(centred, person) * np.sqrt(np.bincount(person), dtype=centred.dtype)[:, None]
    axes: Floats = pca(means @ whiten, most)[0] @ whiten.T
    return axes
