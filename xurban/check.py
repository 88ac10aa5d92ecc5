"""A look at every layer before modelling."""

from __future__ import annotations

import json
import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .blocks import Block, Blocks, Graph, Node, compute
from .drivers.adding import among
from .flicker import flickers
from .io import dates, landscape
from .io.legend import Legend
from .metrics.assessment import NOTABLE
from .models.scaling import MOST_CATEGORIES
from .parcels.open import FOUND

SAMPLE_CELLS = 100_000
COLLINEAR = 0.9  # the absolute correlation from which two drivers say much the same
INFLATED = 10  # the variance inflation factor from which the others explain a driver


def check(ds: xr.Dataset, *, start: int | None = None) -> pd.DataFrame:
    """Read every layer once, and list what a modeller should know of it.

    Parameters
    ----------
    start
        The first year that the drivers will be used for; by default that of the first map.

    Returns
    -------
    A row for each layer, and for each year of a dated one. Land is where any map has a class.
    `coverage` is the share of it with a value, and `missing` the cells without. `min` and `max`
    are on land. `flicker` counts cells whose class differs from that of the maps before and after,
    which agree. `collinear` lists drivers correlated by 0.9 or more. `notes` says what to look at.

    Examples
    --------
    >>> table = xurban.tutorial.open_dataset("synthetic").urban.check()
    >>> float(table.loc["slope", "coverage"])
    1.0
    """
    legend, years = landscape.legend_of(ds), landscape.years_of(ds)
    start = landscape.map_year(ds, "start", start, 0)
    # Parcels are checked as one row of cells.
    things, first = "parcels" if landscape.has_parcels(ds) else "land cells", landscape.map_of(ds, years[0])
    graph = Graph(Blocks.like(first[np.newaxis] if first.ndim == 1 else first))
    stride = math.ceil((first.size / SAMPLE_CELLS) ** (1 / first.ndim))

    def read(name: str, layer: Any) -> dict[Block, Node]:
        return graph.read(name, layer[np.newaxis] if layer.ndim == 1 else layer)

    maps = [read(f"landuse{year}", landscape.map_of(ds, year)) for year in years]
    land = graph.map("land", _land, graph.each, legend.nodata, *maps)

    tasks: dict[tuple[str, int | None], dict[Block, Node]] = {}
    for i, year in enumerate(years):
        around = maps[i - 1 : i + 2 : 2] if i else []
        tasks["landuse", year] = graph.map(f"map{i}", _of_map, maps[i], land, legend, *around)
    in_use = {}
    for name in landscape.driver_names(ds):
        layer_years: list[Any] = landscape.driver_years(ds, name) or [None]
        in_use[name] = max((date for date in layer_years if date and date <= start), default=layer_years[0])
        for date in layer_years:
            layer = read(f"layer{len(tasks)}", landscape.driver_layer(ds, name, date))
            tasks[name, date] = graph.map(
                f"driver{len(tasks)}", _of_driver, layer, land, graph.each, stride * (date == in_use[name])
            )
    totals = [graph.add("total", (i,), _total, list(parts.values())) for i, parts in enumerate(tasks.values())]
    found = dict(zip(tasks, compute(graph, totals), strict=True))

    magnitudes = {
        name: found[name, date]["sample"] for name, date in in_use.items() if not ds[name].attrs.get(dates.CATEGORICAL)
    }
    partners, inflated = _collinearity(pd.DataFrame(magnitudes, dtype=float))
    rows = {}
    for (name, date), stats in found.items():
        attrs = ds[name].attrs
        dated = date or attrs.get(dates.AS_OF)
        used = name in in_use and date == in_use[name]
        rows[name if date is None else f"{name} {date}"] = row = {
            "coverage": stats["known"] / stats["land"] if stats["land"] else np.nan,
            "missing": stats["land"] - stats["known"],
            "min": stats["min"],
            "max": stats["max"],
            "resampling": attrs.get(landscape.RESAMPLING, "none"),
            "flicker": stats["flicker"],
            "collinear": ", ".join(partners.get(name, ())) if used else "",
        }
        frozen = stats["on frozen"] / max(stats["growth"], 1)
        codes = stats["sample"] if attrs.get(dates.CATEGORICAL) else []
        notes = {
            f"{row['missing']:,} {things} have no value": row["missing"] > 0,
            "constant": row["min"] == row["max"],
            f"dated {dated}, after {start}: it may give the future away": used and dated is not None and dated > start,
            f"{row['flicker']:,} {things} flicker: they change class and change back": row["flicker"] > 0,
            f"{frozen:.0%} of the urban growth was on frozen classes, which runs leave out": frozen >= NOTABLE,
            f"over {MOST_CATEGORIES} categories, too many for a model": np.unique(codes).size > MOST_CATEGORIES,
            f"collinear with {row['collinear']}": bool(row["collinear"]),
            "collinear with a combination of other drivers": used and name in inflated and not row["collinear"],
        }
        row["notes"] = "; ".join(note for note, applies in notes.items() if applies)
    if FOUND in ds["landuse"].attrs and first.ndim == 1:
        found_in_source = json.loads(ds["landuse"].attrs[FOUND]).items()
        notes_on_source = "; ".join(f"{what}: {count}" for what, count in found_in_source if count)
        blank = int((ds["area"] == 0).sum())
        rows["geometry (m2)"] = rows[f"landuse {start}"] | {
            "coverage": 1 - blank / first.size,
            "missing": blank,
            "min": float(ds["area"].min()),
            "max": float(ds["area"].max()),
            "flicker": 0,
            "notes": notes_on_source,
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("layer")


def _land(_: Block, nodata: int, *maps: np.ndarray) -> np.ndarray:
    """Packed, as it waits for every driver."""
    return np.packbits(np.logical_or.reduce([values != nodata for values in maps]), axis=1)


def _of_map(values: np.ndarray, land: np.ndarray, legend: Legend, *around: np.ndarray) -> dict[str, Any]:
    """`around` has the map before, if there is one, and then any after."""
    summary = _summary(values[values != legend.nodata], land)
    if around and legend.frozen and legend.convertible:
        built = around[0][among(values, legend.urban)]
        summary["on frozen"] = np.count_nonzero(among(built, legend.frozen))
        summary["growth"] = np.count_nonzero(among(built, legend.frozen + legend.convertible))
    if around[1:]:
        summary["flicker"] = np.count_nonzero(flickers(around[0], values, around[1], legend.nodata))
    return summary


def _of_driver(values: np.ndarray, land: np.ndarray, block: Block, stride: int) -> dict[str, Any]:
    on_land = np.unpackbits(land, axis=1, count=block.width).view(bool)
    summary = _summary(values[on_land & np.isfinite(values)], land)
    if stride:  # a lattice anchored to the grid
        lattice = (slice(-block.top % stride, None, stride), slice(-block.left % stride, None, stride))
        summary["sample"] = values[lattice][on_land[lattice]]
    return summary


def _summary(known: np.ndarray, land: np.ndarray) -> dict[str, Any]:
    low, high = (float(known.min()), float(known.max())) if known.size else (np.nan, np.nan)
    return {
        "land": int(np.bitwise_count(land).sum()),
        "known": known.size,
        "min": low,
        "max": high,
        **dict.fromkeys(["flicker", "growth", "on frozen"], 0),
        "sample": np.empty(0),
    }


def _total(parts: list[dict[str, Any]]) -> dict[str, Any]:
    combine: dict[str, Any] = {"min": np.fmin.reduce, "max": np.fmax.reduce, "sample": np.concatenate}
    return {key: combine.get(key, sum)([part[key] for part in parts]) for key in parts[0]}


def _collinearity(sample: pd.DataFrame) -> tuple[dict[str, list[str]], set[str]]:
    """Each driver's strongly correlated partners, and the drivers that the others explain."""
    finite = sample.where(np.isfinite(sample))
    correlation = finite.loc[:, finite.std() > 0].corr().fillna(0)
    partners = {
        str(name): [f"{other} ({r:.2f})" for other, r in row.items() if other != name and abs(r) >= COLLINEAR]
        for name, row in correlation.iterrows()
    }
    inflation = np.diag(np.linalg.pinv(correlation + 1e-6 * np.eye(len(correlation))))
    return partners, set(correlation.index[np.abs(inflation) > INFLATED])
