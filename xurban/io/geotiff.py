"""Export to cloud-optimised GeoTIFF."""

from __future__ import annotations

import os
from itertools import cycle
from pathlib import Path
from xml.etree import ElementTree

import dask.array as da
import numpy as np
import rasterio
import rasterio.shutil
import xarray as xr

from ..files import drafted, new_file
from .grid import Grid
from .landscape import legend_of, map_of, map_year
from .legend import Legend

Colour = tuple[int, int, int]
# After Okabe and Ito's colours for colour-blind readers.
URBAN_COLOURS = [(213, 94, 0), (120, 40, 0), (204, 121, 167)]
FROZEN_COLOURS = [(86, 180, 233), (0, 114, 178), (130, 130, 130)]
OPEN_COLOURS = [(232, 228, 205), (0, 158, 115), (240, 228, 66), (150, 200, 150), (230, 159, 0), (0, 90, 60)]
CELLS_AT_ONCE = 2**25
GDAL_CACHE_BYTES = 2**26


def class_colours(legend: Legend) -> dict[int, Colour]:
    """Each code's colour, by its role."""
    # Where all land is urban, its classes are what a map must tell apart.
    urban = URBAN_COLOURS if legend.convertible else [*OPEN_COLOURS[:3], *URBAN_COLOURS, *OPEN_COLOURS[3:]]
    roles = [(legend.convertible, OPEN_COLOURS), (legend.frozen, FROZEN_COLOURS), (legend.urban, urban)]
    return {code: colour for codes, colours in roles for code, colour in zip(codes, cycle(colours))}


def to_geotiff(ds: xr.Dataset, path: str | os.PathLike, *, year: int | None = None, overwrite: bool = False) -> None:
    """Write one year's map (by default the last) with its class colours and names.

    The names are tags in the file, and also categories in `<path>.aux.xml`, where GIS programs
    look for them. GeoTIFF has no colours for negative codes or for those above 32,767.
    """
    legend, grid, year = legend_of(ds), Grid.of(ds), map_year(ds, "year", year, -1)
    target = new_file(path, overwrite)
    layer = da.asarray(map_of(ds, year))
    paletted = min(*legend.codes, legend.nodata) >= 0 and legend.dtype.itemsize <= 2
    dtype = np.dtype(f"u{legend.dtype.itemsize}") if paletted else legend.dtype
    height, width = grid.shape
    with drafted(target) as finished, rasterio.Env(GDAL_CACHEMAX=GDAL_CACHE_BYTES):
        plain = finished.with_name("plain.tif")  # a COG is laid out from a whole file
        layout = {"tiled": True, "compress": "zstd", "zstd_level": 1, "bigtiff": "if_safer"}
        with rasterio.open(
            plain, "w", "GTiff", width, height, 1, grid.crs, grid.transform, dtype, legend.nodata, **layout
        ) as file:
            if paletted:
                file.write_colormap(1, class_colours(legend))
            file.set_band_description(1, f"landuse {year}")
            file.update_tags(1, **{f"class_{code}": name for code, name in legend.classes.items()})
            file.update_tags(**{f"xurban_{key}": value for key, value in ds.attrs.items()})
            rows = max(CELLS_AT_ONCE // width // layer.chunksize[0], 1) * layer.chunksize[0]
            for top in range(0, height, rows):
                band = layer[top : top + rows].compute().astype(dtype, copy=False)
                file.write(band, 1, window=((top, top + len(band)), (0, width)))
        rasterio.shutil.copy(
            plain,
            finished,
            driver="COG",
            compress="deflate",
            level=4,
            resampling="nearest",
            bigtiff="if_safer",
            num_threads="all_cpus",
        )
    sidecar = Path(f"{target}.aux.xml")
    sidecar.unlink(missing_ok=True)
    if paletted:
        _categories(legend).write(sidecar, encoding="utf-8")


def _categories(legend: Legend) -> ElementTree.ElementTree:
    root = ElementTree.Element("PAMDataset")
    names = ElementTree.SubElement(ElementTree.SubElement(root, "PAMRasterBand", band="1"), "CategoryNames")
    for code in range(max(legend.codes) + 1):
        ElementTree.SubElement(names, "Category").text = legend.classes.get(code, "")
    return ElementTree.ElementTree(root)
