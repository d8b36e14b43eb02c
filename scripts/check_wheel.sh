#!/usr/bin/env bash
# Installs a wheel in a clean environment outside the checkout, with no Rust in reach, and trains and detects there.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp "${1:?usage: check_wheel.sh WHEEL}" "$(dirname "$0")/../examples/astronaut.jpg" "$scratch"
"${PYTHON:-python3}" -m venv "$scratch/user"
cd "$scratch"
programs=$scratch/user/$([ -d user/Scripts ] && echo Scripts || echo bin)
unset PYTHONPATH
alone() { PATH=$programs "$@"; }

alone python -m pip install -q --disable-pip-version-check --only-binary :all: ./*.whl
alone python - <<'END'
import numpy as np
from PIL import Image, ImageDraw

import haarvest as hv

assert len(hv.detect("astronaut.jpg")) == 1
random = np.random.default_rng(0)


def scene():
    picture = Image.fromarray(random.integers(0, 256, (16, 16), np.uint8)).resize((160, 160))
    x, y = random.integers(10, 110, 2).tolist()
    box = [x, y, x + 40, y + 40]
    ImageDraw.Draw(picture).ellipse(box, fill=255, outline=0, width=8)
    return picture, np.array([box])


hv.train([scene() for _ in range(8)], progress=False).save("rings.hv")
picture, box = scene()
picture.save("ring.png")
assert np.abs(hv.load("rings.hv")("ring.png").xyxy[0] - box).max() < 8
END
alone haarvest detect ring.png --model rings.hv | grep ring.png
