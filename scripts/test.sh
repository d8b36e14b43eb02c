#!/usr/bin/env bash
# Sets up .venv-test and runs every check on a freshly built wheel. It needs Python 3.14 or later, and Rust.
# Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

# OpenCV's stock cascades are an oracle's input, and the studio is tested in a browser.
debian_packages=(opencv-data chromium chromium-driver)
if command -v dpkg >/dev/null && ! dpkg -s "${debian_packages[@]}" &>/dev/null; then
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root apt-get update -qq
    DEBIAN_FRONTEND=noninteractive $as_root apt-get install -y -qq --no-install-recommends "${debian_packages[@]}" >/dev/null
fi

python3 -m venv .venv-test
source .venv-test/bin/activate
pip install -q uv
uv pip install -q --group dev -r pyproject.toml --all-extras
# It is the oracle of the tracker. Its own OpenCV wheel would overwrite the one above.
uv pip install -q --no-deps trackers

ruff check
ruff format --check
mypy
cargo fmt --check
cargo clippy -q --all-targets -- -D warnings
cargo test -q --release -p haarvest-core

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
maturin build -q --release --out "$scratch"
uv pip install -q --reinstall --no-deps "$scratch"/*.whl
# Idle BLAS threads spin, and so would take the core of the other test process.
export OPENBLAS_NUM_THREADS=1
pytest -n 2 "$@"

# A quick pass on the lowest versions that pyproject.toml allows. It leaves out the slow tests, and those that need
# today's OpenCV. Old libraries warn about one another, so here warnings are no errors.
uv venv -q --python .venv-test/bin/python "$scratch/lowest"
uv pip compile -q --resolution lowest-direct --only-binary :all: --all-extras pyproject.toml -o "$scratch/lowest.txt"
uv pip install -q --python "$scratch/lowest" -r "$scratch/lowest.txt" --group test "$scratch"/*.whl
"$scratch/lowest/bin/haarvest" detect --help >/dev/null
"$scratch/lowest/bin/pytest" -q -n 2 -o filterwarnings= \
    tests/batch/test_batch_{decoding,sources,video}.py tests/datasets tests/image \
    tests/*/test_{call_options,commands,detections,evaluate,inspect_data,metrics,recognizer,studio_server}.py

scripts/check_wheel.sh "$scratch"/*.whl
