# Older images lack a standard library for C++23.
FROM gcr.io/oss-fuzz-base/base-builder:ubuntu-24-04
RUN apt-get update && apt-get install -y --no-install-recommends g++ ninja-build \
    libabsl-dev libcli11-dev libfmt-dev libmimalloc-dev libpugixml-dev libsimdjson-dev libxxhash-dev nlohmann-json3-dev
COPY . $SRC/loopsmith
COPY .clusterfuzzlite/build.sh $SRC/
WORKDIR $SRC/loopsmith
