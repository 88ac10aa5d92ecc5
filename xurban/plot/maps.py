"""Maps of land use, of growth, and of quantities such as the potential."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from ..errors import InputError, listed, one_of
from ..io import landscape
from ..io.grid import Grid
from ..potential import potential as potential_of
from .axes import add_legend, swatches
from .colours import FROZEN_LAND, OPEN_LAND, URBAN_LAND, backdrop, backdrop_key, painted, palette, palette_key
from .overview import PIXELS, Overview, Picture, add_image, draw_map
from .text import literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PERIODS = 10
TAIL = 0.01  # of the values, left beyond each end of a colour bar


def landuse(
    ds: xr.Dataset,
    year: int | None = None,
    *,
    colours: Mapping[Any, Any] | None = None,
    pixels: int = PIXELS,
    ax: Axes | None = None,
) -> Axes:
    """The map of `year`, by default the last.

    Parameters
    ----------
    colours
        Your own for some classes: `{"urban": "black"}`.
    pixels
        The most cells to read along a side. A larger map gives every second, third, ... cell.
    """
    return draw_map(ax, *landuse_picture(ds, year, colours, pixels))


def landuse_picture(ds: xr.Dataset, year: int | None, colours: Mapping[Any, Any] | None, pixels: int) -> Picture:
    legend, year = landscape.legend_of(ds), landscape.map_year(ds, "year", year, -1)
    shades, (_, small) = palette(legend, colours), maps_of(ds, year, pixels)
    key = palette_key(legend, shades)
    return Picture(painted(small.layers[0], shades), small.grid, landuse_title(ds, year), key)


def growth(ds: xr.Dataset, years: Iterable[int] | None = None, *, pixels: int = PIXELS, ax: Axes | None = None) -> Axes:
    """The last map's urban land, by when it became urban for good.

    Where all land is urban, as on parcels, it shows when land took its last class.

    `years` are the maps that bound the periods: by default all, or eleven evenly spread.
    """
    return draw_map(ax, *growth_picture(ds, years, pixels))


def growth_picture(ds: xr.Dataset, years: Iterable[int] | None, pixels: int) -> Picture:
    from matplotlib import colormaps

    legend, every = landscape.legend_of(ds), landscape.years_of(ds)
    spread = np.unique(np.rint(np.linspace(0, len(every) - 1, MOST_PERIODS + 1)).astype(int))
    years, small = maps_of(ds, [every[i] for i in spread] if years is None else years, pixels)
    if len(years) < 2:
        raise InputError(f"Growth needs at least two maps, and there is only that of {years[0]}.")
    # How many maps in a row, back from the last, show the cell as it ends or not at all.
    layers, grows = np.array(small.layers), bool(legend.convertible)
    alike = np.isin(layers, legend.urban) if grows else layers == layers[-1]
    age = np.logical_and.accumulate(((alike | (layers == legend.nodata)) & alike[-1])[::-1]).sum(0)
    shades = colormaps["plasma"](np.linspace(0.05, 0.8, len(years) - 1))
    by_age = {len(years) - 1 - period: shade for period, shade in enumerate(shades)}
    image = painted(age, by_age, painted(small.layers[-1], backdrop(legend)))
    key = {f"{years[i]}-{years[i + 1]}": shade for i, shade in enumerate(shades)} | backdrop_key(legend, years[0])
    title = "simulated " * ("model" in ds.attrs) + ("urban growth" if grows else "changes of class")
    return Picture(image, small.grid, f"{title.capitalize()}, {years[0]}-{years[-1]}", key)


def layer(
    ds: xr.Dataset,
    values: str | xr.DataArray,
    year: int | None = None,
    *,
    pixels: int = PIXELS,
    ax: Axes | None = None,
    **colouring: Any,
) -> Axes:
    """A driver as it was known in `year`, or any map of numbers on the landscape's grid.

    `colouring` goes to matplotlib's `imshow`, such as `cmap`, `vmin` and `vmax`.
    """
    year = landscape.map_year(ds, "year", year, -1)
    if isinstance(values, str):
        date = landscape.driver_dates(ds, values, [year])[0]
        units, title = ds[values].attrs.get("units", ""), values if date is None else f"{values}, {date}"
        values = xr.DataArray(landscape.driver_layer(ds, values, date), dims=("y", "x"))
    else:
        require_on_grid(ds, "values", values)
        units, title = values.attrs.get("units", ""), values.attrs.get("long_name", values.name or "")
    return draw_quantity(ds, values, year, str(title), str(units), pixels, ax, colouring, "no value")


def potential(
    ds: xr.Dataset,
    model: Any,
    year: int | None = None,
    *,
    to: str | None = None,
    pixels: int = PIXELS,
    ax: Axes | None = None,
    **colouring: Any,
) -> Axes:
    """A model's transition potential in `year`, or what `ds.urban.potential` returned.

    For all classes, `to` names one; by default the urban one. `colouring` is as in `layer`.
    """
    given = isinstance(model, xr.DataArray)
    values = one_potential(ds, model if given else potential_of(ds, model, year), to)
    year = landscape.map_year(ds, "year", values.attrs.get("year") if year is None else year, -1)
    title = f"Potential to become {values['to'].item() if 'to' in values.coords else 'urban'}, {year}"
    label = f"potential of {values.attrs['model']}" if "model" in values.attrs else "potential"
    return draw_quantity(ds, values, year, title, label, pixels, ax, {"cmap": "YlOrRd"} | colouring)


def one_potential(ds: xr.Dataset, values: xr.DataArray, to: str | None) -> xr.DataArray:
    """The potential of one class; by default the first urban one."""
    legend = landscape.legend_of(ds)
    urban = [legend.classes[code] for code in legend.urban]
    if "to" in values.dims:
        values = values.sel(to=one_of("class for to=:", urban[0] if to is None else to, values["to"].values.tolist()))
    elif to is not None:
        one_of("class for to=:", to, [values["to"].item()] if "to" in values.coords else urban)
    require_on_grid(ds, "The potential", values)
    return values


def draw_quantity(
    ds: xr.Dataset,
    values: xr.DataArray,
    year: int,
    title: str,
    label: str,
    pixels: int,
    ax: Axes | None,
    colouring: dict[str, Any],
    blank: str | None = None,
) -> Axes:
    """Numbers on the land. Where they are missing it shows by role, or as `blank`."""
    legend = landscape.legend_of(ds)
    layers = [landscape.map_of(ds, year), landscape.data_of(values.variable.transpose("y", "x"))]
    (codes, numbers), grid = Overview.read(layers, Grid.of(ds), pixels)
    shown = (codes != legend.nodata) & np.isfinite(numbers)
    quiet, key = backdrop(legend), backdrop_key(legend, year)
    if blank:
        quiet, key = dict.fromkeys(quiet, URBAN_LAND), {blank: URBAN_LAND}
    else:  # pale land would pass for the pale end of a colour bar
        darker = {OPEN_LAND: "#555555", FROZEN_LAND: "#a5c8e1", URBAN_LAND: URBAN_LAND}
        quiet = {code: darker[shade] for code, shade in quiet.items()}
        key = {name: darker[shade] for name, shade in key.items()}
    axes = draw_map(ax, painted(np.where(shown, legend.nodata, codes), quiet), grid, title)
    known = numbers[shown].astype(float)
    if known.size and "norm" not in colouring:
        # A few outliers would take up the bar. Of a potential most cells are zero, so they do not count.
        low, high = np.quantile(known[known != known.min()] if np.ptp(known) else known, [TAIL, 1 - TAIL])
        lowest = 0 if 0 <= known.min() < high / 20 else low
        colouring = ({"vmin": lowest, "vmax": high} if lowest < high else {}) | colouring
    image = add_image(axes, np.where(shown, numbers, np.nan), grid, **colouring)
    below, above = (known < image.norm.vmin).any(), (known > image.norm.vmax).any()
    extend = ["neither", "min", "max", "both"][below + 2 * above]
    bar = axes.figure.colorbar(image, cax=axes.inset_axes((1.03, 0.15, 0.03, 0.7)), extend=extend)
    bar.set_label(label, **literal(label))
    present = {quiet.get(code) for code in np.unique(codes[~shown]).tolist()}
    if not blank and "to" in values.coords and "other land" in key:  # only that class itself has no potential
        key[f"{values['to'].item()} in {year}"] = key.pop("other land")
    if key := {name: shade for name, shade in key.items() if shade in present}:
        add_legend(axes, swatches(key), loc="upper right", bbox_to_anchor=(1, 0), ncols=len(key), borderaxespad=0.2)
    return axes


def maps_of(ds: xr.Dataset, years: Any, pixels: int) -> tuple[list[int], Overview]:
    """The given years, by default all, in order, and their maps."""
    given = listed(landscape.years_of(ds) if years is None else years)
    if not (checked := sorted({landscape.map_year(ds, "years", year, -1) for year in given})):
        raise InputError(f"years is empty. Choose from {landscape.years_of(ds)}.")
    return checked, Overview.read([landscape.map_of(ds, year) for year in checked], Grid.of(ds), pixels)


def landuse_title(ds: xr.Dataset, year: int) -> str:
    simulated = "model" in ds.attrs and year > ds.attrs.get("start", year)
    return f"{'Simulated land' if simulated else 'Land'} use, {year}"


def require_on_grid(ds: xr.Dataset, argument: str, values: Any) -> None:
    if not isinstance(values, xr.DataArray) or set(values.dims) != {"y", "x"}:
        found = f"has the dimensions {values.dims}" if isinstance(values, xr.DataArray) else f"is a {type(values)}"
        raise InputError(f"{argument} must be a DataArray with the dimensions y and x, but {found}. Select one map.")
    grid, own = Grid.of(ds), Grid.of(values)
    if Grid(own.shape, own.transform, own.crs or grid.crs).window_in(grid) != grid.window:
        raise InputError(f"{argument} is not on the grid of the landscape. Select the same cells of both.")
