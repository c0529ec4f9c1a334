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
          - name: test with every tool
            tools: cuda musl node browser perfetto
            script: .ci/outputs scripts && source .ci/env && go test ./...
          - { name: test with race, tools: cuda, script: .ci/test race }
          - { name: test the other builds, tools: cuda, script: .ci/test nocgo purego nocuda }
          - { name: OpenTelemetry, tools: linters prometheus, script: .ci/outputs otel }
          - { name: cross-builds, tools: node, script: .ci/cross }
          - { name: arm64 under qemu, tools: arm64, script: .ci/emulate arm64 }
          - { name: windows under wine, tools: windows, script: .ci/emulate windows }
          - { name: static files, tools: cuda musl oldest-go arm64, script: .ci/static }
          - { name: use from outside, script: .ci/consumer }
          - { name: the bundle builds, tools: cuda, script: source .ci/env && tests/bundle/build.sh }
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
