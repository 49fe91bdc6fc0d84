"""A client, a scheduler and two workers on separate hosts, whose only shared files are on S3."""

import contextlib
import json

import pytest
from commands import edge_table, error_of, planted, wait_until
from hosts import Host
from s3 import KEY, SECRET

pytestmark = pytest.mark.system

S3, SCHEDULER = "192.0.2.1", "192.0.2.2"
EMPTY_FOLDER = 'mount -t tmpfs none "$TMPDIR" && cd "$TMPDIR" && exec "$@"'
OWN_FILES = ["unshare", "--mount", "sh", "-c", EMPTY_FOLDER, "sh"]
UPLOAD = "import s3fs, sys; s = s3fs.S3FileSystem(); s.mkdir('lab'); s.put(sys.argv[1], 'lab/')"
DOWNLOAD = "import s3fs; s3fs.S3FileSystem().get('lab/out/*', '.')"


@pytest.fixture
def hosts(tmp_path):
    """Five hosts on a bridge that lies in the first."""
    pytest.importorskip("moto")
    environment = {
        "AWS_ENDPOINT_URL": f"http://{S3}:5000",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "TMPDIR": str(tmp_path),
    }
    with contextlib.ExitStack() as stack:
        hub, *others = [stack.enter_context(Host(tmp_path, environment)) for _ in range(5)]
        hub.ip("link add lan up type bridge")
        hub.ip(f"address add {S3}/24 dev lan")
        for number, host in enumerate(others, 2):
            hub.ip(f"link add port{number} up master lan type veth peer name eth netns {host.name}")
            host.ip(f"address add 192.0.2.{number}/24 dev eth")
            host.ip("link set eth up")
            host.prefix += OWN_FILES
        yield hub, *others


def test_the_job_runs_from_table_to_labels(hosts, tmp_path):
    store, scheduler, client, *workers = hosts
    store.start("python", "-m", "moto.server", "-H", S3)
    scheduler.start("dask", "scheduler", "--host", SCHEDULER, "--no-dashboard")
    for worker in workers:
        worker.start("dask", "worker", f"{SCHEDULER}:8786", "--nthreads=1", "--no-nanny")
    network, truth = planted()
    edge_table(network).to_parquet(tmp_path / "edges.parquet")
    wait_until(store.listening)
    store.run("python", "-c", UPLOAD, "edges.parquet")
    assert client.run("ls").stdout == ""

    cluster = "--scheduler", f"tcp://{SCHEDULER}:8786", "--wait-for", 2
    client.run("dmlsbm", "convert", "s3://lab/edges.parquet", "-o", "s3://lab/net.zarr", *cluster)
    words = "cluster s3://lab/net.zarr -k 3 --checkpoint s3://lab/checkpoints"
    words += " -o s3://lab/out/labels.csv --summary s3://lab/out/run.json"
    client.run("dmlsbm", *words.split(), *cluster)

    store.run("python", "-c", DOWNLOAD)
    assert error_of(tmp_path / "labels.csv", truth) == 0
    assert json.loads((tmp_path / "run.json").read_text())["worker_threads"] == [1, 1]
