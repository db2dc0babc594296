#!/usr/bin/env bash
# Usage: slurm_test.sh BUILD
# Runs loopsmith-slurm on a one-node Slurm of its own, and kills and requeues one shard. The cluster lives in private
# network and process namespaces: it has only a loopback device, and nothing outlives the test.
set -euo pipefail
PATH=$PATH:/usr/sbin

skip() {
    echo "skipped: $*"
    exit 77
}

if [[ ${1:-} != --inside ]]; then
    for tool in slurmctld slurmd sbatch munged ip; do
        command -v "$tool" >/dev/null || skip "there is no $tool. \`./run test-slurm\` installs it"
    done
    isolated=(unshare --net --pid --uts --mount-proc --fork --kill-child)
    "${isolated[@]}" true || skip "making namespaces needs root"
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    "${isolated[@]}" "$0" --inside "$work" "$1/loopsmith" && exit
    tail -n 20 "$work"/*.log "$work"/out/logs/*
    exit 1
fi

work=$2
export LOOPSMITH=$3 SLURM_CONF=$work/slurm.conf
hostname localhost
ip link set lo up
# With no address but 127.0.0.1, the resolver takes IPv4 to be absent.
ip address add 127.0.0.2/8 dev lo

wait_for() {
    for _ in $(seq 1500); do
        "$@" && return
        sleep 0.2
    done
    echo "gave up waiting for: $*"
    return 1
}

chmod 755 "$work"
mkdir "$work/state" "$work/spool"
(umask 077 && head -c 128 /dev/urandom >"$work/munge.key")
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
AuthInfo=socket=$work/munge.socket,cred_expire=5
SlurmUser=root
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
MessageTimeout=60
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=3
PartitionName=all Nodes=localhost Default=YES
CONF
munged --foreground --force --key-file="$work/munge.key" --socket="$work/munge.socket" \
    --pid-file="$work/munged.pid" --seed-file="$work/munged.seed" &>"$work/munged.log" &
wait_for test -S "$work/munge.socket"
slurmctld -D &>"$work/slurmctld.log" &
slurmd -D &>"$work/slurmd.log" &

is_idle() { [[ $(sinfo --noheader --format=%T 2>/dev/null) == idle ]]; }
has_state() { [[ $(squeue --noheader --states=all --jobs="$1" --format=%T) =~ ^($2)$ ]]; }
wait_for is_idle

# On its first start, shard 1's worker stops at the 20th case, so that the kill surely lands in mid-run.
cat >"$work/worker" <<WORKER
#!/usr/bin/env bash
if [[ \$SLURM_ARRAY_TASK_ID == 1 && -z \${SLURM_RESTART_COUNT:-} ]]; then
    { sed -u 20q && touch "$work/midway" && kill -STOP 0; } | "$PWD/examples/toy_worker.py"
fi
exec "$PWD/examples/toy_worker.py"
WORKER
chmod +x "$work/worker"
read -r array merge < <(packaging/loopsmith-slurm "$work/out" 3 --seed 1 --runs 60 --skip split --target "exec:$work/worker")

wait_for test -e "$work/midway"
# Only this namespace's processes are in /proc.
for process in /proc/[0-9]*; do
    if grep -qsxzF 1/3 "$process/cmdline"; then victim=${process#/proc/}; fi
done
kill -STOP "$victim"
scontrol requeuehold "${array}_1"
kill -KILL "$victim" || true
wait_for has_state "${array}_1" PENDING
# slurmd drops a job that starts again before the revocation of its last credential has expired.
sleep 7
scontrol update JobId="${array}_1" StartTime=now
scontrol release "${array}_1"
wait_for has_state "$merge" 'COMPLETED|FAILED'

set -x
has_state "$merge" COMPLETED
scontrol show job "${array}_1" | grep -F Restarts=1
"$LOOPSMITH" report "$work/out/merged" --json >"$work/merged.json"
# The requeued shard adds its 60 to those that it had saved before the kill.
python3 -c 'import json, sys; (target,) = json.load(sys.stdin)["targets"].values(); assert 180 <= target["cases"] <= 200' \
    <"$work/merged.json"
