import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Where the system programs have been installed, a test that skips for want of one fails."""
    report = yield
    if report.skipped and "system" in item.keywords and os.environ.get("DMLSBM_REQUIRE_SYSTEM"):
        report.outcome, report.longrepr = "failed", f"skipped a required test: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def real_data():
    """The folder of published networks, which their terms keep out of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the published networks are not here")
    return folder


@pytest.fixture(scope="session")
def two_workers():
    """A real cluster of two one-thread processes, started once."""
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        yield cluster


@pytest.fixture
def client(two_workers):
    """An active client, for this test only."""
    from distributed import Client

    with Client(two_workers) as client:
        yield client
