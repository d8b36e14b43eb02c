"""Box regression makes boxes fit objects whose shape varies."""

import numpy as np

from haarvest._methods.evolve.soft_cascade import BoxRegression
from haarvest._training.data.augmentation import Augmentation, Positives
from haarvest._training.data.features import FeatureExtractor

_REGRESSION_BATCH = 2048


def fit_regression(
    extractor: FeatureExtractor, positives: Positives, augmentation: Augmentation, samples: int
) -> BoxRegression:
    """Fit a ridge regression from the pooled features of badly placed windows to their box deltas."""
    wide = augmentation._replace(shift=tuple(2.5 * np.array(augmentation.shift)), scale=2.5 * augmentation.scale)
    chosen = np.resize(extractor.rng.permutation(len(positives)), samples)
    batches = [
        extractor.pooled(positives, batch, wide) for batch in np.array_split(chosen, -(-samples // _REGRESSION_BATCH))
    ]
    pools, box_deltas = (np.vstack(parts) for parts in zip(*batches, strict=True))
    # Whole numbers keep the products exact, so the model cannot depend on how the BLAS splits its work.
    centred, targets = pools - pools.mean(axis=0).round(), (box_deltas * 4096).round()
    gram = centred.T @ centred
    gram[np.diag_indices_from(gram)] += gram.diagonal().mean() + 1
    # The kernel adds `weight × 4 × pool / 65536`, rounded down.
    weights = (
        (np.linalg.solve(gram, centred.T @ (targets - targets.mean(axis=0).round())) * 16384)
        .round()
        .clip(-32767, 32767)
    )
    intercept = (targets - pools @ weights / 16384).mean(axis=0) + np.count_nonzero(weights, axis=0) / 2
    return BoxRegression(extractor.pools(), np.vstack([weights, intercept.round()]).astype(np.int64).astype(np.int16))
