# Sourced by `run`. Installs Debian's MLIR 22, or records the user's own build.
case $release in
"" | 22)
    need_packages mlir-22-tools libmlir-22-dev llvm-22-dev
    configure -DLOOPSMITH_MLIR_22=/usr/lib/llvm-22
    ;;
/*)
    [[ -f $release/lib/cmake/mlir/MLIRConfig.cmake ]] ||
        die "$release is not an MLIR build or installation: it has no lib/cmake/mlir/MLIRConfig.cmake"
    configure "-DLOOPSMITH_MLIR_${worker#mlir@}=$release"
    ;;
*)
    die "there is no package for mlir@$release: use mlir@22, or mlir@PATH for a build of your own"
    ;;
esac
