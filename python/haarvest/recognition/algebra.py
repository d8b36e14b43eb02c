"""Principal components and discriminants of rows of numbers."""

import numpy as np

from haarvest.recognition.gallery import Floats, Indexes

_NEGLIGIBLE = 1e-5  # Of the largest variance; single precision cannot resolve less.
_TINY = 1e-12


def unit(rows: Floats) -> Floats:
    scaled: Floats = rows / np.sqrt(np.vecdot(rows, rows) + _TINY)[..., None]
    return scaled


def principal_axes(centred: Floats, most: int) -> tuple[Floats, Floats]:
    """Up to `most` axes as orthonormal rows, and the variance along each, largest first."""
    few = len(centred) < centred.shape[1]
    sums, vectors = np.linalg.eigh(centred @ centred.T if few else centred.T @ centred)
    count = min(most, max(1, int(np.count_nonzero(sums > _NEGLIGIBLE * sums[-1]))))
    axes = np.ascontiguousarray(vectors[:, ::-1][:, :count].T)
    return unit(axes @ centred) if few else axes, np.maximum(sums[::-1][:count] / len(centred), _TINY)


def group_means(rows: Floats, group: Indexes) -> Floats:
    """The mean row of each group that occurs, in order."""
    order = np.argsort(group, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(group[order])) + 1)
    return np.array([rows[own].mean(axis=0) for own in members])


def within_scatter(rows: Floats, person: Indexes) -> Floats:
    """The covariance of rows about their own person's mean."""
    deviations = rows - group_means(rows, person)[person]
    scatter: Floats = deviations.T @ deviations / len(rows)
    return scatter


def inverse_root(covariance: Floats) -> Floats:
    variances, axes = np.linalg.eigh(covariance)
    floor = max(_NEGLIGIBLE * variances[-1], _TINY)
    root: Floats = axes / np.sqrt(np.maximum(variances, floor)) @ axes.T
    return root


def discriminants(centred: Floats, person: Indexes, shrinkage: float, most: int) -> Floats:
    """Fisher's directions as rows, best first, scaled so that the shrunk scatter within people is 1 along each."""
    scatter = within_scatter(centred, person)
    sphere = np.eye(len(scatter), dtype=scatter.dtype) * scatter.diagonal().mean()
    whiten = inverse_root((1 - shrinkage) * scatter + shrinkage * sphere)
    means = group_means(centred, person) * np.sqrt(np.bincount(person), dtype=centred.dtype)[:, None]
    return principal_axes(means @ whiten, most)[0] @ whiten
