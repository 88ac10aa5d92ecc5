"""Scenarios side by side, where they differ, and whether an ensemble's probabilities hold."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..errors import InputError
from ..io import landscape
from ..io.grid import Grid
from ..summary.counting import members
from ..summary.summarise import reference_of
from .axes import add_legend, chart, panels, swatches
from .colours import BLUE, GREEN, SKY, VERMILION, backdrop, backdrop_key, painted, palette, palette_key
from .curves import SQUARE_INCHES
from .overview import PIXELS, Overview, Picture, draw_map

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PANEL_INCHES = (4.2, 4.6)
SHARES = {"up to 25 %": "#f6c445", "25-50 %": "#ee8a2b", "50-75 %": "#c8401e", "over 75 %": "#6b0f1a"}
BOTH, PALE_VERMILION, UNCHANGED = "#333333", "#f3b184", "#ebedef"
SLIGHT = 0.25  # of the runs


class Ends(NamedTuple):
    """Overviews by (scenario, run, y, x)."""

    names: list[str]
    start: int
    year: int
    first: np.ndarray
    last: np.ndarray
    new: np.ndarray  # urban in the last, and other land in the first
    grid: Grid

    @classmethod
    def read(cls, ds: xr.Dataset, year: int | None, pixels: int, fewest: int) -> Ends:
        landscape.legend_of(ds)
        if (count := ds["landuse"].sizes.get("scenario", 0)) < fewest:
            raise InputError(f"This figure needs {fewest} or more scenarios, not {count}. Pass scenarios= to simulate.")
        start, year = landscape.years_of(ds)[0], landscape.map_year(ds, "year", year, -1)
        if year == start:
            raise InputError(f"year={year} is that of the first map, so nothing has changed by then. Pass a later one.")
        return next(cls.each(ds, [year], pixels))

    @classmethod
    def each(cls, ds: xr.Dataset, years: Sequence[int], pixels: int) -> Iterator[Ends]:
        """Of several years, from one pass."""
        legend, start, runs = landscape.legend_of(ds), landscape.years_of(ds)[0], members(ds)
        count, names = ds.sizes["scenario"], list(map(str, ds["scenario"].to_numpy()))
        layers = [landscape.map_of(run, start) for run in runs[:: len(runs) // count]]
        layers += [landscape.map_of(run, year) for year in years for run in runs]
        small, grid = Overview.read(layers, Grid.of(ds), pixels)
        first = np.array(small[:count])
        could = ~np.isin(first, [*legend.urban, legend.nodata])[:, np.newaxis]
        for i, year in enumerate(years):
            last = np.reshape(small[count + i * len(runs) :][: len(runs)], (count, -1, *grid.shape))
            yield cls(names, start, year, first, last, np.isin(last, legend.urban, kind="sort") & could, grid)


def scenarios(ds: xr.Dataset, year: int | None = None, *, pixels: int = PIXELS, ax: Any = None) -> list[Axes]:
    """Each scenario's new urban land by `year`, by default the last; with runs, by the share that build on it.

    Where all land is urban, as on parcels, it shows the first run's changes of class.
    """
    return _draw_panels(scenario_pictures(ds, Ends.read(ds, year, pixels, 1)), ax)


def change_pictures(ds: xr.Dataset, ends: Ends, reference: str | None = None) -> list[Picture]:
    """Each scenario's first run, by class, where it differs from its first map or else from `reference`."""
    legend, pictures = landscape.legend_of(ds), []
    shades, same = palette(legend), "unchanged" if reference is None else f"as in {reference}"
    key = palette_key(legend, shades) | {same: UNCHANGED}
    for name, first, (codes, *_) in zip(ends.names, ends.first, ends.last, strict=True):
        if name != reference:
            others = first if reference is None else ends.last[ends.names.index(reference), 0]
            land = painted(codes, dict.fromkeys(shades, UNCHANGED))
            image = painted(np.where(codes == others, legend.nodata, codes), shades, land)
            title = (
                f"{name}, {ends.start}-{ends.year}" if reference is None else f"{name} against {reference}, {ends.year}"
            )
            pictures.append(Picture(image, ends.grid, title, key))
    return pictures


def scenario_pictures(ds: xr.Dataset, ends: Ends) -> list[Picture]:
    if not landscape.legend_of(ds).convertible:
        return change_pictures(ds, ends)
    key = {f"new in {name} of runs": shade for name, shade in SHARES.items()}
    key = key if ends.new.shape[1] > 1 else {"new urban land": VERMILION}
    themes = {
        i: (f"{name}, {ends.start}-{ends.year}", -(ends.new[i].sum(0, np.int32) * -len(key) // ends.new.shape[1]))
        for i, name in enumerate(ends.names)
    }
    return _pictures(ds, ends, themes, key)


def differences(
    ds: xr.Dataset, year: int | None = None, *, reference: str | None = None, pixels: int = PIXELS, ax: Any = None
) -> list[Axes]:
    """Where each other scenario differs from `reference`, by default the first, in `year`.

    With runs, it shows where the shares of them that build on a cell differ.
    """
    name = str(reference_of(ds, reference))
    return _draw_panels(difference_pictures(ds, Ends.read(ds, year, pixels, 2), name), ax)


def difference_pictures(ds: xr.Dataset, ends: Ends, name: str) -> list[Picture]:
    if not landscape.legend_of(ds).convertible:
        return change_pictures(ds, ends, name)
    base, shares, runs = ends.names.index(name), ends.new.mean(1), ends.new.shape[1]
    more, slight = shares - shares[base], SLIGHT + 1e-9
    if runs == 1:
        kinds = {"new only here": (VERMILION, more > 0), f"new only in {name}": (BLUE, more < 0)}
    else:
        kinds = {
            f"likelier here, by over {SLIGHT * 100:.0f} points": (VERMILION, more > slight),
            "likelier here, by less": (PALE_VERMILION, more > 0),
            f"likelier in {name}, by over {SLIGHT * 100:.0f} points": (BLUE, more < -slight),
            f"likelier in {name}, by less": (SKY, more < 0),
        }
    kinds["new in both" if runs == 1 else "as likely in both"] = BOTH, shares > 0
    if (others := ((ends.last != ends.last[base]).mean(1) >= 0.5) & (more == 0) & (shares == 0)).any():
        kinds["another class differs"] = GREEN, others
    flags = np.select([cells for _, cells in kinds.values()], range(1, len(kinds) + 1))
    themes = {i: (f"{own} against {name}, {ends.year}", flags[i]) for i, own in enumerate(ends.names) if i != base}
    return _pictures(ds, ends, themes, {label: shade for label, (shade, _) in kinds.items()})


def reliability(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """How often cells became urban, against the probability that they were given.

    `table` has a row for each bin: its mean `probability`, the share `observed`, and its `cells`.
    """
    columns = ["probability", "observed", "cells"]
    if not isinstance(table, pd.DataFrame) or not set(columns) <= set(table.columns):
        found = list(table.columns) if isinstance(table, pd.DataFrame) else type(table).__name__
        raise InputError(f"table must be a DataFrame with the columns {columns}, not {found}.")
    bins = table[columns].apply(pd.to_numeric, errors="coerce").reset_index(drop=True)
    bins = bins[bins["cells"] > 0].sort_values("probability")
    if bins.empty or not (bins["probability"].between(0, 1) & bins["observed"].between(0, 1)).all():
        raise InputError("table needs a bin with cells, and in each a probability and an observed share from 0 to 1.")
    axes = chart(ax, "Reliability", "forecast probability", "share that became urban", SQUARE_INCHES)
    (line,) = axes.plot(bins["probability"], bins["observed"], "o-", color=BLUE, clip_on=False, zorder=3)
    (ideal,) = axes.plot([0, 1], [0, 1], ":", color="0.5", linewidth=1)
    axes.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    if len(bins) <= 12:  # more labels would overlap
        for x, y, cells in bins.to_numpy():
            offset = (6, -10) if y > 0.05 else (12, 2)  # below the line, unless the axis is there
            axes.annotate(f"{cells:,.0f}", (x, y), offset, textcoords="offset points", size="x-small")
    label = "bins, with their cells" if len(bins) <= 12 else "bins"
    add_legend(axes, {label: line, "perfect reliability": ideal}, loc="upper left")
    return axes


def _pictures(
    ds: xr.Dataset, ends: Ends, themes: Mapping[int, tuple[str, np.ndarray]], key: Mapping[str, str]
) -> list[Picture]:
    """A map for each scenario's title and flags, which count from 1 through `key`."""
    legend, shades = landscape.legend_of(ds), dict(enumerate(key.values(), 1))
    key = {**key, **backdrop_key(legend, ends.start)}
    return [
        Picture(painted(flags, shades, painted(ends.first[i], backdrop(legend))), ends.grid, title, key)
        for i, (title, flags) in themes.items()
    ]


def _draw_panels(pictures: Sequence[Picture], ax: Any) -> list[Axes]:
    axes = panels(ax, len(pictures), PANEL_INCHES, across=3)
    for own, picture in zip(axes, pictures, strict=True):
        draw_map(own, picture.image, picture.grid, picture.title)
    add_legend(axes[-1], swatches(pictures[-1].key))
    if ax is None:  # the legend gets room of its own, however long the names are
        last: Any = axes[-1]
        inches = last.get_legend().get_window_extent().width / last.figure.dpi
        last.figure.set_figwidth(last.figure.get_figwidth() + inches + 0.5)
        last.figure.set_layout_engine("compressed")  # the usual one misjudges the room beside a map
    return axes
