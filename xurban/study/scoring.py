"""Scoring the maps that any program simulated."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import reduce
from operator import and_

import dask.array as da
import numpy as np
import pandas as pd

from .. import metrics
from ..blocks import Blocks
from ..errors import InputError, listed
from ..io.layers import Frame, distinct
from ..io.sources import open_source

File = str | os.PathLike


def score(
    initial: File,
    observed: File,
    simulated: File | Sequence[File],
    *,
    urban: int | Sequence[int] = (),
    frozen: int | Sequence[int] = (),
    mask: File | None = None,
    changeable: bool = False,
) -> pd.DataFrame:
    """A row of `xurban.metrics.compare` for each simulated map, on the cells that all the maps have.

    `mask` is a study area, as for `open_landscape`. `attrs["observed_cells"]` counts the cells of both real maps.
    """
    first, last, *names = map(str, [initial, observed, *listed(simulated)])
    urban, frozen, grid = listed(urban), listed(frozen), open_source("initial", first).grid
    frame = Frame(grid, Blocks.like(grid))
    layers = [frame.driver([open_source(path, path)], categorical=True)[0] for path in (first, last, *names)]
    valid = [~np.isnan(own) for own in layers]
    inside = reduce(and_, valid + ([] if mask is None else [frame.study_area(mask)]))
    before, after, *others = (set(own.tolist()) for own in distinct([da.where(inside, own, np.nan) for own in layers]))
    for what, codes in [("urban", urban), ("frozen", frozen), *zip(names, others, strict=True)]:
        if strangers := set(codes) - before - after:
            known = ", ".join(f"{code:g}" for code in sorted(before | after)[:30]) or "none"
            raise InputError(
                f"{what} has the code {min(strangers):g}, which the observed maps lack. Theirs are {known}."
            )
    scores = {
        name: metrics.compare(first, last, name, urban=urban or None, frozen=frozen, mask=inside, changeable=changeable)
        for name in names
    }
    table = pd.DataFrame(scores).T.rename_axis("map")
    table.attrs["observed_cells"] = int((valid[0] & valid[1]).sum())
    return table
