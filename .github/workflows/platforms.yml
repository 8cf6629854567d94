# Runs the tests natively on each platform, and merges the conformance results into one matrix.
# Also runs .ci/cross, which has the emulated tests.
name: Platforms

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: "1.95"
  CARGO_INCREMENTAL: "0"

jobs:
  test:
    name: ${{ matrix.host }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      RUSTUP_TOOLCHAIN: 1.95${{ matrix.toolchain }}
    strategy:
      fail-fast: false
      matrix:
        # A cell of a consumer in `require` fails where it would be skipped.
        include:
          - { host: linux-x86_64, runner: ubuntu-24.04, require: "builtin*,*-model", tools: "cc,perf-*,chromium" }
          - { host: linux-aarch64, runner: ubuntu-24.04-arm, require: "builtin*,*-model", tools: "cc,perf-*" }
          - { host: windows-x86_64, runner: windows-2025, require: "builtin*,*-model" }
          # The tests' C programs need GCC's options.
          - { host: windows-x86_64-gnu, runner: windows-2025, require: "builtin*,*-model", tools: cc, toolchain: -x86_64-pc-windows-gnu }
          - { host: macos-aarch64, runner: macos-15, require: "builtin*", tools: cc }
    steps:
      - uses: actions/checkout@v6
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Install perf and gdb, and permit sampling
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes gdb linux-tools-common "linux-tools-$(uname -r)"
          # samply needs this much.
          sudo sysctl kernel.perf_event_paranoid=1
          # The runner's perf has been missing at times, and its cells would then be skipped.
          perf record --event cpu-clock:u --output /dev/null -- true
      - run: cargo test --locked --no-fail-fast
        env:
          # The runner's Chromium has no sandbox that it can use.
          JITPROOF_CHROMIUM_NO_SANDBOX: "1"
          JITPROOF_REQUIRE: ${{ matrix.require }}
          JITPROOF_REQUIRE_TOOLS: ${{ matrix.tools }}
          JITPROOF_RESULTS: ${{ runner.temp }}/results
      - name: See that samply record names the VM's code
        if: matrix.host == 'linux-x86_64'
        run: |
          cargo install --locked samply@0.13.1
          samply record --save-only --output profile.json -- \
            target/debug/jitproof run conformance/scenarios/static.toy --tier baseline --emit jitdump --out jit
          grep --quiet 'baseline:' profile.json
      - uses: actions/upload-artifact@v6
        # The two runs on Windows have the same cells.
        if: ${{ !cancelled() && !matrix.toolchain }}
        with:
          name: results-${{ matrix.host }}
          path: ${{ runner.temp }}/results
          if-no-files-found: error

  cross:
    name: cross ${{ matrix.parts }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        parts:
          - x86_64-pc-windows-gnu
          - aarch64-unknown-linux-gnu
          - x86_64-pc-windows-msvc aarch64-apple-darwin manual
    steps:
      - uses: actions/checkout@v6
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy
      - name: Install perf, and permit sampling
        if: contains(matrix.parts, 'manual')
        run: |
          sudo apt-get update
          sudo apt-get install --yes linux-tools-common "linux-tools-$(uname -r)"
          sudo sysctl kernel.perf_event_paranoid=2
      - run: .ci/cross ${{ matrix.parts }}

  merge:
    needs: test
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: actions/download-artifact@v7
        with:
          pattern: results-*
          path: results
      - run: cargo run --locked -- merge results --format markdown --html matrix.html >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: matrix
          path: matrix.html
