# Builds the archive for each platform, and attaches them to the release of a tag.
name: Archives

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  build:
    strategy:
      matrix:
        # The oldest Linux runners, so that the binary needs no newer glibc than it must.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, windows-2025, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: .ci/archive
      - run: target/archive/*/bin/jitproof* check --scenario reuse --consumer builtin --level function
      - uses: actions/upload-artifact@v6
        with:
          name: archive-${{ matrix.runner }}
          path: |
            target/archive/*.tar.gz
            target/archive/*.zip
          if-no-files-found: error

  release:
    needs: build
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: archive-*
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --draft --repo "$GITHUB_REPOSITORY" ./*
        env:
          GH_TOKEN: ${{ github.token }}
