#!/usr/bin/env bash
# Usage: bench/kills.sh LOOPSMITH NEW_FOLDER [KILLS]
# Kills one campaign at random moments, and checks each time that it has lost no finding and that all are whole.
set -euo pipefail
loopsmith=$1 out=$2 kills=${3:-200}
target=(--target engine --waive 'plant.trim-gap,plant.ignored-read,plant.rfactor-start,merge.dependence,pad.not-neutral')

mkdir "$out"
seen=
for ((kill = 1; kill <= kills; ++kill)); do
    "$loopsmith" fuzz "${target[@]}" --jobs 1 --time 1h --out "$out" 2>"$out/log" &
    sleep "0.$(printf %03d $((RANDOM % 600)))"
    kill -KILL $!
    wait $! 2>/dev/null || [[ $? == 137 ]]
    # Every ID that was announced or was on disk must still be there.
    seen=$({ echo "$seen" && sed -n 's/^found \([^ ]*\).*/\1/p' "$out/log" && { ls "$out/findings" 2>/dev/null || true; }; } | sort -u)
    for id in $seen; do
        [[ -s $out/findings/$id/README.md ]] || { echo "kill $kill lost $id" && exit 1; }
    done
    [[ $seen ]] || continue
    "$loopsmith" report "$out" >/dev/null
    "$loopsmith" replay "$out"/findings/*/reduced.case "${target[@]}" >/dev/null
done
echo "$kills kills lost none of $(wc -w <<<"$seen") findings"
