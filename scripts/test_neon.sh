#!/usr/bin/env bash
# Runs the Rust tests for aarch64 under qemu, on an x86-64 Linux machine. Arguments go to cargo test.
# It needs Rust's aarch64-unknown-linux-gnu target, and Debian's qemu-user, gcc-aarch64-linux-gnu and
# libc6-dev-arm64-cross.
set -euo pipefail
cd "$(dirname "$0")/.."

export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu"
cargo test -q --release --tests --target aarch64-unknown-linux-gnu -p haarvest-core "$@"
