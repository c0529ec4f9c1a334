# Runs on a self-hosted runner labelled gpu, once the repository variable
# GPU_RUNNER is set to true. Pull requests never reach that machine.
name: GPU

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  bundle:
    if: vars.GPU_RUNNER == 'true'
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 60
    env:
      CUEVENT_REQUIRE_GPU: "1"
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - run: tests/bundle/build.sh
      - run: build/bundle/run.sh
