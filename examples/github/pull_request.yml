# For a compiler's repository: copy it to .github/workflows/. It fuzzes for five minutes, and fails only on a defect
# that the pull request's base does not share.
# Set the repository variable LOOPSMITH_REPOSITORY to the OWNER/NAME of a copy of Loopsmith.
name: Loopsmith

on: pull_request

permissions:
  contents: read

concurrency:
  group: loopsmith-${{ github.ref }}
  cancel-in-progress: true

jobs:
  fuzz:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 180
    steps:
      # Without git, a checkout has no history or submodules. A cache saved with zstd is not found without it.
      - run: apt-get update && apt-get install -y ca-certificates git zstd
      - uses: actions/checkout@v4
        with:
          path: head
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.LOOPSMITH_REPOSITORY }}
          path: loopsmith

      # Spares most of Loopsmith's own build.
      - id: loopsmith
        run: echo "commit=$(git -C loopsmith rev-parse HEAD)" >>"$GITHUB_OUTPUT"
      - uses: actions/cache@v4
        with:
          path: ccache
          key: loopsmith-build-${{ steps.loopsmith.outputs.commit }}
          restore-keys: loopsmith-build-

      # Yours to write: a script that builds its checkout and installs it in the folder that it is given.
      - name: Build both compilers
        run: |
          base/ci/build-for-loopsmith.sh "$PWD/installed-base"
          head/ci/build-for-loopsmith.sh "$PWD/installed-head"

      # The nightly job's corpus, if there is one. Its known findings are left out: a fixed bug that returns must fail.
      - uses: actions/cache/restore@v4
        with:
          path: memory
          key: loopsmith-memory-

      - name: Fuzz
        run: |
          export CCACHE_DIR="$PWD/ccache"
          loopsmith/run fuzz --target "halide@$PWD/installed-head" --baseline "halide@$PWD/installed-base" \
            --time 5m --corpus memory/corpus --out out --junit out/junit.xml

      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: loopsmith-findings
          path: out
