"""Both Slurm recipes, on a real Slurm of one node that has only a loopback network."""

import os
import socket
import tempfile
from pathlib import Path

import pytest
from commands import error_of, planted, wait_until
from hosts import Host, require

pytestmark = pytest.mark.system

RECIPES = Path(__file__).parents[1] / "deploy" / "slurm"
CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
ReturnToService=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
PartitionName=all Nodes=ALL Default=YES State=UP
"""


@pytest.fixture(scope="module")
def slurm():
    require("munged", "slurmctld", "slurmd", "sbatch", "openssl")
    with (
        tempfile.TemporaryDirectory() as folder,  # short, as sockets' paths must be
        Host(folder, {"SLURM_CONF": f"{folder}/slurm.conf", "DMLSBM_HOST": "127.0.0.1"}) as host,
    ):
        host.ip("address add 127.0.0.2/8 dev lo")  # or glibc finds no IPv4 here
        name = socket.gethostname().partition(".")[0]
        Path(folder, "slurm.conf").write_text(CONFIGURATION.format(host=name, folder=folder))
        Path(folder, "munge.key").write_bytes(os.urandom(128))
        Path(folder, "spool").mkdir()
        files = {"key-file": "key", "socket": "socket", "pid-file": "pid", "seed-file": "seed"}
        paths = (f"--{option}={folder}/munge.{suffix}" for option, suffix in files.items())
        host.start("munged", "--foreground", "--force", *paths)
        wait_until(Path(folder, "munge.socket").exists)
        host.start("slurmctld", "-D")
        host.start("slurmd", "-D")
        wait_until(lambda: "idle\n" in host.run("sinfo", "-ho", "%T", check=False).stdout)
        yield host


@pytest.fixture
def truth(slurm, tmp_path):
    network, labels = planted()
    network.to_zarr(tmp_path / "net.zarr")
    slurm.folder = tmp_path
    return labels


def test_the_batch_script_runs_the_job_behind_tls(slurm, truth, tmp_path):
    size = "--ntasks=2", "--cpus-per-task=1", "--mem-per-cpu=2G", "--output=log"
    words = "cluster", "net.zarr", "-k", 3, "-o", "labels.csv"
    slurm.run("sbatch", "--wait", *size, RECIPES / "job.sbatch", *words)
    (dask_log,) = tmp_path.glob("dask-*.log")
    log = dask_log.read_text()
    assert "Found 3 groups" in (tmp_path / "log").read_text()
    assert error_of(tmp_path / "labels.csv", truth) == 0
    assert log.count("Registered to:") == 2 and "tls://127.0.0.1" in log and "tcp://" not in log
    assert not list(tmp_path.glob(".*"))  # the key is gone


def test_workers_from_the_queue_run_the_job_behind_tls(slurm, truth, tmp_path):
    pytest.importorskip("dask_jobqueue")
    size = "--jobs=2", "--cores=1", "--memory=2GB", "--host=127.0.0.1"
    words = "cluster", "net.zarr", "-k", 3, "-o", "labels.csv"
    slurm.run("python", RECIPES / "jobqueue.py", *size, "--", *words)
    assert error_of(tmp_path / "labels.csv", truth) == 0
    logs = "".join(path.read_text() for path in tmp_path.glob("slurm-*.out"))
    assert "tls://127.0.0.1" in logs and "tcp://" not in logs
    wait_until(lambda: not slurm.run("squeue", "--noheader").stdout)
    assert not list(tmp_path.glob(".*"))
