"""`logistic` beside a NumPy loop and beside Dask's map_overlap + topk.

A synthetic province with six drivers in memory; ten steps with noise and Markov demand; seed 0.
Each contestant starts from the drivers and fitted coefficients, and ends with all eleven maps in
memory. Medians of five rounds (one for map_overlap), after a first call that is timed apart.
"""

from __future__ import annotations

import argparse

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from generated import OPEN, URBAN, province
from timing import announce, race, show, timed

from xurban.models import FittedModel

STEPS = 10


def suitability(ds: xr.Dataset, model: FittedModel) -> np.ndarray | da.Array:
    logit = model.arrays["intercept"][0]
    for scale, coefficient in zip(model.scales, model.arrays["coefficients"], strict=True):
        weight = np.float32(coefficient / (scale.high - scale.low))
        term = ds[scale.driver].data * weight
        term += logit
        logit = term
    logit -= sum(c * s.low / (s.high - s.low) for s, c in zip(model.scales, model.arrays["coefficients"], strict=True))
    return 1 / (1 + np.exp(-logit))


def urban_neighbours(state: np.ndarray) -> np.ndarray:
    urban = np.pad(state == URBAN, 1).view(np.uint8)
    rows = urban[:-2] + urban[1:-1] + urban[2:]
    return rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]


def numpy_loop(ds: xr.Dataset, model: FittedModel, quotas: np.ndarray) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    suitable = suitability(ds, model).ravel()
    maps = [ds.landuse.data[-1]]
    for quota in quotas:
        state = maps[-1].copy()
        neighbours = urban_neighbours(state)
        cells = np.flatnonzero((neighbours > 0) & (state == OPEN))
        factor = 1 + rng.standard_exponential(cells.size, np.float32) ** np.float32(model.model.alpha)
        scores = suitable[cells] * neighbours.ravel()[cells] * factor
        state.ravel()[cells[np.argpartition(scores, -quota)[-quota:]]] = URBAN
        maps.append(state)
    return maps


def overlap_and_topk(ds: xr.Dataset, model: FittedModel, quotas: np.ndarray) -> list[da.Array]:
    rng = da.random.default_rng(0)
    suitable = suitability(ds, model).persist()
    maps = [ds.landuse.data[-1]]
    for quota in quotas:
        state = maps[-1]
        neighbours = state.map_overlap(urban_neighbours, depth=1, boundary=OPEN, dtype=np.uint8)
        draws = rng.standard_exponential(state.shape, chunks=state.chunks, dtype=np.float32)
        scores = (suitable * (neighbours * (state == OPEN)) * (1 + draws ** np.float32(model.model.alpha))).persist()
        flat = da.concatenate([block.ravel() for block in scores.blocks.ravel()])
        maps.append(da.where(scores >= flat.topk(quota)[-1], np.uint8(URBAN), state).persist())
    return maps


def compare(size: int) -> pd.Series:
    chunked = province(size).persist()
    loaded = chunked.compute()
    model = chunked.urban.fit("logistic")
    first, sim = timed(lambda: chunked.urban.simulate(model, end=2020 + STEPS).persist())
    quotas = np.diff((sim.landuse == URBAN).sum(["y", "x"]))
    print(f"{size} x {size}: {quotas.sum():,} cells convert; first call, with any compiling, {first:.2f} s")
    seconds = race(
        {
            "simulate().persist()": lambda: chunked.urban.simulate(model, end=2020 + STEPS).persist(),
            "simulate().compute()": lambda: chunked.urban.simulate(model, end=2020 + STEPS).compute(),
            "the same from NumPy arrays": lambda: loaded.urban.simulate(model, end=2020 + STEPS).compute(),
            "NumPy loop": lambda: numpy_loop(loaded, model, quotas),
        },
        rounds=5,
    )
    seconds["map_overlap + topk"] = timed(lambda: overlap_and_topk(chunked, model, quotas))[0]
    ours, theirs = (maps[-1] > maps[0] for maps in (sim.landuse.to_numpy(), numpy_loop(loaded, model, quotas)))
    print(f"the NumPy loop, with draws of its own, converts {(ours & theirs).sum() / ours.sum():.0%} of the same cells")
    return seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[4096, 1500, 7000])
    sizes = parser.parse_args().sizes
    announce(__doc__)
    for size in sizes:
        seconds = compare(size)
        ratios = {f"x {name}": seconds[name] / seconds for name in ("NumPy loop", "map_overlap + topk")}
        show(pd.DataFrame({"seconds": seconds, "M cell-steps/s": size**2 * STEPS / seconds / 1e6, **ratios}))
