#!/usr/bin/env bash
# Builds the libFuzzer binaries into $OUT, with $CXX, $CXXFLAGS and $LIB_FUZZING_ENGINE. Run it in the checkout.
set -euo pipefail

build=$WORK/build-fuzzers
# The distribution's libraries were built against libstdc++. The machine that runs the fuzzers lacks them, so they go along.
# shellcheck disable=SC2016
CXXFLAGS=${CXXFLAGS//-stdlib=libc++/} cmake -S . -B "$build" -G Ninja -DCMAKE_BUILD_TYPE=None -DLOOPSMITH_TESTS=OFF \
    -DLIB_FUZZING_ENGINE="$LIB_FUZZING_ENGINE" -DCMAKE_BUILD_RPATH='$ORIGIN/lib' \
    -DCMAKE_EXE_LINKER_FLAGS="${LDFLAGS:-} -Wl,--disable-new-dtags"
cmake --build "$build" --target fuzzers

mkdir -p "$OUT/lib"
for fuzzer in "$build"/loopsmith-libfuzzer*; do
    name=$(basename "$fuzzer")
    cp "$fuzzer" "$OUT"
    ldd "$fuzzer" | awk '$1 ~ /^lib(absl|fmt|pugixml|simdjson)/ { print $3 }' | xargs cp -t "$OUT/lib"
    seeds=corpus
    [[ $name != *-replies ]] || seeds=fuzz/libfuzzer/parsers/replies
    [[ $name != *-reports ]] || seeds=tests/tvm/reports
    cmake -E tar cf "$OUT/${name}_seed_corpus.zip" --format=zip "$seeds"
done
