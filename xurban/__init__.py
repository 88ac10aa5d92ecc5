"""Simulate urban growth and land-use change with cellular automata, on xarray and Dask."""

from . import metrics, models, rules, tutorial
from .access.times import travel_times
from .accessor import UrbanAccessor
from .blocks.allocator import reuse_freed_memory
from .demand.population import Population
from .engine.shaping import Pattern
from .errors import DemandError, InputError
from .io.open import open_landscape
from .io.store import open_zarr
from .models.fitted import load_model
from .parcels.open import open_parcels
from .scenario import Scenario

__version__ = "0.3.0"
__all__ = [
    "DemandError",
    "InputError",
    "Pattern",
    "Population",
    "Scenario",
    "UrbanAccessor",
    "load_model",
    "metrics",
    "models",
    "open_landscape",
    "open_parcels",
    "open_zarr",
    "rules",
    "travel_times",
    "tutorial",
]

reuse_freed_memory()
