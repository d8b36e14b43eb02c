"""Box regression, so that boxes fit objects whose shape varies."""

import numpy as np

from haarvest._methods.evolve.soft_cascade import Regression
from haarvest._training.data.augmentation import Jitter, Objects
from haarvest._training.data.features import Cutter

_REGRESSION_BATCH = 2048


def fit_regression(cutter: Cutter, objects: Objects, jitter: Jitter, samples: int) -> Regression:
    """Ridge regression from the pools of badly placed windows to the correction of their boxes."""
    wide = jitter._replace(shift=tuple(2.5 * np.array(jitter.shift)), scale=2.5 * jitter.scale)
    chosen = np.resize(cutter.rng.permutation(len(objects)), samples)
    batches = [
        cutter.pooled(objects, batch, wide) for batch in np.array_split(chosen, -(-samples // _REGRESSION_BATCH))
    ]
    pools, nudges = (np.vstack(parts) for parts in zip(*batches, strict=True))
    # Whole numbers keep the products exact, so the model cannot depend on how the BLAS splits its work.
    centred, targets = pools - pools.mean(axis=0).round(), (nudges * 4096).round()
    gram = centred.T @ centred
    gram[np.diag_indices_from(gram)] += gram.diagonal().mean() + 1
    # The kernel adds `weight × 4 × pool / 65536`, rounded down.
    weights = (
        (np.linalg.solve(gram, centred.T @ (targets - targets.mean(axis=0).round())) * 16384)
        .round()
        .clip(-32767, 32767)
    )
    intercept = (targets - pools @ weights / 16384).mean(axis=0) + np.count_nonzero(weights, axis=0) / 2
    return Regression(cutter.pools(), np.vstack([weights, intercept.round()]).astype(np.int64).astype(np.int16))
