name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    # The lab takes its kernels from Debian 12.
    container:
      image: rust:1-bookworm
      options: --init --cap-add SYS_ADMIN --cap-add PERFMON --security-opt apparmor=unconfined --ulimit nofile=65536
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: bash .ci/run

  build:
    strategy:
      matrix:
        include:
          - { arch: x86-64, runner: ubuntu-24.04 }
          - { arch: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install stable --profile minimal && rustup default stable
      - run: packaging/build
      - run: sudo packaging/test target/packages/*.tar.gz target/packages/*.deb
      - name: Install the package and count something
        run: |
          sudo dpkg -i target/packages/*.deb
          sudo pmcwatch stat -- true
      - uses: actions/upload-artifact@v4
        with:
          name: pmcwatch-${{ matrix.arch }}
          path: target/packages/

  release:
    if: startsWith(github.ref, 'refs/tags/')
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
