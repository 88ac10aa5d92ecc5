"""A study's maps and tables, for programs other than xurban."""

from __future__ import annotations

from itertools import pairwise
from pathlib import Path

import pandas as pd
import xarray as xr

from ..io.landscape import has_parcels, years_of
from ..summary.export import write_csv
from .results import SCORES, Results
from .values import file_name


def data_tables(results: Results, folder: Path) -> None:
    ds = results.landscape
    _write(folder / "tables/check.csv", ds.urban.check())
    # As a list, since a header cannot be kept from running as a formula.
    unit = "m2" if has_parcels(ds) else "cells"
    moves = {pair: ds.urban.transitions(*pair).stack().rename(unit) for pair in pairwise(years_of(ds))}
    _write(folder / "tables/transitions.csv", pd.concat(moves, names=["start", "end"]).to_frame())


def validation_files(results: Results, folder: Path) -> None:
    ds, runs = results.landscape, results.validation
    scores = {name: ds.urban.evaluate(run) for name, run in runs.items()}
    _write(folder / SCORES, pd.DataFrame(scores).T.rename_axis("model"))
    if has_parcels(ds):
        shares = {name: ds.urban.shares(run) for name, run in runs.items()}
        _write(folder / "tables/shares.csv", pd.concat(shares, names=["model"]))
    if len(runs) > 1:
        compared = ds.urban.compare({name: first_run(run) for name, run in runs.items()}, seed=results.study.seed)
        _write(folder / "tables/comparison.csv", compared.rename(columns={"model": "kind"}).rename_axis("model"))
    for name, run in runs.items():
        _maps(run, folder, "validation", name)


def forecast_files(results: Results, folder: Path) -> None:
    study, run = results.study, results.forecast
    assert run is not None
    for name in study.scenarios or [""]:
        _maps(run.sel(scenario=name) if name else run, folder, "forecast", name)
    if len(short := run.urban.shortfalls()):
        write_csv(folder / "tables/shortfalls.csv", short, overwrite=False)


def summary_tables(results: Results, folder: Path) -> None:
    study, run = results.study, results.forecast
    assert run is not None
    summary = run.urban.summary(**study.summary.arguments())
    for table in summary.names:
        summary.to_csv(folder / f"tables/{table}.csv", table)
    summary.to_excel(folder / "tables/summary.xlsx")


def boundaries(results: Results, folder: Path) -> None:
    study, run = results.study, results.forecast
    assert run is not None and study.boundaries is not None
    run.urban.boundaries(**study.boundaries.arguments()).to_file(folder / "maps/boundaries.gpkg")


def first_run(run: xr.Dataset) -> xr.Dataset:
    return run.isel(run=0, missing_dims="ignore")


def _maps(run: xr.Dataset, folder: Path, purpose: str, name: str) -> None:
    year = years_of(run)[-1]
    stem = f"{purpose}_{year}_{file_name(name)}" if name else f"{purpose}_{year}"
    if has_parcels(run):
        # A column for each year, or for each run of an ensemble.
        shown = run.isel(year=[-1]) if "run" in run.dims else run
        shown.urban.to_geopackage(folder / f"maps/{stem}.gpkg")
        return
    first_run(run).urban.to_geotiff(folder / f"maps/{stem}.tif")
    if "run" in run.dims:
        share = run.urban.probability().sel(year=year).rio.write_nodata(float("nan"))
        share.rio.to_raster(folder / f"maps/probability_{stem}.tif", tiled=True, windowed=True, compress="deflate")


def _write(path: Path, table: pd.DataFrame) -> None:
    write_csv(path, table.reset_index(), overwrite=False)
