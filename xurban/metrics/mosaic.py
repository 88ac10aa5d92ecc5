"""The patches of every class in a map, and the borders between classes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..blocks import Block, Blocks, Node, compute
from ..blocks.patches import Pieces, join, labelled, seams
from ..errors import InputError, number
from ..io.legend import require_classes
from ..kernels.patches import CELLS, COLUMN_RUNS, FIRST, KIND, ROW_RUNS
from .grouping import merged, ratio, summed
from .maps import Coded, Maps

HECTARE = 10_000
FORM = [KIND, CELLS, ROW_RUNS, COLUMN_RUNS]
CellSize = float | tuple[float, float] | None


class Mosaic(NamedTuple):
    """Patches of one form are counted together, so this stays small however many there are."""

    forms: np.ndarray  # lines of FORM, and of patches
    borders: np.ndarray  # lines of axis (0 side by side, 1 above each other), class, other class, and cell sides


class _Part(NamedTuple):
    whole: np.ndarray
    cut: Pieces
    borders: np.ndarray


def patches(landuse: Any, *, mask: Any = None, cell_size: CellSize = None) -> pd.DataFrame:
    """A row for each eight-connected patch of any class, in reading order.

    The arguments are those of `landscape_metrics`.

    Returns
    -------
    `class`; `cells`; FRAGSTATS's `area` (hectares), `perim` (metres), `para`, `shape` and `frac`; and
    the `row` and `column` of the patch's first cell.

    Examples
    --------
    >>> patches(np.array([[1, 1, 2, 1]]), cell_size=100)["perim"].tolist()
    [600.0, 400.0, 400.0]
    """
    maps = Maps.open({"landuse": landuse}, None, None, mask)
    metres = metres_of(maps, cell_size)
    parts = compute(maps.graph, _parts(maps, "landuse", False))
    found = np.concatenate([*(part.whole for part in parts), _across_seams(maps.graph.blocks, parts)[0]])
    found = found.take(np.argsort(found[:, FIRST]), 0).T
    rows, columns = np.divmod(found[FIRST], maps.grid.shape[1])
    positions, codes = pd.factorize(found[KIND], sort=True)
    classes = pd.Categorical.from_codes(positions, pd.Index([maps.names.get(code, code) for code in codes.tolist()]))
    measured = measure(found[CELLS], found[ROW_RUNS], found[COLUMN_RUNS], metres)
    return pd.DataFrame({"class": classes, "cells": found[CELLS], **measured, "row": rows, "column": columns})


def find_mosaic(maps: Maps, name: str) -> Node:
    """A task that gives a map's `Mosaic`."""
    return maps.graph.add(f"mosaic-{name}", (), _mosaic, name, maps.graph.blocks, _parts(maps, name, True))


def metres_of(maps: Maps, cell_size: CellSize) -> tuple[float, float]:
    """A cell's height and width."""
    if cell_size is None:
        try:
            return maps.grid.cell_metres()
        except InputError as error:
            raise InputError(f"{error} Or give cell_size= in metres.") from None
    sides = tuple(cell_size) if isinstance(cell_size, tuple | list) else (cell_size, cell_size)
    if len(sides) != 2 or not all(number("cell_size", side) > 0 for side in sides):
        raise InputError(f"cell_size must be a positive number of metres, or (x, y), not {cell_size!r}.")
    return float(sides[1]), float(sides[0])


def measure(
    cells: np.ndarray, row_runs: np.ndarray, column_runs: np.ndarray, metres: tuple[float, float]
) -> dict[str, np.ndarray]:
    """FRAGSTATS's metrics of each patch."""
    height, width = metres
    area, perimeter = cells * (height * width), 2 * (row_runs * height + column_runs * width)
    return {
        "area": area / HECTARE,
        "perim": perimeter,
        "para": perimeter / area * HECTARE,
        "shape": 2 * (row_runs + column_runs) / shortest_outline(cells),
        "frac": np.where(cells == 1, 1, ratio(2 * np.log(perimeter / 4), np.log(area))),
    }


def shortest_outline(cells: Any) -> np.ndarray:
    """The cell sides around so many cells, when they lie as near a square as they can."""
    return 2 * np.ceil(2 * np.sqrt(cells))


def _parts(maps: Maps, name: str, by_form: bool) -> list[Node]:
    parts = maps.graph.map(
        f"patches-{name}", _part, maps.coded(name), maps.mask, maps.graph.each, maps.grid.shape[1], by_form
    )
    return list(parts.values())


def _part(coded: Coded, mask: np.ndarray | None, block: Block, grid_width: int, by_form: bool) -> _Part:
    state = coded.state if mask is None else np.where(mask, coded.state, np.uint8(coded.empty))
    runs, measures, borders = labelled(state, coded.empty)
    measures[:, KIND] = coded.codes[measures[:, KIND]]
    whole, cut = Pieces.of(runs, measures, block, grid_width).split()
    borders[:, coded.empty] = borders[:, :, coded.empty] = 0
    axis, one, other = where = np.unravel_index(np.flatnonzero(borders > 0), borders.shape)
    lines = np.array([axis, coded.codes[one], coded.codes[other], borders[where]])
    return _Part(summed(whole.T[FORM]) if by_form else whole, cut, lines)


def _across_seams(blocks: Blocks, parts: list[_Part]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The measures of the patches that reach the rim of a block, and the borders along the seams."""
    pieces = [part.cut for part in parts]
    joined = join(blocks, pieces)
    numbers = np.concatenate([own[1:] for own in joined.numbers.values()])
    measures = np.concatenate([piece.measures for piece in pieces])
    kinds, borders = measures[:, KIND], []
    for axis, *facing in seams(blocks, pieces):
        near, far = np.compress(np.minimum(*facing) >= 0, facing, 1)
        alike = kinds[near] == kinds[far]
        np.subtract.at(measures[:, (ROW_RUNS, COLUMN_RUNS)[axis]], near[alike], 1)  # a run that goes on
        borders.append(summed([np.full(near.size, axis)[~alike], kinds[near[~alike]], kinds[far[~alike]]]))
    united = np.zeros((joined.sizes.size, measures.shape[1]), np.int64)
    np.add.at(united, numbers, measures)
    united[numbers, KIND], united[:, FIRST] = kinds, joined.firsts
    return united[1:], borders


def _mosaic(name: str, blocks: Blocks, parts: list[_Part]) -> Mosaic:
    united, borders = _across_seams(blocks, parts)
    forms = merged([summed(united.T[FORM]), *(part.whole for part in parts)])
    require_classes(name, np.unique(forms[0]))
    return Mosaic(forms, merged([*borders, *(part.borders for part in parts)]))
