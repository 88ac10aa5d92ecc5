"""`ds.urban`: the public functions, with the Dataset as their first argument."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import xarray as xr

from . import drivers
from .access.driver import add_accessibility
from .access.transport import add_transport
from .boundaries import boundaries
from .calibration import calibrate
from .check import check
from .comparison import compare
from .ensemble import conversion_year, probability, reliability
from .evaluate import assess, evaluate
from .explain import explain
from .fit import fit
from .flicker import smooth
from .io.geotiff import to_geotiff
from .io.landscape import has_parcels, require_cells
from .io.open import configure
from .io.store import to_zarr
from .parcels import drivers as parcel_drivers
from .parcels.convert import from_raster, to_raster
from .parcels.export import to_geodataframe, to_geopackage, to_geoparquet
from .parcels.subdivide import subdivide
from .plot import Plots
from .potential import potential
from .record import shortfalls
from .report import write_report
from .simulate import simulate
from .summary import summary
from .tabulate import capacity, demand, transitions
from .validation import backtest, cross_validate
from .vca.evaluate import shares
from .vca.potential import factors

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _method(
    function: Callable[Concatenate[xr.Dataset, Arguments], Result],
    on_parcels: Callable[..., Result] | None = None,
) -> Callable[Concatenate[UrbanAccessor, Arguments], Result]:
    @wraps(function)
    def method(self: UrbanAccessor, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return (on_parcels if on_parcels and has_parcels(self._ds) else function)(self._ds, *args, **kwargs)

    return method


def _refuse(ds: xr.Dataset, *_: Any, **__: Any) -> Any:
    """For what only a raster can do."""
    require_cells(ds)


@xr.register_dataset_accessor("urban")
class UrbanAccessor:
    """Fit, simulate and evaluate land-use change on a landscape."""

    def __init__(self, ds: xr.Dataset) -> None:
        self._ds = ds

    configure = _method(configure, _refuse)
    add_aspect = _method(drivers.add_aspect)
    add_density = _method(drivers.add_density, parcel_drivers.add_density)
    add_distance = _method(drivers.add_distance, parcel_drivers.add_distance)
    add_focal = _method(drivers.add_focal)
    add_planned = _method(drivers.add_planned, parcel_drivers.add_planned)
    add_rasterized = _method(drivers.add_rasterized)
    add_slope = _method(drivers.add_slope)
    add_travel_time = _method(drivers.add_travel_time)
    add_accessibility = _method(add_accessibility)
    add_transport = _method(add_transport)
    add_zonal = _method(parcel_drivers.add_zonal)
    subdivide = _method(subdivide)
    check = _method(check)
    smooth = _method(smooth, _refuse)
    fit = _method(fit)
    potential = _method(potential)
    factors = _method(factors)
    explain = _method(explain, _refuse)
    transitions = _method(transitions)
    demand = _method(demand)
    capacity = _method(capacity)
    simulate = _method(simulate)
    shortfalls = _method(shortfalls)
    probability = _method(probability)
    conversion_year = _method(conversion_year, _refuse)
    reliability = _method(reliability, _refuse)
    calibrate = _method(calibrate)
    backtest = _method(backtest, _refuse)
    cross_validate = _method(cross_validate, _refuse)
    evaluate = _method(evaluate)
    assess = _method(assess)
    shares = _method(shares)
    compare = _method(compare)
    summary = _method(summary)
    boundaries = _method(boundaries, _refuse)
    to_geotiff = _method(to_geotiff)
    to_zarr = _method(to_zarr)
    to_geodataframe = _method(to_geodataframe)
    to_geopackage = _method(to_geopackage)
    to_geoparquet = _method(to_geoparquet)
    to_raster = _method(to_raster)
    from_raster = _method(from_raster)
    report = _method(write_report)

    @property
    def plot(self) -> Plots:
        """Figures: `ds.urban.plot.landuse()` and so on."""
        return Plots(self._ds)
