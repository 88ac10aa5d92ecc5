"""Scores and pattern metrics against the usual libraries (needs pylandstats).

wuhan     2010-2020, in memory; the results must agree. The loop on the whole map does 20 patches, scaled up.
memory    the same on generated maps of --side cells
small     `evaluate` as a calibration calls it
province  16,384 x 16,384 from Zarr on two workers of 2 GB
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from cluster import FOLDER, FULL_SIDE, stored_province, worker_peak, workers
from generated import CLASSES, OPEN, OUTSIDE, URBAN, WATER, province
from scipy import ndimage
from sklearn.metrics import cohen_kappa_score, confusion_matrix, roc_auc_score
from timing import announce, race, show, timed

import xurban
from xurban import metrics

ROUNDS = 3
EIGHT = np.ones((3, 3), bool)
DILATED_PATCHES = 20
# pylandstats's name for each metric that is compared.
BY_CLASS = {
    "np": "number_of_patches",
    "lpi": "largest_patch_index",
    "ed": "edge_density",
    "lsi": "landscape_shape_index",
    "area_mn": "area_mn",
    "shape_mn": "shape_index_mn",
}
BY_LANDSCAPE = BY_CLASS | {"contag": "contagion", "shdi": "shannon_diversity_index"}


def forecast(ds: xr.Dataset, **options: Any) -> xr.Dataset:
    return ds.urban.simulate(ds.urban.fit("logistic"), start=2010, end=2020, **options)


def scikit_learn(observed: np.ndarray, simulated: np.ndarray) -> float:
    valid = (observed != OUTSIDE) & (simulated != OUTSIDE)
    pair = observed[valid], simulated[valid]
    confusion_matrix(*pair)
    return cohen_kappa_score(*pair)


def scikit_auc(probability: np.ndarray, initial: np.ndarray, observed: np.ndarray) -> float:
    could = initial == OPEN
    return roc_auc_score(observed[could] == URBAN, probability[could])


def pylandstats(landuse: np.ndarray, metres: float) -> np.ndarray:
    import pylandstats as pls

    landscape = pls.Landscape(landuse, res=(metres, metres), nodata=OUTSIDE)
    landscape.compute_class_metrics_df(metrics=list(BY_CLASS.values()))
    return landscape.compute_landscape_metrics_df(metrics=list(BY_LANDSCAPE.values())).to_numpy()[0]


def dilation_loop(before: np.ndarray, after: np.ndarray, boxed: bool, most: int | None = None) -> np.ndarray:
    """The LEI of the first patches, each dilated within its bounding box or on the whole map."""
    labels, _ = ndimage.label((before == OPEN) & (after == URBAN), EIGHT)
    lei = []
    for label, box in enumerate(ndimage.find_objects(labels)[:most], 1):
        window = tuple(slice(max(part.start - 1, 0), part.stop + 1) for part in box) if boxed else ...
        patch = labels[window] == label
        ring = before[window][ndimage.binary_dilation(patch, EIGHT) & ~patch]
        lei.append(100 * np.count_nonzero(ring == URBAN) / max(np.count_nonzero(ring != OUTSIDE), 1))
    return np.array(lei)


def wuhan() -> xr.Dataset:
    """With the codes of the generated province."""
    maps = xurban.tutorial.open_dataset("wuhan").landuse.sel(year=[2010, 2020])
    codes = {0: OPEN, 125: WATER, 250: URBAN}
    return xurban.open_landscape(maps, classes=CLASSES, urban=URBAN, frozen=WATER, nodata=OUTSIDE, reclassify=codes)


def in_memory(ds: xr.Dataset) -> None:
    ds = ds.persist()
    maps = ds.landuse[0].compute(), ds.landuse[1].compute(), forecast(ds).landuse[-1].compute()
    initial, observed, simulated = (layer.to_numpy() for layer in maps)
    ranking = ndimage.gaussian_filter(np.float32(initial == URBAN), 8)
    kappa = partial(scikit_learn, observed, simulated)
    races: dict[str, tuple[Callable, Callable]] = {
        "compare": (lambda: metrics.compare(*maps, urban=URBAN)["kappa"], kappa),
        "compare, all classes": (lambda: metrics.compare(*maps)["kappa"], kappa),
        "compare, no baselines": (lambda: metrics.compare(*maps, baselines=False)["kappa"], kappa),
        "roc": (
            lambda: metrics.roc(ranking, *maps[:2], urban=URBAN).auc,
            partial(scikit_auc, ranking, initial, observed),
        ),
        "landscape_metrics": (
            lambda: metrics.landscape_metrics(maps[1]).loc["landscape", list(BY_LANDSCAPE)],
            partial(pylandstats, observed, ds.rio.resolution()[0]),
        ),
        "expansion, boxes": (
            lambda: metrics.expansion(*maps[:2], urban=URBAN, frozen=WATER)["lei"],
            partial(dilation_loop, initial, observed, True),
        ),
    }
    others = {theirs: name for name, (_, theirs) in races.items()}  # one of them serves several rows
    expected = {theirs: theirs() for theirs in others}
    for name, (ours, theirs) in races.items():
        # pylandstats's contagion and diversity differ from ours in the fourth digit.
        tolerance = 1e-3 if name == "landscape_metrics" else 1e-9
        np.testing.assert_allclose(ours(), expected[theirs], tolerance, err_msg=name)
    rivals = {f"other {name}": theirs for theirs, name in others.items()}
    times = race({name: ours for name, (ours, _) in races.items()} | rivals, ROUNDS)
    seconds = {name: [times[name], times[f"other {others[theirs]}"]] for name, (_, theirs) in races.items()}
    patches = len(races["expansion, boxes"][0]())
    fixed, some = (timed(partial(dilation_loop, initial, observed, False, most))[0] for most in (0, DILATED_PATCHES))
    whole = fixed + (some - fixed) * patches / DILATED_PATCHES
    seconds["expansion, whole map"] = [times["expansion, boxes"], whole]
    print(f"{initial.shape} cells, {patches:,} new patches; seconds")
    show(pd.DataFrame(seconds, ["xurban", "other"]).T.eval("ratio = other / xurban"))


def small() -> None:
    seconds = {}
    for side in (128, 400, 1600):
        ds = xurban.tutorial.open_dataset("synthetic", size=side).persist()
        sim = forecast(ds).persist()
        calls = {
            "evaluate": partial(ds.urban.evaluate, sim),
            "no baselines": partial(ds.urban.evaluate, sim, baselines=False),
            "assess": partial(ds.urban.assess, sim),
        }
        race(calls, 1)
        seconds[side] = 1000 * race(calls, 15)
    print("Milliseconds by the side of the map")
    show(pd.DataFrame(seconds), 1)


def at_scale(side: int) -> None:
    ds = stored_province(side)
    with workers():
        sim = forecast(ds, store=FOLDER / f"scored-{side}.zarr", overwrite=True, progress=False)

    def jobs(ds: xr.Dataset, sim: xr.Dataset) -> dict[str, Callable]:
        maps, zones = (ds.landuse[0], ds.landuse[1], sim.landuse[-1]), ds.to_centre // 2000
        return {
            "compare": lambda: metrics.compare(*maps, urban=URBAN),
            "landscape_metrics": lambda: metrics.landscape_metrics(maps[1]),
            "expansion": lambda: metrics.expansion(*maps[:2], urban=URBAN),
            "roc": lambda: metrics.roc(-ds.to_roads.astype(np.float32), *maps[:2], urban=URBAN),
            "evaluate": lambda: ds.urban.evaluate(sim),
            "evaluate, 30 zones": lambda: ds.urban.evaluate(sim, zones=zones),
            "assess": lambda: ds.urban.assess(sim),
            "ds.urban.compare, two runs": lambda: ds.urban.compare(
                {"run": sim, "no change": ds.landuse[0].drop_vars("year")}
            ),
        }

    corner, figures = {"y": slice(side // 2, side // 2 + 256), "x": slice(side // 2, side // 2 + 256)}, {}
    for name, job in jobs(ds, sim).items():
        with workers() as client:
            for _ in range(4):  # so that both workers have loaded the kernels
                jobs(ds.isel(corner), sim.isel(corner))[name]()
            figures[name] = {"seconds": timed(job)[0], "worker GB": worker_peak(client)}
    print(f"{side:,} x {side:,} cells")
    show(pd.DataFrame(figures).T, 2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["wuhan", "memory", "small", "province"])
    parser.add_argument("--side", type=int, help="by default 4,096 in memory and 16,384 for the province")
    arguments = parser.parse_args()
    announce(__doc__)
    parts = {
        "wuhan": lambda: in_memory(wuhan()),
        "memory": lambda: in_memory(province(arguments.side or 4096)),
        "small": small,
        "province": partial(at_scale, arguments.side or FULL_SIDE),
    }
    for part in arguments.parts:
        parts[part]()
