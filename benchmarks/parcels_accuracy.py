"""A-VCA's tables on real parcels, and on a generated city. All settings are the defaults; demand is the observed.

Seeds 0-4 each hold out other squares, and each has ten runs (two for a raster model). Figures are means over all, by
area on the held-out land. Raster models learn from the same squares at 10 m, and are scored on the held-out cells.
"""

from __future__ import annotations

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from cities import folder
from timing import announce, show, timed

import xurban

SEEDS, RUNS = range(5), 10
SCORES = ["kappa", "overall_accuracy", "fom", "producers_accuracy", "producers_accuracy_std", "fom_random"]


def cambridge(parts: int = 1) -> xr.Dataset:
    """The streets are of 2026 and have no speeds: 40 km/h on major roads, and 25 on others."""
    files = folder("cambridge")
    streets = gpd.read_file(files / "streets.gpkg")
    streets["speed"] = np.where(streets["MajorRoad"] > 0, 40, 25)
    times = xurban.travel_times(files / "block_groups.gpkg", roads=streets, speed="speed", oneway="Direction")
    ds = xurban.open_parcels(
        files / "parcels.gpkg", landuse={2012: "lu2012", 2021: "lu2021"}, subdivide={"parts": parts}
    )
    roads = {"main": streets[streets["MajorRoad"] == 2], "highway": streets[streets["MajorRoad"] == 1]}
    ds = ds.urban.add_transport(times, roads=roads, as_of=2026).urban.add_distance(
        "to_subway", files / "subway.geojson"
    )
    return ds.urban.add_density("streets", streets, bandwidth=200, as_of=2026)


def backcast(ds: xr.Dataset, name: str, seed: int, holdout: float = 0.4, **options: object) -> xr.Dataset:
    first, last = ds["year"].values[[0, -1]].tolist()
    model = ds.urban.fit(name, seed=seed, holdout=holdout)
    return ds.urban.simulate(model, start=first, end=last, demand="observed", runs=RUNS, **options).compute()


def summarised(scores: list[pd.Series]) -> pd.Series:
    table = pd.DataFrame(scores)
    return pd.Series({**table[SCORES].mean(), "fom, least": table["fom"].min(), "fom, most": table["fom"].max()})


def table_6() -> None:
    ds, rows = cambridge(), {name: [] for name in ("avca", "vca", "ann", "flus")}
    cells = ds.urban.to_raster(10).persist()
    for seed in SEEDS:
        for name in ("avca", "vca"):
            rows[name].append(ds.urban.evaluate(runs := backcast(ds, name, seed)))
        held = ds.assign(held=runs["held_out"].variable).urban.to_raster(10)["held"].compute()
        for name in ("ann", "flus"):
            model = cells.urban.fit(name, change="all", mask=~held, seed=seed)
            runs = cells.urban.simulate(model, start=2012, end=2021, demand="observed", runs=2).persist()
            rows[name].append(cells.urban.evaluate(runs, mask=held))
    show(pd.DataFrame({name: summarised(scores) for name, scores in rows.items()}).T)
    runs = backcast(ds, "avca", 0)
    show(ds.urban.shares(runs, zones=np.where(ds["centre_x"] < ds["centre_x"].median(), "west", "east")), 2)


def table_7() -> None:
    rows = {}
    for parts in (1, 2, 3, 4):
        ds = cambridge(parts)
        rows[parts] = summarised([ds.urban.evaluate(backcast(ds, "avca", seed)) for seed in SEEDS])
        model = ds.urban.fit("avca")
        rows[parts]["seconds a run"], _ = timed(
            ds.urban.simulate(model, start=2012, end=2021, demand="observed").compute
        )
    show(pd.DataFrame(rows).T)


def urbanvca() -> None:
    """Cut to about the 600 parcels of that program's run. Its restricted areas hold some of the observed change."""
    files = folder("urbanvca")
    drivers = {name: files / f"{name}.tif" for name in ("dem", "highway", "metro", "osm", "resident", "restaurant")}
    ds = xurban.open_parcels(
        {year: files / f"{year}.shp" for year in (2015, 2018)}, landuse="DLMC", drivers=drivers, subdivide=8000
    )
    closed, rows = {"restricted": files / "restrictedArea.shp", "on_shortfall": "cap"}, {}
    for label, holdout in [("in-sample", 0), ("held out", 0.4)]:
        for where, options in [("", {}), (", restricted", closed)]:
            rows[label + where] = summarised(
                [ds.urban.evaluate(backcast(ds, "vca", seed, holdout, **options)) for seed in SEEDS]
            )
    print(f"UrbanVCA's sample, {ds.sizes['parcel']} parcels")
    show(pd.DataFrame(rows).T)


def generated() -> None:
    """Fitted on 2010-2015 and scored on all parcels of 2020; a city for each seed. Then a road in the north."""
    rows: dict[str, list[pd.Series]] = {"avca": [], "vca": []}
    for seed in SEEDS:
        ds = xurban.tutorial.open_dataset("parcels", seed=seed)
        for name, scores in rows.items():
            scores.append(
                ds.urban.evaluate(ds.urban.simulate(name, start=2015, end=2020, demand="observed", runs=RUNS))
            )
    show(pd.DataFrame({name: summarised(scores) for name, scores in rows.items()}).T)
    west, _, east, north = shapely.total_bounds(ds["parcel"].values)
    road = gpd.GeoSeries([shapely.LineString([(west, north - 100), (east, north - 100)])], crs=ds.rio.crs)
    plans = {"as it is": xurban.Scenario(), "new road": xurban.Scenario(planned={"to_highway": {2020: road}})}
    maps = ds.urban.simulate(end=2025, scenarios=plans, runs=RUNS)["landuse"].compute()
    grown = (maps.sel(year=2025) != maps.sel(year=2020)) * ds["area"]
    show((grown.where(ds["centre_y"] > north - 400).sum(["run", "parcel"]) / grown.sum(["run", "parcel"])).to_series())


if __name__ == "__main__":
    announce(__doc__)
    for part in (generated, urbanvca, table_6, table_7):
        part()
