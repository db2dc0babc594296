#!/usr/bin/env bash
# Usage: bench/kills.sh LOOPSMITH NEW_FOLDER [KILLS]
# Kills campaigns at random moments, and checks each time that no finding is lost and that all are whole.
set -euo pipefail
loopsmith=$1 folder=$2 kills=${3:-200}
target=(--target engine --waive 'plant.partition-gap,plant.shift-too-far,plant.reverse-off-by-one,plant.region-short')

mkdir "$folder"
checked=0
for ((kill = 0; kill < kills; ++kill)); do
    # A campaign writes most while it is young, so each one is resumed only ten times.
    if ((kill % 10 == 0)); then out=$folder/$kill seen=''; fi
    : >"$folder/log"
    "$loopsmith" fuzz "${target[@]}" --jobs 1 --time 1h --out "$out" 2>"$folder/log" &
    # However slow the machine, the later kills have a finding to lose.
    while ((kill % 10 == 2)) && [[ ! $seen ]] && ! grep -q '^found' "$folder/log"; do
        kill -0 $!
        sleep 0.02
    done
    sleep "0.$(printf %03d $((RANDOM % 600)))"
    kill -KILL $!
    wait $! 2>/dev/null || [[ $? == 137 ]]

    # Every ID that was announced or was on disk must still be there.
    seen=$({ echo "$seen" && sed -n 's/^found \([^ ]*\).*/\1/p' "$folder/log" && { ls "$out/findings" 2>/dev/null || true; }; } | sort -u)
    for id in $seen; do
        [[ -s $out/findings/$id/README.md ]] || { echo "kill $kill lost $id" && exit 1; }
        checked=$((checked + 1))
    done
    [[ $seen ]] || continue
    "$loopsmith" report "$out" >/dev/null
    "$loopsmith" replay "$out"/findings/*/reduced.case "${target[@]}" >/dev/null
done
echo "$kills kills lost nothing, in $checked checks of a finding"
