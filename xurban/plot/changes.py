"""Where a run was right and wrong, and the pattern of growth."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from .. import metrics
from ..demand.headers import SQUARE_METRES
from ..errors import InputError, one_of
from ..io import landscape
from ..io.grid import Grid
from ..metrics.pairing import map_in, paired_maps, require_comparable, start_of
from .axes import add_legend, bar_chart, chart, swatches
from .colours import BLUE, ORANGE, PURPLE, SERIES, VERMILION, backdrop, backdrop_key, painted
from .overview import PIXELS, Overview, Picture, draw_map

if TYPE_CHECKING:
    from matplotlib.axes import Axes

OUTCOMES = {1: ("hit", "#111111"), 2: ("wrong hit", PURPLE), 3: ("miss", BLUE), 4: ("false alarm", ORANGE)}
TYPES = {1: ("outlying", VERMILION), 2: ("edge", BLUE), 3: ("infill", "#111111")}
LEI_BINS = 10
MOST_BARS = 60


def errors(
    ds: xr.Dataset,
    sim: xr.Dataset,
    year: int | None = None,
    *,
    change: str | None = None,
    mask: Any = None,
    pixels: int = PIXELS,
    ax: Axes | None = None,
) -> Axes:
    """The hits, misses and false alarms of a run. The arguments are those of `evaluate`."""
    return draw_map(ax, *errors_picture(ds, sim, year, change, mask, pixels))


def errors_picture(
    ds: xr.Dataset, sim: xr.Dataset, year: int | None, change: str | None, mask: Any, pixels: int
) -> Picture:
    legend = landscape.legend_of(ds)
    maps, change, start, year = paired_maps(ds, sim, year, change, ensemble=False)
    outcomes = metrics.error_map(*maps.values(), urban=legend.urban if change == "urban" else None, mask=mask)
    meanings = {code: meaning for code, meaning in OUTCOMES.items() if change == "all" or code != 2}
    title = f"{sim.attrs.get('model', 'Run')} against the observed map, {start}-{year}{in_sample(sim.attrs, start)}"
    return _flags_picture(ds, outcomes, meanings, maps["initial"], start, title, pixels)


def expansion(
    ds: xr.Dataset,
    start: int | None = None,
    end: int | None = None,
    *,
    buffer: int = 1,
    pixels: int = PIXELS,
    ax: Axes | None = None,
) -> Axes:
    """New urban land as outlying, edge or infill growth; by default from the first map to the last."""
    return draw_map(ax, *expansion_picture(ds, start, end, buffer, pixels))


def expansion_picture(ds: xr.Dataset, start: int | None, end: int | None, buffer: int, pixels: int) -> Picture:
    start, end = period_of(ds, None, start, end)
    before, after = map_in(ds, "start", start), map_in(ds, "end", end)
    types = metrics.expansion_map(before, after, urban=landscape.legend_of(ds).urban, buffer=buffer)
    title = f"Types of {'simulated ' * ('model' in ds.attrs)}growth, {start}-{end}"
    return _flags_picture(ds, types, TYPES, before, start, title, pixels)


def lei(
    ds: xr.Dataset,
    sim: xr.Dataset | None = None,
    *,
    start: int | None = None,
    end: int | None = None,
    buffer: int = 1,
    ax: Axes | None = None,
) -> Axes:
    """A histogram of the new patches' landscape expansion index; with `sim`, the run's beside the observed."""
    urban, (start, end) = landscape.legend_of(ds).urban, period_of(ds, sim, start, end)
    sources = {_role(ds): ds} | ({} if sim is None else {"simulated": sim})
    tables = {
        name: metrics.expansion(map_in(own, "start", start), map_in(own, "end", end), urban=urban, buffer=buffer)
        for name, own in sources.items()
    }
    axes = chart(ax, f"New urban patches, {start}-{end}", "landscape expansion index", "share of patches (%)")
    step, handles = 100 // LEI_BINS, {}
    for number, (name, table) in enumerate(tables.items()):
        # Bins are closed above, so that 0 is a bar of its own and 50 ends edge growth.
        counts = np.bincount(np.ceil(table["lei"].to_numpy() / step).astype(int), minlength=LEI_BINS + 1)
        width = 0.85 * step / len(tables)
        lefts = step * (np.arange(LEI_BINS + 1) - 0.925) + number * width
        label = f"{name}: {len(table):,} patches" + f", MEI {table['lei'].mean():.1f}" * bool(len(table))
        handles[label] = axes.bar(lefts, 100 * counts / max(len(table), 1), width, align="edge", color=SERIES[number])
    axes.set_xticks([-step / 2, *range(step, 101, step)], ["= 0", *map(str, range(step, 101, step))])
    axes.set(xlim=(-step * 1.4, 101), ylim=(0, axes.get_ylim()[1] * 1.3))
    for (name, _), middle in zip(TYPES.values(), [-0.7 * step, 25, 75], strict=True):
        axes.text(middle, 0.98, name, transform=axes.get_xaxis_transform(), ha="center", va="top", size="small")
    for edge in (0, 50):
        axes.axvline(edge, color="0.6", linewidth=0.8, linestyle=":")
    add_legend(axes, handles, loc="upper right", bbox_to_anchor=(1, 0.94))
    return axes


def pattern(
    ds: xr.Dataset, start: int | None = None, end: int | None = None, *, ax: Axes | None = None, **division: Any
) -> Axes:
    """The outlying, edge and infill growth of each zone or ring.

    `division` goes to `xurban.metrics.growth_pattern`: `zones=`, or `rings=` and `centre=`; also `buffer=`.
    """
    start, end = period_of(ds, None, start, end)
    if isinstance(zones := division.get("zones"), str) and zones in ds.data_vars:
        division["zones"] = ds[zones]
    maps = map_in(ds, "start", start), map_in(ds, "end", end)
    table = metrics.growth_pattern(*maps, urban=landscape.legend_of(ds).urban, **division)
    table = table.to_frame("all").T if table.ndim == 1 else table
    if len(table) > MOST_BARS:
        raise InputError(f"{len(table):,} zones are too many bars; the limit is {MOST_BARS}. Merge or select some.")
    size, unit = area_unit(ds, None)
    axes = bar_chart(ax, f"Growth {_role(ds)}, {start}-{end}", f"new urban land ({unit})", table.index)
    axes.set_ylabel("metres from the centre" if table.index.name == "ring" else "zone")
    left = np.zeros(len(table))
    for name, colour in TYPES.values():
        areas = table[f"{name}_cells"].to_numpy() * size
        axes.barh(range(len(table)), areas, 0.7, left, color=colour)
        left = left + areas
    add_legend(axes, swatches(dict(TYPES.values())))
    return axes


def area_unit(ds: xr.Dataset, units: str | None) -> tuple[float, str]:
    """A cell's area and its unit; by default km2, or cells where areas would be wrong."""
    if landscape.has_parcels(ds):  # which are counted in square metres
        units = one_of("units", "hectares" if units is None else units, SQUARE_METRES)
        return 1 / SQUARE_METRES[units], units.replace("2", "²")
    if units is not None and one_of("units", units, ["cells", *SQUARE_METRES]) == "cells":
        return 1, "cells"
    try:
        return Grid.of(ds).cell_area() / SQUARE_METRES[units or "km2"], (units or "km2").replace("2", "²")
    except InputError:
        if units is None:
            return 1, "cells"
        raise


def period_of(ds: xr.Dataset, sim: xr.Dataset | None, start: int | None, end: int | None) -> tuple[int, int]:
    """By default the years of the run, or else of the landscape."""
    if sim is not None:
        require_comparable(ds, sim)
        start = start_of(sim) if start is None else start
    first = landscape.map_year(ds, "start", start, 0)
    last = landscape.map_year(ds if sim is None else sim, "end", end, -1)
    if last <= first:
        raise InputError(f"This figure needs two maps, but it would start in {first} and end in {last}.")
    return first, last


def in_sample(attrs: Mapping[Any, Any], start: int) -> str:
    """A note for a run or potential whose model was fitted on maps after `start`."""
    return " (in-sample)" if attrs.get("fit_end", start) > start else ""


def _role(ds: xr.Dataset) -> str:
    return f"simulated by {ds.attrs['model']}" if "model" in ds.attrs else "observed"


def _flags_picture(
    ds: xr.Dataset,
    flags: xr.DataArray,
    meanings: dict[int, tuple[str, str]],
    initial: xr.DataArray,
    start: int,
    title: str,
    pixels: int,
) -> Picture:
    legend = landscape.legend_of(ds)
    layers = [landscape.data_of(layer.variable.transpose("y", "x")) for layer in (flags, initial)]
    (found, codes), grid = Overview.read(layers, Grid.of(ds), pixels)
    land = painted(np.where(found == flags.attrs["nodata"], legend.nodata, codes), backdrop(legend))
    image = painted(found, {code: colour for code, (_, colour) in meanings.items()}, land)
    return Picture(image, grid, title, dict(meanings.values()) | backdrop_key(legend, start))
