"""Landscape metrics as FRAGSTATS 4 defines them, with eight neighbours and no border around the map."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr

from ..blocks import compute
from .grouping import ratio
from .maps import Maps
from .mosaic import HECTARE, CellSize, Mosaic, find_mosaic, measure, metres_of, shortest_outline

LANDSCAPE = "landscape"
FEWEST_FOR_REGRESSION = 10


def landscape_metrics(landuse: Any, *, mask: Any = None, cell_size: CellSize = None) -> pd.DataFrame:
    """A row for each class, and a last one, "landscape", for the whole map.

    Parameters
    ----------
    landuse
        An array, a DataArray or a path.
    mask
        True on the cells to measure, or polygons. The others are background, as nodata is.
    cell_size
        In metres, one number or (x, y). By default that of the map's grid, which then needs a projected CRS.

    Returns
    -------
    Columns with FRAGSTATS's names in lower case, and its units: hectares, metres and percent. A metric is NaN
    at a level that it does not have, and where it is undefined.

    Examples
    --------
    >>> landscape_metrics(np.array([[1, 1, 2, 1]]), cell_size=100)["np"].to_dict()
    {1: 2.0, 2: 1.0, 'landscape': 3.0}
    """
    maps = Maps.open({"landuse": landuse}, None, None, mask)
    metres = metres_of(maps, cell_size)
    return metrics_of(compute(maps.graph, [find_mosaic(maps, "landuse")])[0], metres, maps.names)


def metrics_of(mosaic: Mosaic, metres: tuple[float, float], names: dict[int, str]) -> pd.DataFrame:
    codes, kinds = np.unique(mosaic.forms[0], return_inverse=True)
    _, cells, row_runs, column_runs, count = mosaic.forms
    sizes, outlines = (np.bincount(kinds, count * each, codes.size) for each in (cells, 2 * (row_runs + column_runs)))
    sides = np.zeros((2, codes.size, codes.size))
    sides[mosaic.borders[0], *np.searchsorted(codes, mosaic.borders[1:3])] = mosaic.borders[3]
    sides = sides + sides.transpose(0, 2, 1)
    total, lengths = sizes.sum(), np.tensordot(metres, sides, 1)
    hectares = total * metres[0] * metres[1] / HECTARE
    selections = [*(kinds == kind for kind in range(codes.size)), slice(None)]
    # Undefined ratios are common here, such as those of a single class or a single cell.
    with np.errstate(divide="ignore", invalid="ignore"):
        rows = [_of_patches(mosaic.forms[1:, chosen], metres, total, hectares) for chosen in selections]
        columns = {key: np.array([row.get(key, np.nan) for row in rows]) for key in max(rows, key=len)}
        edges = np.append(lengths.sum(1), lengths.sum() / 2)
        columns |= {"te": edges, "ed": ratio(edges, hectares)}
        columns |= _of_adjacency(sizes, outlines, sides.sum(0), lengths)
        whole = _of_landscape(sizes, outlines, sides.sum(0), hectares)
    columns |= {key: np.append(np.full(codes.size, np.nan), value) for key, value in whole.items()}
    index = pd.Index([*(names.get(code, code) for code in codes.tolist()), LANDSCAPE], name="class")
    return pd.DataFrame(columns, index, dtype=float)


def _of_patches(forms: np.ndarray, metres: tuple[float, float], total: float, hectares: float) -> dict[str, Any]:
    cells, row_runs, column_runs, count = forms
    measured, number = measure(cells, row_runs, column_runs, metres), count.sum()
    area, outline = measured["area"], 2 * (row_runs + column_runs)
    meeting = ratio((count * area**2).sum(), hectares**2)  # the chance that two cells lie in one patch
    row = {
        "ca": (count * area).sum(),
        "pland": 100 * ratio((count * cells).sum(), total),
        "np": number,
        "pd": 100 * ratio(number, hectares),
        "lpi": 100 * ratio(cells.max(initial=0), total),
    }
    for name in ("area", "shape", "frac", "para"):
        row |= {f"{name}_{key}": value for key, value in _distribution(measured[name], count, cells).items()}
    connected = 1 - ratio((count * outline).sum(), (count * outline * np.sqrt(cells)).sum())
    return row | {
        "pafrac": _fractal_dimension(np.log(measured["perim"]), np.log(area), count),
        "cohesion": 100 * ratio(connected, 1 - 1 / np.sqrt(total)),
        "division": 1 - meeting,
        "mesh": meeting * hectares,
        "split": 1 / meeting,
    }


def _distribution(values: np.ndarray, count: np.ndarray, cells: np.ndarray) -> dict[str, Any]:
    number, order = count.sum(), np.argsort(values)
    mean = ratio((values * count).sum(), number)
    deviation = np.sqrt(ratio(((values - mean) ** 2 * count).sum(), number))
    middle = np.searchsorted(np.cumsum(count[order]), [(number - 1) // 2, number // 2], "right")
    return {
        "mn": mean,
        "am": ratio((values * count * cells).sum(), (count * cells).sum()),
        "md": values[order[middle]].mean() if number else np.nan,
        "ra": np.ptp(values) if number else np.nan,
        "sd": deviation,
        "cv": 100 * ratio(deviation, mean),
    }


def _fractal_dimension(perimeter: np.ndarray, area: np.ndarray, count: np.ndarray) -> Any:
    """Two over the slope of log area on log perimeter."""
    if count.sum() < FEWEST_FOR_REGRESSION or np.ptp(perimeter) == 0:
        return np.nan
    x, y = (values - np.average(values, weights=count) for values in (perimeter, area))
    return 2 * ratio((count * x * x).sum(), (count * x * y).sum())


def _of_adjacency(
    sizes: np.ndarray, outlines: np.ndarray, sides: np.ndarray, lengths: np.ndarray
) -> dict[str, np.ndarray]:
    """By class and then for the landscape. `outlines` count the sides that face background too, and `sides` do not."""
    total, classes = sizes.sum(), sizes.size
    shares, alike, shortest = sizes / total, 4 * sizes - outlines, shortest_outline(sizes)
    aggregation = ratio(alike, 4 * sizes - shortest)
    boundary = outlines.sum() - sides.sum()
    beyond_chance = aggregation - shares
    clumpy = ratio(beyond_chance, np.where((beyond_chance < 0) & (shares < 0.5), shares, 1 - shares))
    mixing = np.append(
        entr(ratio(lengths, lengths.sum(1, keepdims=True))).sum(1) / np.log(classes - 1.0),
        entr(ratio(np.triu(lengths), lengths.sum() / 2)).sum() / np.log(classes * (classes - 1) / 2),
    )
    return {
        "lsi": np.append(outlines / shortest, ratio(boundary + sides.sum() / 2, shortest_outline(total))),
        "ai": 100
        * np.append(aggregation, np.nansum(aggregation * shares) if np.isfinite(aggregation).any() else np.nan),
        "clumpy": np.append(clumpy, np.nan),
        "pladj": 100 * np.append(alike / (4 * sizes), ratio(alike.sum(), 4 * total)),
        "iji": 100 * mixing if classes > 2 else np.full(classes + 1, np.nan),
    }


def _of_landscape(sizes: np.ndarray, outlines: np.ndarray, sides: np.ndarray, hectares: float) -> dict[str, Any]:
    shares, classes = sizes / sizes.sum(), np.float64(sizes.size or np.nan)
    adjacent = sides + np.diag(4 * sizes - outlines)
    pairs = shares[:, np.newaxis] * adjacent / np.maximum(adjacent.sum(1, keepdims=True), 1)
    shannon, sameness = (entr(shares).sum(), (shares**2).sum()) if sizes.size else (np.nan, np.nan)
    return {
        "contag": 100 * (1 - ratio(entr(pairs).sum(), 2 * np.log(classes))),
        "ta": hectares,
        "pr": sizes.size,
        "prd": 100 * ratio(sizes.size, hectares),
        "shdi": shannon,
        "sidi": 1 - sameness,
        "msidi": -np.log(sameness),
        "shei": ratio(shannon, np.log(classes)),
        "siei": ratio(1 - sameness, 1 - 1 / classes),
        "msiei": ratio(-np.log(sameness), np.log(classes)),
    }
