name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # Needs only Go, so it is safe to run for anybody's pull request.
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      # With CI=true, the tests that read public data would fail for the lack of it.
      - run: CI=false make test

  # Every check. It runs as root and starts virtual machines and a cluster, so it needs a machine of its own, and never
  # runs a pull request's code. CONTRIBUTING.md says what that machine must have.
  all:
    if: github.event_name != 'pull_request'
    runs-on: [self-hosted, linux, x64]
    timeout-minutes: 90
    env:
      BUNDLER_REAL_DATA: ${{ vars.BUNDLER_REAL_DATA }}
    steps:
      - uses: actions/checkout@v4
        with:
          # The cluster's tests also build the first release, to upgrade from it.
          fetch-depth: 0
      - run: .ci/run
