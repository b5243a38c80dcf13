#!/usr/bin/env bash
# Run the quick preset through a private one-node SLURM on loopback, cancel a training job on the
# way, and compare the schedules with a local run's. Arguments are further `--config` settings.
# Needs Debian's slurmctld, slurmd, slurm-client and munge.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
export PATH="$root/.venv/bin:$PATH:/usr/sbin"
for program in munged slurmctld slurmd sbatch; do
    command -v "$program" >/dev/null ||
        { echo "$program is missing: install slurmctld slurmd slurm-client munge" >&2; exit 1; }
done

scratch=$(mktemp -d)
chmod 755 "$scratch"
cd "$scratch"
mkdir bin state spool
children=()
finish() {
    local status=$?
    scancel --me 2>/dev/null || true
    kill "${children[@]}" 2>/dev/null || true
    wait
    if ((status == 0)); then rm -rf "$scratch"; else echo "Failed. The logs are in $scratch" >&2; fi
}

host=$(hostname -s)
cpus=${CPUS:-$(nproc)}
read -r controller_port node_port < <(python - <<'PYTHON'
import socket
sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
print(*(s.getsockname()[1] for s in sockets))
PYTHON
)
export SLURM_CONF="$scratch/slurm.conf"
cat >"$SLURM_CONF" <<CONF
ClusterName=drl2o
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$controller_port
SlurmdPort=$node_port
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$scratch/munge.sock
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MinJobAge=3600
NodeName=$host NodeAddr=127.0.0.1 CPUs=$cpus RealMemory=16000
PartitionName=main Nodes=$host Default=YES
CONF
trap finish EXIT

# The job-step plugin drops SLURM_CONF, and srun would then look for a controller in DNS.
printf '#!/usr/bin/env bash\nSLURM_CONF=%q exec %q "$@"\n' "$SLURM_CONF" "$(command -v srun)" >bin/srun
chmod +x bin/srun
export PATH="$scratch/bin:$PATH"

await() {
    for _ in $(seq 60); do "$@" && return; sleep 0.5; done
    echo "Timed out waiting for: $*" >&2
    return 1
}
node_is_idle() { [[ $(sinfo --noheader --format=%t 2>/dev/null) == idle ]]; }

(umask 077 && head -c 128 /dev/urandom >munge.key)
munged --foreground --origin=127.0.0.1 --key-file="$scratch/munge.key" --socket="$scratch/munge.sock" \
    --pid-file="$scratch/munged.pid" --seed-file="$scratch/munged.seed" >munged.log 2>&1 &
children+=($!)
await test -S munge.sock
slurmctld -D -c >slurmctld.log 2>&1 &
children+=($!)
slurmd -D -c -N "$host" >slurmd.log 2>&1 &
children+=($!)
await node_is_idle

cancel_a_training_job() {
    local job=
    while [[ -z $job ]]; do
        sleep 0.5
        job=$(squeue --noheader --states=RUNNING --format='%i %k' | awk '/rule_train_.*dr-l2o/ && !n++ {print $1}')
    done
    sleep 1
    scancel "$job"
    echo "$job" >cancelled
}
cancel_a_training_job &
children+=($!)

quick=(snakemake --snakefile "$root/Snakefile" --configfile "$root/workflow/presets/quick.yaml")
"${quick[@]}" --profile "$root/workflow/profiles/slurm" --local-cores 1 \
    --slurm-init-seconds-before-status-checks 2 --seconds-between-status-checks 2 \
    --config output=cluster "$@" 2>&1 | tee cluster.log
state=$(squeue --noheader --states=all --jobs="$(cat cancelled)" --format=%T)
[[ $state == CANCELLED ]] || { echo "The job to cancel ended as $state" >&2; exit 1; }
grep -q "Trying to restart job" cluster.log

"${quick[@]}" --cores "$cpus" --quiet all --config output=local "$@" -- summary
count=0
for schedules in local/*/*/schedules.csv; do
    cmp "$schedules" "cluster/${schedules#local/}"
    count=$((count + 1))
done
echo "Job $(cat cancelled) was cancelled and retried. All $count files of schedules equal the local run's."
