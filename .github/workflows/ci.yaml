name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        node: ["20", "24"]
        kubernetes: ["1.30", "1.34"]
    env:
      K8S_VERSION: ${{ matrix.kubernetes }}
      HELM_VERSION: ${{ matrix.kubernetes == '1.30' && '3' || '4' }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # The upgrade test builds the latest release from the history.
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - uses: actions/cache@v4
        with:
          path: |
            .cache/kubernetes-*
            .cache/helm-*
            .cache/flux-*
            .cache/actionlint-*
          key: kubernetes-${{ matrix.kubernetes }}-${{ hashFiles('src/control-plane/binaries.ts', 'hack/control-plane/binaries.ts', 'src/control-plane/download.ts', 'hack/tools.ts') }}
      - run: .ci/run
