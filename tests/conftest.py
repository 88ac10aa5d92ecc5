import pytest
from distributed import Client, LocalCluster


def pytest_collection_modifyitems(items):
    """One after the other, so that one test process starts the cluster and not each."""
    items.sort(key=lambda item: "client" not in item.fixturenames)


@pytest.fixture(scope="session")
def client():
    """Two worker processes on loopback. Tests opt in with `dask.config.set(scheduler=client)`."""
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster, set_as_default=False) as connected,
    ):
        yield connected
