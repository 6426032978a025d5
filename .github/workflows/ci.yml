name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # The sandbox's limits need a cgroup to divide, which takes a user session under systemd.
      - name: Start a user session
        run: |
          sudo loginctl enable-linger "$USER"
          sudo systemctl start "user@$UID"
          echo "XDG_RUNTIME_DIR=/run/user/$UID" >>"$GITHUB_ENV"
      - run: .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup update stable
      - run: cargo +stable run --locked -- review --help
