# Builds the wheels of a release, and keeps them as artifacts. It publishes nothing.
name: wheels
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  wheel:
    strategy:
      matrix:
        include:
          - { os: ubuntu-latest, target: x86_64-unknown-linux-musl }
          - { os: ubuntu-latest, target: aarch64-unknown-linux-musl }
          - { os: macos-latest, target: x86_64-apple-darwin }
          - { os: macos-latest, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.os }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable && rustup target add "$TARGET"
      - run: pipx install 'maturin[zig]'
      # A static binary needs no C library, so one wheel serves both kinds of Linux.
      - if: runner.os == 'Linux'
        run: maturin build --release --target "$TARGET" --zig --compatibility manylinux2014 musllinux_1_2
      - if: runner.os == 'macOS'
        run: maturin build --release --target "$TARGET"
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.target }}
          path: target/wheels/*.whl
