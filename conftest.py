import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import xurban

settings.register_profile(
    "xurban", deadline=None, derandomize=True, database=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("xurban")


@pytest.fixture(autouse=True)
def _names_for_docstrings(doctest_namespace):
    doctest_namespace.update(np=np, xurban=xurban)
