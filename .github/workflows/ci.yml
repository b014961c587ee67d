# Checked by actionlint, but not yet run on GitHub. `.ci/run` is the check that has been run.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  UV_TORCH_BACKEND: cpu
  UV_SYSTEM_PYTHON: 1

defaults:
  run:
    shell: bash

jobs:
  pinned:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        target: [lint test, demo docs]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Put torch's CPU build in the environment that make uses
        run: |
          python -m pip install uv
          python -m venv .venv
          uv pip install --python .venv/bin/python --constraint constraints.txt torch
      - run: make ${{ matrix.target }}

  ranges:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}, ${{ matrix.resolution }}
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, python: "3.11", resolution: lowest-direct }
          - { os: ubuntu-latest, python: "3.13", resolution: highest }
          - { os: macos-latest, python: "3.12", resolution: highest }
          - { os: windows-latest, python: "3.12", resolution: highest }
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install uv
      - run: uv pip install --resolution ${{ matrix.resolution }} --editable .
      - run: uv pip install --editable ".[test]"
      - run: python -m pytest --numprocesses auto --dist worksteal
