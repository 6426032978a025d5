# Pushing a tag such as v1.2.0 publishes its binaries, and only then moves v1, which callers' workflows follow.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions: {}

concurrency:
  group: release
  cancel-in-progress: false

jobs:
  build:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu}
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu}
          - {runner: macos-15-intel, target: x86_64-apple-darwin}
          - {runner: macos-15, target: aarch64-apple-darwin}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # On Debian 12, so that the binary asks for no newer C library than that has.
      - if: runner.os == 'Linux'
        run: docker run --rm --volume "$PWD:/source" --workdir /source rust:1-bookworm cargo build --release --locked
      - if: runner.os == 'macOS'
        run: rustup update stable && cargo +stable build --release --locked
      - name: Check that the tag is the binary's version and the Action's
        run: |
          test "$(target/release/plori --version)" = "plori ${GITHUB_REF_NAME#v}"
          test "v$(jq --raw-output .version action/package.json)" = "$GITHUB_REF_NAME"
      - run: deploy/package target/release/plori "$TARGET" dist
        env:
          TARGET: ${{ matrix.target }}
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.target }}
          path: dist/

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v6
      - name: Publish the archives with their checksums
        run: |
          cat -- */SHA256SUMS >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes SHA256SUMS ./*/plori-*.tar.gz
      - name: Move the major version's tag
        run: |
          major=${GITHUB_REF_NAME%%.*}
          if gh api --silent "repos/$GH_REPO/git/ref/tags/$major"; then
            gh api --silent --method PATCH "repos/$GH_REPO/git/refs/tags/$major" --raw-field sha="$GITHUB_SHA" --field force=true
          else
            gh api --silent "repos/$GH_REPO/git/refs" --raw-field ref="refs/tags/$major" --raw-field sha="$GITHUB_SHA"
          fi
