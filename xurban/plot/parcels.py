"""Maps of parcels. They are burnt into fine cells, so that every figure of a raster serves them too."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from ..errors import InputError, one_of, whole
from ..io import landscape
from ..io.geometry import metres_a_unit
from ..metrics.pairing import require_comparable
from ..parcels.convert import on_grid, parcel_index
from ..parcels.frame import Parcels
from ..vca.evaluate import Trial
from ..vca.potential import factors
from . import changes, maps
from .overview import PIXELS

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def on_parcels(figure: Callable[..., Any]) -> Callable[..., Any]:
    """A figure of rasters that takes parcels too."""

    @wraps(figure)
    def draw(ds: xr.Dataset, /, *args: Any, **kwargs: Any) -> Any:
        if not landscape.has_parcels(ds):
            return figure(ds, *args, **kwargs)
        usual = inspect.signature(figure).parameters.get("pixels")
        burnt = burner(ds, kwargs.get("pixels", usual.default if usual else PIXELS))
        return figure(burnt(ds), *map(burnt, args), **{key: burnt(own) for key, own in kwargs.items()})

    return draw


def burner(ds: xr.Dataset, pixels: int = PIXELS) -> Callable[[Any], Any]:
    """A function that puts what lies on these parcels on one grid, and leaves all else as it is."""
    parcels = Parcels.of(ds)
    longest = np.ptp(parcels.bounds.reshape(2, 2), axis=0).max() * metres_a_unit(parcels.crs)
    grid = parcels.grid_of(longest / (whole("pixels", pixels, 3) - 2))
    index = parcel_index(parcels, grid).persist()

    def burnt(given: Any) -> Any:
        if not landscape.has_parcels(given):
            return given
        parcels.own("What is drawn", given["area"])
        if isinstance(given, xr.Dataset):
            return on_grid(given, index, grid)
        return on_grid(given.to_dataset(name="values"), index, grid)["values"].rename(given.name)

    return burnt


def errors(
    ds: xr.Dataset,
    sim: xr.Dataset,
    year: int | None = None,
    *,
    mask: Any = None,
    held_out: bool | None = None,
    **options: Any,
) -> Axes:
    """The hits, misses and false alarms on the parcels that `evaluate` scores with the same arguments."""
    require_comparable(ds, sim)
    trial = Trial.open(ds, sim, year, options.get("change"), mask, held_out)
    scored = xr.DataArray(trial.scored, ds["area"].coords)
    if held_out := bool(trial.caveats.flags["held_out"]):
        sim = sim.assign_attrs(
            model=f"{sim.attrs['model']} on held-out parcels", fit_end=trial.start, calibrated_through=trial.start
        )
    return on_parcels(changes.errors)(ds, sim, year, mask=scored, **options)


def factor(name: str) -> Callable[..., Axes]:
    def draw(ds: xr.Dataset, model: Any, year: int | None = None, *, to: str, part: str = name, **options: Any) -> Axes:
        """A factor of a parcel model for the class `to`. `part` picks another of `ds.urban.factors`, such as "zonal".

        `options` are those of `layer`.
        """
        found = factors(ds, model, year)
        if part not in found:
            raise InputError(f"This model has no {part!r}. Its factors are: {', '.join(map(str, found))}.")
        values = found[part].sel(to=one_of("class for to=:", to, found["to"].values.tolist()), drop=True)
        title = f"{part.capitalize()}{' accessibility' * (part in ('local', 'zonal'))} for {to}, {values.attrs['year']}"
        return on_parcels(maps.layer)(ds, values.assign_attrs(long_name=title), year, **options)

    return draw
