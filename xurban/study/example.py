"""The demo: a generated city as the files that a user would have."""

from __future__ import annotations

import os
from importlib import resources
from pathlib import Path

from ..errors import InputError
from ..files import drafted
from ..tutorial import open_dataset

HILLS = 120  # metres


def write_demo(folder: str | os.PathLike, size: int = 400) -> Path:
    """Write the demo's rasters and study file, unless they are there from before. Returns the study file."""
    text = resources.files(__package__).joinpath("demo.toml").read_text("utf-8")
    root = Path(folder).expanduser()
    study, inputs = root / "study.toml", root / "inputs"
    own = study.is_file() and study.read_bytes().splitlines()[:1] == text.encode().splitlines()[:1]
    if not own:
        if taken := [path for path in (study, inputs) if path.exists()]:
            raise InputError(f"{taken[0]} exists, and is not the demo's. Name another folder.")
        root.mkdir(parents=True, exist_ok=True)
        study.write_text(text, "utf-8")
    if not inputs.exists():
        with drafted(inputs) as draft:
            _write_rasters(draft, size)
    return study


def _write_rasters(folder: Path, size: int) -> None:
    ds = open_dataset("synthetic", size=size)
    for year in (2000, 2010, 2020):
        ds.urban.to_geotiff(folder / f"landuse_{year}.tif", year=year)
    layers = {"elevation": ds.elevation, "to_roads": ds.to_roads, "hills": (ds.elevation > HILLS).astype("uint8")}
    for name, layer in layers.items():
        layer.rio.to_raster(folder / f"{name}.tif", compress="deflate")
