"""Real landscapes, from their authors' repositories."""

from __future__ import annotations

import json
import os
from importlib import resources
from pathlib import Path

import xarray as xr

from ..drivers import add_distance, add_slope
from ..errors import InputError
from ..io.open import open_landscape
from ..io.target import Chunks


def wuhan(chunks: Chunks = None) -> xr.Dataset:
    """The maps of the SEAF-CA paper: yearly from 2000 to 2020, in cells of 90 m."""
    files = fetch("wuhan")
    ds = open_landscape(
        {year: files[f"{year}.png"] for year in range(2000, 2021)},
        {"elevation": files["dem.tif"]},
        classes={0: "non-urban", 125: "water", 250: "urban"},
        urban="urban",
        frozen="water",
        like=files["Wuhan.tif"],
        mask=files["Wuhan.tif"],
        chunks=chunks,
    )
    ds = add_distance(add_slope(ds, "elevation"), "to_water", "water")
    ds = add_distance(ds, "to_towns", "urban", min_cells=100)
    ds = add_distance(ds, "to_cities", "urban", min_cells=3000)
    source = "Xu, Guan, Yang, Xing, Chen and Wu (SEAF-CA); land cover by Yang and Huang; elevation from SRTM"
    return ds.assign_attrs(title="Wuhan", source=source)


def dongguan(chunks: Chunks = None) -> xr.Dataset:
    """The test data of FLUS: five classes in 2001 and 2006, in cells of 100 m."""
    files = fetch("dongguan")
    drivers = {
        "elevation": "dem_dg",
        "slope": "slope",
        "aspect": "Aspect",
        "to_highways": "distohighway",
        "to_railways": "distorailway",
        "to_roads": "distoroad",
        "to_towns": "distotown",
        "to_city": "tocity_dg",
    }
    ds = open_landscape(
        {2001: files["dg2001coor.tif"], 2006: files["dg2006true.tif"]},
        {name: files[f"drivers/{stem}.tif"] for name, stem in drivers.items()},
        classes={1: "urban", 2: "water", 3: "cropland", 4: "forest", 5: "orchard"},
        urban="urban",
        frozen="water",
        chunks=chunks,
    )
    return ds.assign_attrs(title="Dongguan", source="Test data of FLUS (Liu and others, 2017)")


def catalogue(name: str) -> dict[str, dict[str, str]]:
    """Each file's address, at a fixed commit, and its SHA-256."""
    listed = json.loads(resources.files(__package__).joinpath("sources.json").read_text())[name]
    return {file: {"url": listed["base"] + path, "sha256": digest} for file, (path, digest) in listed["files"].items()}


def fetch(name: str) -> dict[str, Path]:
    """The local path of each file of a data set."""
    sources = catalogue(name)
    if (root := os.environ.get("XURBAN_DATA")) and (folder := Path(root, name).expanduser()).is_dir():
        return {file: folder / file for file in sources}
    import pooch

    cache = pooch.create(
        pooch.os_cache("xurban") / name,
        "",
        registry={file: source["sha256"] for file, source in sources.items()},
        urls={file: source["url"] for file, source in sources.items()},
    )
    try:
        return {file: Path(cache.fetch(file)) for file in sources}
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot download the data set {name!r} ({error}). If you have its files, put them in a "
            f"folder {name}/ and set XURBAN_DATA to the folder above it."
        ) from error
