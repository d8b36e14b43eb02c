"""Learn the bundled whitening that `verify` uses: python scripts/train_face_whitening.py [OUT]."""

import sys

import numpy as np

from haarvest._detection import container, landmarks
from haarvest._util.files import write_atomically
from haarvest.recognition._algebra import pca
from haarvest.recognition._verifier import INNER_FACE, WHITENING_PATH, symmetric_gradients
from train_landmarks import CREDIT, fairface

AXES = 300
"""More axes take away more of what strangers share, but amplify noise and enlarge the file."""
BATCH = 64

if __name__ == "__main__":
    images, shapes, is_frontal = fairface("train")
    frontal, rows = np.flatnonzero(is_frontal), []
    for some in np.array_split(frontal, len(frontal) // BATCH):
        own = [images[i] for i in some]
        rows.append(
            symmetric_gradients(INNER_FACE.aligned(own, landmarks.refine(own, shapes[some], landmarks.ALIGNING)))
        )
    features = np.vstack(rows)[:, 1]  # These are the unshifted ones.
    mean = features.mean(axis=0)
    axes, variances = pca(features - mean, AXES)
    arrays = {"mean": mean, "axes": axes.astype(np.float16), "shrinkage": 1 - np.sqrt(variances[-1] / variances)}
    header = {"kind": "face whitening", "credit": CREDIT, "faces": len(features)}
    write_atomically(sys.argv[1] if sys.argv[1:] else WHITENING_PATH, container.pack(header, arrays))
