#!/usr/bin/env bash
# Builds the sdist, and from it the abi3 manylinux wheels, into dist/. Arguments name the CPUs: x86_64, aarch64.
# It needs Python 3.14 or later, and Rust with each CPU's unknown-linux-gnu target. Zig links against the old glibc.
set -euo pipefail
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- x86_64 aarch64
root=$PWD

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python3 -m venv "$scratch/tools"
source "$scratch/tools/bin/activate"
pip install -q --disable-pip-version-check "maturin[zig]>=1.9.4,<2"

maturin sdist --out "$scratch/dist"
tar -xzf "$scratch"/dist/*.tar.gz -C "$scratch"
cd "$scratch"/haarvest-*
for cpu in "$@"; do
    maturin build --release --locked --strip --zig --compatibility manylinux2014 --target "$cpu-unknown-linux-gnu" \
        --target-dir "$root/target/wheels" --out "$scratch/dist"
done
mkdir -p "$root/dist"
mv "$scratch"/dist/* "$root/dist"
