#!/bin/bash
#SBATCH --job-name=dmlsbm
#SBATCH --ntasks=4
#SBATCH --cpus-per-task=8
#SBATCH --mem-per-cpu=4G
#SBATCH --time=04:00:00

# One dmlsbm command on a Dask cluster that lives as long as this job, with a worker a task:
#   sbatch job.sbatch cluster net.zarr -o labels.csv --checkpoint checkpoints
set -euo pipefail

# Every node can read this folder, and no other user can.
private=$(mktemp -d "$PWD/.dmlsbm-job.XXXXXX")
trap 'kill $(jobs -p) 2>/dev/null || true; rm -rf "$private"; wait' EXIT

# Other users share the network, and whoever reaches a Dask scheduler can run code as you. So
# each connection must show this job's key, and Dask's web pages, which ask for none, are off.
openssl req -x509 -newkey rsa:3072 -nodes -days 90 -subj /CN=dmlsbm \
    -keyout "$private/key.pem" -out "$private/cert.pem" 2>/dev/null
export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True
export DASK_DISTRIBUTED__COMM__TLS__CA_FILE="$private/cert.pem"
for role in SCHEDULER WORKER CLIENT; do
    export "DASK_DISTRIBUTED__COMM__TLS__${role}__CERT=$private/cert.pem"
    export "DASK_DISTRIBUTED__COMM__TLS__${role}__KEY=$private/key.pem"
done
export DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES='[]' DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]'
common=(--protocol tls --scheduler-file "$private/scheduler.json"
    --no-dashboard --dashboard-address 127.0.0.1:0)

log="dask-$SLURM_JOB_ID.log"
dask scheduler "${common[@]}" --host "${DMLSBM_HOST:-$(hostname)}" --port 0 2>>"$log" &
scheduler=$!
until [ -s "$private/scheduler.json" ]; do
    kill -0 "$scheduler" 2>/dev/null || { echo "The scheduler failed: see $log" >&2; exit 4; }
    sleep 0.5
done

# Dask has workers give freed memory back at once, which slows the streaming of blocks.
export DASK_DISTRIBUTED__NANNY__PRE_SPAWN_ENVIRON="{'MALLOC_TRIM_THRESHOLD_': None}"
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=0 \
    dask worker "${common[@]}" --nworkers 1 --nthreads "$SLURM_CPUS_PER_TASK" \
    --memory-limit "$((SLURM_CPUS_PER_TASK * SLURM_MEM_PER_CPU))MiB" 2>>"$log" &

dmlsbm "$@" --scheduler "$private/scheduler.json" --wait-for "$SLURM_NTASKS"
