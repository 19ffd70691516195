# Makes and tests the prebuilds of every platform, and packs them into one tarball.
name: Prebuilds

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-15, macos-15-intel, windows-2022]
    runs-on: ${{ matrix.runner }}
    env:
      TESTS: test/conformance.test.js test/backend test/kernels
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - name: Install micromamba and nvcc
        if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v3
        with:
          environment-name: cuda
          create-args: cuda-nvcc-impl cuda-cudart-static cuda-version=13.0
      - name: Name nvcc
        if: runner.os == 'Linux'
        run: echo "CUDACXX=$MAMBA_ROOT_PREFIX/envs/cuda/bin/nvcc" >>"$GITHUB_ENV"
      # Without scripts there is no build from source, which would hide the prebuild from the tests.
      - run: npm ci --ignore-scripts
      - run: npm run prepare
      - run: npm run prebuilds
      - name: Test the prebuild
        run: xargs npx ava <<<"$TESTS"
      - name: Test the musl prebuild on Alpine
        if: runner.os == 'Linux'
        run: xargs docker run --rm --volume "$PWD:/localsgd" --workdir /localsgd node:22-alpine npx ava <<<"$TESTS"
      - uses: actions/upload-artifact@v6
        with:
          name: prebuilds-${{ matrix.runner }}
          path: prebuilds
          if-no-files-found: error

  pack:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: actions/download-artifact@v7
        with:
          pattern: prebuilds-*
          path: prebuilds
          merge-multiple: true
      - run: npm ci --ignore-scripts
      - run: npm pack
      - uses: actions/upload-artifact@v6
        with:
          name: tarball
          path: localsgd-*.tgz
          if-no-files-found: error
