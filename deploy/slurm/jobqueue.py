"""Run one dmlsbm command on workers that each wait in Slurm's queue as a job of their own.

python jobqueue.py --jobs 8 --cores 8 --memory 32GB -- cluster net.zarr -o labels.csv
"""

import socket
import tempfile
from pathlib import Path

import click
import dask.config
from dask_jobqueue import SLURMCluster
from distributed import Client, Security

from dmlsbm.command import main as dmlsbm

ROLES = "scheduler", "worker", "client"
WORKER_SETUP = [
    "export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]'",
    # Dask has workers give freed memory back at once, which slows the streaming of blocks.
    "export DASK_DISTRIBUTED__NANNY__PRE_SPAWN_ENVIRON=\"{'MALLOC_TRIM_THRESHOLD_': None}\"",
]


def new_key(folder):
    """TLS settings for every role, in a folder that all nodes can read and no other user can."""
    made, file = Security.temporary(), folder / "key.pem"
    file.write_text(made.tls_client_key + made.tls_client_cert)
    roles = {f"tls_{role}_{part}": str(file) for role in ROLES for part in ("key", "cert")}
    return Security(require_encryption=True, tls_ca_file=str(file), **roles)


@click.command(help=__doc__)
@click.option("--jobs", default=4, show_default=True, help="Workers.")
@click.option("--cores", default=8, show_default=True, help="For each worker.")
@click.option("--memory", default="32GB", show_default=True, help="For each worker.")
@click.option("--walltime", default="04:00:00", show_default=True)
@click.option("--queue", help="The partition.")
@click.option("--account")
@click.option("--host", default=socket.gethostname, help="This machine, as the nodes reach it.")
@click.argument("command", nargs=-1, required=True)
def main(jobs, host, command, **resources):
    # Other users share the network, and whoever reaches a Dask scheduler can run code as you. So
    # each connection must show this run's key, and Dask's web pages, which ask for none, are off.
    with (
        tempfile.TemporaryDirectory(prefix=".dmlsbm-job.", dir=".") as private,
        dask.config.set({"distributed.scheduler.http.routes": []}),
        SLURMCluster(
            n_workers=jobs,
            processes=1,
            security=new_key(Path(private).resolve()),
            scheduler_options={
                "host": host,
                "dashboard_address": "127.0.0.1:0",
                "dashboard": False,
            },
            worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
            job_script_prologue=WORKER_SETUP,
            **resources,
        ) as cluster,
        Client(cluster),
    ):
        dmlsbm(command, prog_name="dmlsbm")


if __name__ == "__main__":
    main()
