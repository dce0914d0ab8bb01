# Builds the wheel of `query-integrity` and an archive of both commands for each system, and attaches
# them to a draft release. It publishes to no registry.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-latest, target: aarch64-apple-darwin }
          - { runner: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup update stable --no-self-update
      - run: .ci/wheel --target "$TARGET"
      - run: cargo build --release --locked -p query-integrity-eta --features cli --target "$TARGET"
      - name: Pack both commands
        run: |
          ending=$([[ $RUNNER_OS != Windows ]] || echo .exe)
          mkdir "query-integrity-$TARGET"
          cp "target/$TARGET/release/"{query-integrity,eta}"$ending" README.md LICENSE-* "query-integrity-$TARGET"
          tar czf "dist/query-integrity-$TARGET.tar.gz" "query-integrity-$TARGET"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --repo "$GITHUB_REPOSITORY" --notes "See CHANGELOG.md."
        env:
          GH_TOKEN: ${{ github.token }}
