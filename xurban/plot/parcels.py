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
from ..io.grid import Grid
from ..parcels.convert import on_grid, parcel_index
from ..parcels.frame import Parcels
from ..vca.evaluate import Trial
from ..vca.potential import factors
from . import changes, maps
from .colours import OPEN_LAND, painted, palette, palette_key
from .overview import PIXELS, Picture, draw_map

if TYPE_CHECKING:
    from matplotlib.axes import Axes


UNCHANGED = "#c9c9c9"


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


def landuse(
    ds: xr.Dataset, year: int | None = None, *, colours: Any = None, pixels: int = PIXELS, ax: Axes | None = None
) -> Axes:
    """The map of `year`, by default the last, with unlabelled parcels in grey."""
    legend, year = landscape.legend_of(ds), landscape.map_year(ds, "year", year, -1)
    codes, shades = np.asarray(landscape.map_of(ds, year), float), palette(legend, colours)
    key = palette_key(legend, shades)
    key |= {"(unlabelled)": UNCHANGED} if (codes == legend.nodata).any() else {}
    cells = burner(ds, pixels)(xr.DataArray(codes, ds["area"].coords))
    image = painted(cells.to_numpy(), shades | {legend.nodata: UNCHANGED})
    return draw_map(ax, image, Grid.of(cells), maps.landuse_title(ds, year), key)


def errors(
    ds: xr.Dataset,
    sim: xr.Dataset,
    year: int | None = None,
    *,
    change: str | None = None,
    mask: Any = None,
    held_out: bool | None = None,
    pixels: int = PIXELS,
    ax: Axes | None = None,
) -> Axes:
    """The hits, misses and false alarms on the parcels that `evaluate` scores with the same arguments."""
    trial = Trial.open(ds, sim, year, change, mask, held_out)
    return draw_map(ax, *errors_picture(ds, sim, trial, burner(ds, pixels)))


def errors_picture(ds: xr.Dataset, sim: xr.Dataset, trial: Trial, burnt: Callable[[Any], Any]) -> Picture:
    codes = np.array([*trial.legend.codes, trial.legend.nodata])
    outcomes = trial.change.outcomes(codes[trial.initial], codes[trial.observed], codes[trial.runs[0]])
    meanings = changes.OUTCOMES | {0: ("rightly unchanged", UNCHANGED), -1: ("not scored", OPEN_LAND)}
    cells = burnt(xr.DataArray(np.where(trial.scored, outcomes.astype(np.int8), -1), ds["area"].coords))
    image = painted(cells.to_numpy(), {code: colour for code, (_, colour) in meanings.items()})
    title = f"{sim.attrs.get('model', 'Run')} against the observed map, {trial.start}-{trial.year}"
    title += {(1, 0): ", held-out parcels", (0, 1): ", in-sample"}.get(
        (int(trial.caveats.flags["held_out"]), int(trial.caveats.flags["in_sample"])), ""
    )
    return Picture(image, Grid.of(cells), title, dict(meanings.values()))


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
