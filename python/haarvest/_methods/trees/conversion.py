"""Converts scikit-learn's trees to the arrays that the extension scans with."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_REJECTION_MARGIN = 0.6  # Trees disagree on a window by a deviation of about a third, so this is nearly two deviations.


class Trees(NamedTuple):
    """These fields are those of `Forest`."""

    splits: NDArray[np.int32]
    leaves: NDArray[np.float32]
    leaf_counts: NDArray[np.int32]
    reject_thresholds: NDArray[np.float32]


def converted(estimators: Sequence[Any], reject_threshold: float) -> Trees:
    """Convert the trees. A window's score is their `predict_proba`, and must reach `reject_threshold`.

    The first trees are a sample of them all, so a window that they put far below that is rejected early.
    """
    splits: list[list[int]] = []
    leaves: list[float] = []

    def add(tree: Any, node: int) -> int:
        if tree.children_left[node] < 0:
            leaves.append(tree.value[node, 0, 1])
            return 1
        splits.append(split := [tree.feature[node], int(tree.threshold[node]), 0])
        split[2] = add(tree, tree.children_left[node])
        return split[2] + add(tree, tree.children_right[node])

    counts = [add(one.tree_, 0) for one in estimators]
    done = np.arange(1, len(counts) + 1) / len(counts)
    return Trees(
        np.array(splits, np.int32).reshape(-1, 3),
        (np.array(leaves) / len(counts)).astype(np.float32),
        np.array(counts, np.int32),
        (reject_threshold * done - _REJECTION_MARGIN * np.sqrt(done * (1 - done) / len(counts))).astype(np.float32),
    )
