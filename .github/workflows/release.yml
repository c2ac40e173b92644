# Builds one abi3 wheel for each platform, and tests each on the oldest and the newest Python.
# A tag such as v0.1.0 also publishes them, through a trusted publisher for the environment
# "release".
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64 }
          - { os: ubuntu-24.04-arm, target: aarch64 }
          - { os: macos-15-intel, target: x86_64 }
          - { os: macos-15, target: aarch64 }
          - { os: windows-2025, target: x64 }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.14"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: auto
          args: --release --locked --out dist
      - name: Test the wheel on the oldest Python
        run: &check_wheel |
          python -m pip install dist/*.whl
          python -I tools/check_wheel.py
      - uses: actions/setup-python@v7
        with:
          python-version: "3.x"
      - name: Test the wheel on the newest Python
        run: *check_wheel
      - uses: actions/upload-artifact@v7
        with:
          name: dist-${{ matrix.os }}
          path: dist
          if-no-files-found: error

  source:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: test "$GITHUB_REF_NAME" = "v$(cargo pkgid -p projpursuit-bindings | sed 's/.*[@#]//')"
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - uses: actions/upload-artifact@v7
        with:
          name: dist-source
          path: dist
          if-no-files-found: error

  publish:
    if: github.event_name == 'push'
    needs: [wheels, source]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - uses: pypa/gh-action-pypi-publish@release/v1
