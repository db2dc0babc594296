# shellcheck shell=bash disable=SC2154
# The functions with which `run` and each oracles/NAME/setup.sh install and configure. They need $root, $build and $cache.

failure_status=2

say() { printf 'run: %s\n' "$*" >&2; }

die() {
    say "$*"
    exit "$failure_status"
}

# Away from Debian, whether something that stands for this package is there.
has_equivalent() {
    local header
    case $1 in
    clang-19 | clang-format-19 | clang-tidy-19 | ccache | git) command -v "$1" >/dev/null; return ;;
    lld-19) command -v ld.lld-19 >/dev/null; return ;;
    ninja-build) command -v ninja >/dev/null; return ;;
    python3-venv) python3 -c 'import ensurepip, venv' 2>/dev/null; return ;;
    libabsl-dev) header=absl/functional/function_ref.h ;;
    libcli11-dev) header=CLI/CLI.hpp ;;
    libfmt-dev) header=fmt/format.h ;;
    libgmock-dev) header=gmock/gmock.h ;;
    libgtest-dev) header=gtest/gtest.h ;;
    libmimalloc-dev) header=mimalloc.h ;;
    libomp-19-dev) header=omp.h ;;
    libpugixml-dev) header=pugixml.hpp ;;
    librapidcheck-dev) header=rapidcheck.h ;;
    libsimdjson-dev) header=simdjson.h ;;
    libxxhash-dev) header=xxhash.h ;;
    nlohmann-json3-dev) header=nlohmann/json.hpp ;;
    *) say "assuming that you have what Debian calls $1"; return ;;
    esac
    clang++-19 -E -x c++ - <<<"#if !__has_include(<$header>)"$'\n#error\n#endif' >/dev/null 2>&1
}

need_packages() {
    local missing=() as_root=() installed package
    if ! command -v apt-get >/dev/null; then
        for package; do has_equivalent "$package" || missing+=("$package"); done
        ((${#missing[@]} == 0)) || die "this system has no apt-get. Install what Debian calls: ${missing[*]}"
        return
    fi
    installed=$(dpkg-query -W -f '${db:Status-Status}:${Package} ' "$@" 2>/dev/null) || true
    for package; do [[ " $installed" == *" installed:$package "* ]] || missing+=("$package"); done
    ((${#missing[@]} > 0)) || return 0
    say "installing system packages, for which apt-get needs root: ${missing[*]}"
    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "there is no sudo. As root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=900)
    "${apt[@]}" update || say "apt-get update failed, so the package lists may be old"
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" </dev/null ||
        die "could not install: ${missing[*]}. Debian 12 has them all"
}

# need_wheels NAME REQUIREMENT...: makes the virtual environment $cache/NAME hold these pinned requirements.
need_wheels() {
    local venv=$cache/$1 python=/usr/bin/python3
    shift
    # The record is written last, so an install that was cut short starts again.
    [[ -x $venv/bin/python ]] && grep -qsxF -- "$*" "$venv/installed" && return
    [[ -x $python ]] || python=python3
    say "installing into $venv: $*"
    mkdir -p "$cache" || die "cannot write to $cache. Set XDG_CACHE_HOME to a folder of yours"
    (
        flock 8
        [[ -x $venv/bin/python && -x $venv/bin/pip ]] || "$python" -m venv --clear "$venv" || exit
        "$venv/bin/pip" install --quiet --disable-pip-version-check "$@" </dev/null && echo "$*" >>"$venv/installed"
    ) 8>"$venv.lock" || die "could not install: $*"
}

cached_value() { sed -n "s|^$1:[A-Z]*=||p" "$build/CMakeCache.txt" 2>/dev/null; }

run_cmake() {
    local log
    log=$("$cache/tools/bin/cmake" -S "$root" --preset default "$@" 2>&1) && return
    printf '%s\n' "$log" >&2
    return 1
}

# configure -DNAME=VALUE...: sets CMake variables, unless they have these values already.
configure() {
    local setting name undo=()
    for setting; do
        name=${setting#-D}
        name=${name%%[:=]*}
        [[ $(cached_value "$name") == "${setting#*=}" ]] || undo+=("-U$name")
    done
    ((${#undo[@]} > 0)) || return 0
    say "configuring $*"
    run_cmake "$@" && return
    # A bad setting that stayed in the cache would break every later run.
    run_cmake "${undo[@]}" 2>/dev/null || true
    die "CMake failed with $*"
}

# Starts afresh if the build folder is new, or came here from another place.
need_build_folder() {
    # A package's files keep their old dates, so ninja cannot tell that a precompiled header is stale.
    local precompiled=$build/CMakeFiles/precompiled.dir/cmake_pch.hxx.pch
    [[ ! /var/lib/dpkg/status -nt $precompiled ]] || rm -f "$precompiled"
    [[ -f $build/build.ninja && $(cached_value CMAKE_HOME_DIRECTORY) -ef $root && -x $(cached_value CMAKE_COMMAND) ]] && return
    say "configuring $build"
    run_cmake --fresh -DLOOPSMITH_TESTS=OFF -DLOOPSMITH_PRECOMPILE=ON || die "CMake failed"
}

build_targets() {
    ninja -C "$build" -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "$@" |
        sed -uE '/^ninja: (Entering directory|no work to do)|Re-checking globbed directories/d' ||
        die "the build failed"
}
