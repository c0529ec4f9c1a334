name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # The README's command, on machines with nothing added but Go.
  plain:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, windows-latest, macos-latest]
        go: [oldstable, stable]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: ${{ matrix.go }}
      - run: go test ./...

  # The parts of .ci/run, side by side.
  check:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: lint, tools: linters cuda, script: .ci/lint }
          - { name: released API, script: .ci/api }
          - { name: test without cgo, tools: cuda musl, script: .ci/test nocgo }
          - { name: test with race, tools: cuda, script: .ci/test race }
          - { name: test with purego, tools: cuda, script: .ci/test purego }
          - { name: test with nocuda, tools: cuda, script: .ci/test nocuda }
          - { name: outputs, tools: linters node browser perfetto prometheus, script: .ci/outputs }
          - { name: cross-builds, tools: node, script: .ci/cross }
          - { name: arm64 under qemu, tools: arm64, script: .ci/emulate arm64 }
          - { name: windows under wine, tools: windows, script: .ci/emulate windows }
          - { name: static files, tools: cuda musl oldest-go arm64, script: .ci/static }
          - { name: use from outside, script: .ci/consumer }
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # .ci/api needs the release
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - if: matrix.tools
        uses: mamba-org/setup-micromamba@v2
      # Ubuntu has no firefox-esr package, and the runner has Firefox already.
      - if: contains(matrix.tools, 'browser')
        run: sudo ln -s "$(command -v firefox)" /usr/local/bin/firefox-esr
      - if: matrix.tools
        run: .ci/install ${{ matrix.tools }}
      # The tests that start a program in an empty root need a user namespace.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: ${{ matrix.script }}
