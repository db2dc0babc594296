#!/usr/bin/env bash
# Usage: install_test.sh BUILD CMAKE
# Installs, moves the installation, and uses it from elsewhere.
set -euxo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$2" --install "$1" --prefix "$work/first" >/dev/null
mv "$work/first" "$work/usr"
cd "$work"
PATH=$work/usr/bin:$PATH

loopsmith --version | grep -E '^loopsmith [0-9]'
# Every worker of the build is there, and loads.
diff <("$1/loopsmith" targets | cut -d' ' -f1) <(loopsmith targets | cut -d' ' -f1)
if loopsmith targets | grep '^halide' >halide.txt; then
    grep -F "$work/usr/" halide.txt
    grep -F 'Halide' usr/share/doc/loopsmith/licences/halide@21/LICENSE.txt
fi
printf 'input A: i32[6]\noutput B: i32[6]\nB[i] = A[i]\nschedule:\n  B.split(i, io, ii, 2)\n' >copy.case
loopsmith replay copy.case
loopsmith replay copy.case --target exec:usr/share/doc/loopsmith/examples/toy_worker.py
grep -F '.SS replay' usr/share/man/man1/loopsmith.1

# shellcheck source=/dev/null
source usr/share/bash-completion/completions/loopsmith
completes() {
    COMP_WORDS=(loopsmith "${@:2}") COMP_CWORD=$(($# - 1))
    _loopsmith loopsmith "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    [[ ${COMPREPLY[*]} == "$1" ]]
}
completes replay repl
completes --junit replay --ju
completes native replay --mode n
completes halide fuzz --target h
completes reorder fuzz --focus reord
