import gc
import os

import dask
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import xurban

settings.register_profile(
    "xurban", deadline=None, derandomize=True, database=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("xurban")

# For the processes that run the tests: idle threads sleep at once, and clusters do not watch themselves.
os.environ |= {
    "OMP_WAIT_POLICY": "passive",
    "OPENBLAS_THREAD_TIMEOUT": "4",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "10s",
    "DASK_DISTRIBUTED__WORKER__MEMORY__MONITOR_INTERVAL": "2s",
}
dask.config.refresh()
gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk all of torch


@pytest.fixture(autouse=True)
def _names_for_docstrings(doctest_namespace):
    doctest_namespace.update(np=np, xurban=xurban)
