"""S3 on loopback. A test module gets it with `from s3 import bucket, s3_server  # noqa: F401`."""

import socket
import subprocess
import sys
import time
import uuid
from typing import NamedTuple

import pytest

KEY, SECRET = "dummy-access-key", "dummy-secret-key"


class Bucket(NamedTuple):
    url: str  # s3://name
    options: dict  # storage_options that reach it
    environment: dict  # the same for a subprocess, and set in this one during the test


@pytest.fixture(scope="session")
def s3_server():
    """The endpoint of a moto server."""
    pytest.importorskip("moto")
    pytest.importorskip("s3fs")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while not _listens(port):
                assert server.poll() is None, "moto did not start"
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture
def bucket(s3_server, monkeypatch, tmp_path):
    """A new empty bucket. No client of the test looks for another server or for real keys."""
    import s3fs

    environment = {
        "AWS_ENDPOINT_URL": s3_server,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(tmp_path / "no-aws-config"),
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "no-aws-credentials"),
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(name, raising=False)
    options = {
        "key": KEY,
        "secret": SECRET,
        "endpoint_url": s3_server,
        "client_kwargs": {"region_name": "us-east-1"},
    }
    name = f"bucket-{uuid.uuid4().hex[:12]}"
    s3fs.S3FileSystem.clear_instance_cache()  # one made from the environment may be another test's
    s3fs.S3FileSystem(**options).call_s3("create_bucket", Bucket=name)
    return Bucket(f"s3://{name}", options, environment)


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
