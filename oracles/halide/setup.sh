# Sourced by ./run: installs a release of Halide if need be, and tells CMake where it is.

first_file() {
    local candidate
    for candidate in "$@"; do
        if [[ -f $candidate ]]; then
            echo "$candidate"
            return
        fi
    done
}

# Takes an installation, a build folder, or a virtual environment that holds the makers' wheel.
use_halide() {
    local name=$1 prefix=$2 header library version=
    local wheels=("$prefix"/lib/python3*/site-packages/halide)
    [[ -d ${wheels[0]} ]] && prefix=${wheels[0]}
    header=$(first_file "$prefix"/include/Halide.h "$prefix"/include/halide*/Halide.h)
    library=$(first_file "$prefix"/{lib64,lib,src,bin,lib/*-linux-gnu}/libHalide{,[0-9]*}.so)
    [[ $header && $library ]] || die "no include/Halide.h with a shared libHalide.so under $prefix"
    if ! grep -q 'define HALIDE_VERSION_MAJOR' "$header"; then
        # Older headers leave the version to the CMake package.
        version=$(sed -n 's/^set(PACKAGE_VERSION "\(.*\)")/\1/p' \
            "$(first_file "$(dirname "$library")"/cmake/Halide{,[0-9]*}/Halide*ConfigVersion.cmake)" 2>/dev/null)
        [[ $version ]] || die "cannot tell the version of the Halide under $prefix"
    fi
    configure "-DLOOPSMITH_HALIDE_$name=$(dirname "$header");$library;$version"
}

need_packages libmimalloc-dev
case ${release:=21} in
    14)
        need_packages libhalide14-0-dev
        use_halide 14 /usr
        ;;
    19 | 21)
        need_wheels "halide-$release" "halide==$release.0.0"
        use_halide "$release" "$cache/halide-$release"
        ;;
    /*) use_halide "${worker#halide@}" "$release" ;;
    *) die "halide@$release: the releases are 14, 19 and 21; for another, give the path of its installation" ;;
esac
