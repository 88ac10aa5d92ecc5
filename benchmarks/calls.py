"""Every public call, from Python and from the command line, computed to its end. Seconds; synthetic data of seed 7.

small: 300 x 300 cells and 2,500 parcels. large: 2,500 x 2,500 cells and 160,000 parcels. Both are read from files.
`first` is a process that must compile its kernels, `cold` a new one that finds them compiled, and `warm` its second
round. Calls run in the order shown, so a kernel's cost falls to the first that needs it. Runs have yearly steps.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from timing import announce, show, timed

SIZES = {"small": (300, 2500), "large": (2500, 160_000)}
SEED = 7
SET_UP = """
import dask, geopandas as gpd, matplotlib, numpy as np, xarray as xr
matplotlib.use("agg")
from matplotlib import pyplot
from xurban import Scenario, metrics
CLASSES = {1: "farmland", 2: "water", 3: "forest", 7: "urban"}
"""
# Each is a statement. Those that begin with an underscore only prepare the next.
CALLS = """
ds = xurban.open_landscape({y: f"maps/lu{y}.tif" for y in (2000, 2010, 2020)}, {"dem": "maps/dem.tif"}, classes=CLASSES, urban="urban", frozen="water").persist()
ds.urban.configure(classes=CLASSES, urban="urban")
ds = ds.urban.add_slope("dem").persist()
ds.urban.add_aspect("dem").compute()
ds = ds.urban.add_distance("roads", "roads.gpkg").persist()
ds.urban.add_distance("towns", "urban").compute()
ds.urban.add_density("dense", "roads.gpkg").compute()
ds.urban.add_focal("near", "urban").compute()
ds.urban.add_rasterized("zone", "zones.gpkg", column="zone").compute()
ds.urban.add_travel_time("minutes", "centre.gpkg", "roads.gpkg").compute()
ds.urban.add_planned("roads", {2025: "centre.gpkg"}).compute()
times = xurban.travel_times("zones.gpkg", roads="roads.gpkg")
ds.urban.add_accessibility("reach", times, to="urban").compute()
ds.urban.check()
ds.urban.smooth().compute()
ds.urban.transitions()
ds.urban.demand(end=2030)
ds.urban.capacity()
auto = ds.urban.fit(end=2010)
sim = ds.urban.simulate(auto, start=2010, end=2020).persist()
auto.save("auto.safetensors", overwrite=True)
xurban.load_model("auto.safetensors")
quick = ds.urban.fit("logistic", end=2010)
other = ds.urban.simulate(quick, start=2010, end=2020).persist()
ds.urban.simulate(quick, end=2030, store="run.zarr", overwrite=True, progress=False)
flus = ds.urban.fit("flus", end=2010)
ds.urban.simulate(flus, start=2010, end=2020).persist()
seaf = ds.urban.fit("seaf", end=2010, epochs=1)
ds.urban.simulate(seaf, start=2010, end=2020).persist()
runs = ds.urban.simulate(quick, start=2010, end=2020, runs=5).persist()
plans = ds.urban.simulate(quick, end=2030, scenarios={"a": Scenario(), "b": Scenario(demand="linear")}).persist()
plans.urban.shortfalls()
runs.urban.probability().compute()
runs.urban.conversion_year().compute()
reliable = ds.urban.reliability(runs)
ds.urban.evaluate(sim)
ds.urban.assess(sim)
ds.urban.compare({"auto": sim, "logistic": other})
ds.urban.calibrate("logistic", {"window": [3, 5, 7]})
ds.urban.backtest("logistic")
ds.urban.cross_validate("logistic")
chances = ds.urban.potential(auto, 2010).persist()
why = ds.urban.explain(auto)
importance = why.importance()
response = why.response()
shap = why.shap()
network = ds.urban.explain(seaf)
attention = network.attention(ds.sizes["y"] // 2, ds.sizes["x"] // 2)
network.fusion_weights().compute()
plans.urban.summary(by="zones.gpkg")
plans.isel(scenario=0).urban.boundaries()
_ = before, after, said = *ds["landuse"][1:], sim["landuse"][-1]
metrics.compare(before, after, said, urban=7)
metrics.confusion(after, said)
metrics.by_resolution(before, after, said, urban=7)
metrics.error_map(before, after, said, urban=7).compute()
metrics.expansion(before, after, urban=7)
metrics.expansion_map(before, after, urban=7).compute()
metrics.growth_pattern(before, after, urban=7)
metrics.landscape_metrics(after)
metrics.patches(after)
ranking = metrics.roc(chances, before, after, urban=7)
ds.urban.plot.landuse()
ds.urban.plot.growth()
ds.urban.plot.layer("dem")
ds.urban.plot.potential(chances)
ds.urban.plot.errors(sim)
ds.urban.plot.expansion()
ds.urban.plot.lei(sim)
ds.urban.plot.pattern(rings=[5000, 10_000], centre=(495_000, 3_385_000))
ds.urban.plot.areas(sim)
ds.urban.plot.roc(ranking)
ds.urban.plot.toc(ranking)
ds.urban.plot.reliability(reliable)
plans.urban.plot.scenarios()
plans.urban.plot.differences()
ds.urban.plot.importance(importance)
ds.urban.plot.response(response)
ds.urban.plot.shap(shap)
ds.urban.plot.attention(attention)
ds.urban.plot.fusion_weights(network)
sim.urban.plot.animate("run.gif", overwrite=True)
sim.urban.plot.interactive().get_root().render()
ds.urban.report("report.html", model=auto, validation=sim, scenarios=plans, overwrite=True)
sim.urban.to_geotiff("run.tif", overwrite=True)
ds.urban.to_zarr("ds.zarr", overwrite=True)
xurban.open_zarr("ds.zarr").compute()
lots = xurban.open_parcels("lots.gpkg", landuse={y: f"landuse_{y}" for y in (2010, 2015, 2020)}, drivers="rent", frozen="park")
trips = xurban.travel_times("lot_zones.gpkg", "od.csv")
lots = lots.urban.add_transport(trips, roads="lot_roads.gpkg")
lots.urban.add_distance("shops", "shops")
lots.urban.add_density("dense", "lot_roads.gpkg", bandwidth=300)
lots.urban.subdivide(parts=2)
cells = lots.urban.to_raster(20).persist()
lots.urban.add_zonal("mean", cells["rent"])
lots.urban.from_raster(cells[["landuse"]])
lots.urban.check()
avca = lots.urban.fit(end=2015)
run = lots.urban.simulate(avca, start=2015, end=2020).persist()
lots.urban.evaluate(run)
lots.urban.shares(run)
lots.urban.factors(avca).compute()
lots.urban.plot.landuse()
lots.urban.plot.errors(run)
lots.urban.plot.suitability(avca, to="shops")
lots.urban.plot.accessibility(avca, to="shops")
run.urban.to_geodataframe()
run.urban.to_geopackage("run.gpkg", overwrite=True)
run.urban.to_geoparquet("run.parquet", overwrite=True)
lots.urban.to_zarr("lots.zarr", overwrite=True)
xurban.open_zarr("lots.zarr").compute()
""".strip().splitlines()  # noqa: E501
COMMANDS = [
    "--help",
    "init maps --urban 7 --frozen 2 -o cli/study.toml",
    "check cli/study.toml",
    "run cli/study.toml -q",
    "run cli/study.toml --quiet",  # nothing is left to do
    "report cli/study.toml -o cli/again.html",
    "score maps/lu2000.tif maps/lu2020.tif maps/lu2010.tif --urban 7",
    "demo cli/demo",
]


def write_inputs(folder: Path, side: int, count: int) -> None:
    import geopandas as gpd
    import numpy as np
    import shapely

    import xurban

    def transport(prefix: str, bounds: Any, crs: Any) -> None:
        x, y = np.linspace(bounds[0], bounds[2], 11), np.linspace(bounds[1], bounds[3], 11)
        zones = shapely.box(x[:-1], y[:-1, np.newaxis], x[1:], y[1:, np.newaxis]).ravel()
        gpd.GeoDataFrame({"zone": range(100)}, geometry=zones, crs=crs).to_file(folder / f"{prefix}zones.gpkg")
        ends = np.random.default_rng(SEED).uniform(bounds[:2], bounds[2:], (60, 2, 2))
        roads = gpd.GeoSeries(shapely.segmentize(shapely.linestrings(ends), (x[1] - x[0]) / 10), crs=crs)
        roads.to_file(folder / f"{prefix}roads.gpkg")
        roads[:1].centroid.to_file(folder / f"{prefix}centre.gpkg")

    ds = xurban.tutorial.open_dataset("synthetic", size=side, seed=SEED)
    for year in (2000, 2010, 2020):
        ds.urban.to_geotiff(folder / f"maps/lu{year}.tif", year=year)
    ds["elevation"].rio.to_raster(folder / "maps/dem.tif", tiled=True)
    transport("", ds.rio.bounds(), ds.rio.crs)
    lots = xurban.tutorial.open_dataset("parcels", count=count, seed=SEED).urban.to_geodataframe()
    lots.to_file(folder / "lots.gpkg")
    transport("lot_", lots.total_bounds, lots.crs)
    times = xurban.travel_times(folder / "lot_zones.gpkg", roads=folder / "lot_roads.gpkg")
    times.to_series().rename("minutes").to_csv(folder / "od.csv")
    require_complete(ds)


def require_complete(ds: Any) -> None:
    import xurban

    names = [f"urban.{name}" for name in dir(ds.urban) if name[0] != "_" and name != "plot"]
    names += [f"plot.{name}" for name in vars(ds.urban.plot)] + [
        f"metrics.{name}" for name in xurban.metrics.__all__ if name.islower()
    ]
    names += [f"xurban.{name}" for name in xurban.__all__ if name.islower() and callable(getattr(xurban, name))]
    if missing := [name for name in names if not any(f"{name}(" in call for call in CALLS)]:
        raise SystemExit(f"These calls are not timed: {missing}")


def rounds(count: int) -> Iterator[dict[str, float]]:
    names: dict[str, Any] = {}
    for _ in range(count):
        seconds = {"import xurban": timed(lambda: exec("import xurban", names))[0]}
        exec(SET_UP, names)
        for call in CALLS:
            seconds[call] = timed(lambda: (exec(call, names), draw(names["pyplot"])))[0]  # noqa: B023
        yield {call.split(" = ", 1)[-1][:70]: own for call, own in seconds.items() if call[0] != "_"}


def draw(pyplot: Any) -> None:
    for number in pyplot.get_fignums():
        pyplot.figure(number).canvas.draw()
    pyplot.close("all")


def launched(folder: Path, cache: Path | None, *arguments: Any) -> tuple[float, str]:
    environment = os.environ | ({"NUMBA_CACHE_DIR": str(cache)} if cache else {})
    return timed(lambda: subprocess.check_output([sys.executable, *arguments], cwd=folder, env=environment, text=True))


def main(size: str) -> None:
    announce(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        folder, script, columns = Path(scratch), Path(__file__).resolve(), {}
        write_inputs(folder, *SIZES[size])
        # Compiling takes as long at any size, so the large case uses the kernels that the machine has.
        caches = [folder / "python", folder / "commands"] if size == "small" else [None, None]
        for labels in [["first"], ["cold", "warm"]][size == "large" :]:
            printed = launched(folder, caches[0], script, size, "--rounds", str(len(labels)))[1]
            columns |= zip(labels, json.loads(printed.splitlines()[-1]), strict=True)
        show(pd.concat([table := pd.DataFrame(columns), table.sum().to_frame("all").T]), 2)
        columns = {}
        for label in ["first", "cold"][size == "large" :]:
            shutil.rmtree(folder / "cli", ignore_errors=True)
            (folder / "cli").mkdir()
            columns[label] = {own: launched(folder, caches[1], "-m", "xurban_cli", *own.split())[0] for own in COMMANDS}
        show(pd.DataFrame(columns), 2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("size", choices=SIZES)
    parser.add_argument("--rounds", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.rounds:
        print(json.dumps(list(rounds(arguments.rounds))))
    else:
        main(arguments.size)
