# For a compiler's repository: copy it to .github/workflows/. It fails only on a defect that no earlier night has found.
# Set the repository variable LOOPSMITH_REPOSITORY to the OWNER/NAME of a copy of Loopsmith.
name: Loopsmith nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: loopsmith-nightly

jobs:
  fuzz:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 350
    steps:
      # Without git, a checkout has no history or submodules. A cache saved with zstd is not found without it.
      - run: apt-get update && apt-get install -y ca-certificates git zstd
      - uses: actions/checkout@v4
        with:
          path: compiler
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

      # Yours to write: a script that builds the checkout and installs it in the folder that it is given.
      - name: Build the compiler
        run: compiler/ci/build-for-loopsmith.sh "$PWD/installed"

      - uses: actions/cache/restore@v4
        with:
          path: memory
          key: loopsmith-memory-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: loopsmith-memory-

      # Or mlir@PATH, tvm@PYTHON, exec:COMMAND.
      - name: Fuzz
        run: |
          export CCACHE_DIR="$PWD/ccache"
          mkdir -p memory/known memory/corpus
          loopsmith/run fuzz --target "halide@$PWD/installed" --time 3h \
            --known memory/known --corpus memory/corpus --out out --junit out/junit.xml

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: loopsmith-findings
          path: out
      - name: Remember tonight's findings
        if: ${{ !cancelled() }}
        run: if [ -d out/findings ]; then cp -r out/findings/. memory/known/; fi
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: memory
          key: loopsmith-memory-${{ github.run_id }}-${{ github.run_attempt }}
