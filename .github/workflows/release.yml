# Builds every wheel, tries each on its own platform, and attaches them to a draft release when a version is tagged.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  manylinux:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup target add aarch64-unknown-linux-gnu
      - run: scripts/build_wheels.sh
      - uses: actions/upload-artifact@v4
        with: { name: dist-manylinux, path: dist }

  try-manylinux:
    needs: manylinux
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: { name: dist-manylinux, path: dist }
      - run: cargo test --release -p haarvest-core
      - run: scripts/check_wheel.sh dist/*_"$(uname -m)".whl

  musllinux:
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64 }
          - { os: ubuntu-24.04-arm, target: aarch64 }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: musllinux_1_2
          args: --release --locked --strip --out dist
      - run: >-
          docker run --rm -v "$PWD:/project:ro" -w /project python:3.14-alpine
          sh -c 'apk add bash && scripts/check_wheel.sh dist/*.whl'
      - uses: actions/upload-artifact@v4
        with:
          name: dist-musllinux-${{ matrix.target }}
          path: dist

  desktop:
    strategy:
      matrix:
        os: [macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: { python-version: "3.14" }
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --strip --out dist
      - run: PYTHON=python scripts/check_wheel.sh dist/*.whl
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.os }}
          path: dist

  release:
    if: github.ref_type == 'tag'
    needs: [try-manylinux, musllinux, desktop]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: { pattern: dist-*, path: dist, merge-multiple: true }
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
