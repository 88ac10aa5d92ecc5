"""Each way to prepare a layer beside the library that one would otherwise call.

A synthetic province, with 5,000 roads, 100,000 points and 2,500 zones; seed 0. Both sides start
from the same Zarr store or GeoDataFrame and end with the layer's maximum. xurban runs on two
workers of one thread and 2 GB; the other library has all the cores and memory. Each is timed
once, after a run on a small grid. Where `share` is under 1, the other library does that share of
the rows, and its time is scaled up. Needs xarray-spatial.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr
import xrspatial
from cluster import FULL_SIDE, stored_province, worker_peak, workers
from generated import CLASSES, URBAN, province
from rasterio.features import rasterize
from rasterio.warp import Resampling, reproject
from scipy import ndimage, sparse, spatial
from timing import announce, race, show, timed

import xurban

Case = tuple[Callable[[], Any], str, Callable[[xr.Dataset], Any], float]


def features(ds: xr.Dataset) -> list[gpd.GeoDataFrame]:
    """Roads, points and zones, as dense on any grid as on the large one."""
    rng = np.random.default_rng(0)
    west, south, east, north = ds.rio.bounds()
    scale = (ds.sizes["x"] / FULL_SIDE) ** 2

    def anywhere(count: float) -> np.ndarray:
        return rng.uniform([west, south], [east, north], (max(int(count * scale), 4), 2))

    starts = anywhere(5000)
    headings = rng.uniform(0, 7, (len(starts), 1)) + rng.normal(0, 0.15, (len(starts), 60)).cumsum(1)
    roads = shapely.linestrings(
        starts[:, np.newaxis] + 200 * np.stack([np.cos(headings), np.sin(headings)], -1).cumsum(1)
    )
    zones = shapely.segmentize(shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(anywhere(2500)))), 300)
    return [
        gpd.GeoDataFrame({"value": rng.uniform(30, 90, len(shapes))}, geometry=shapes, crs=ds.rio.crs)
        for shapes in (roads, shapely.points(anywhere(100_000)), zones)
    ]


def burnt(ds: xr.Dataset, shapes: Any, dtype: str) -> np.ndarray:
    return rasterize(shapes, ds.elevation.shape, transform=ds.rio.transform(), dtype=dtype)


def to_large_patches(urban: np.ndarray) -> np.ndarray:
    labels, _ = ndimage.label(urban, np.ones((3, 3)))
    return ndimage.distance_transform_edt(~((np.bincount(labels.ravel()) >= 100)[labels] & urban), 30)


def kernel_density(ds: xr.Dataset, points: gpd.GeoDataFrame) -> np.ndarray:
    counts = np.zeros(ds.elevation.shape, np.float32)
    columns, rows = np.int64(~ds.rio.transform() @ tuple(shapely.get_coordinates(points.geometry).T))
    np.add.at(counts, (rows[rows < len(counts)], columns[rows < len(counts)]), 1)
    return ndimage.gaussian_filter(counts, 1000 / 30, mode="constant")


def travel_time(ds: xr.Dataset, roads: gpd.GeoDataFrame, goals: gpd.GeoDataFrame) -> np.ndarray:
    """Dijkstra between vertices, and a walk to the nearest one: rougher than xurban's answer."""
    vertices = shapely.get_coordinates(roads.geometry)
    tree = spatial.KDTree(vertices)
    network = tree.sparse_distance_matrix(tree, 201).tocsr()
    _, ends = tree.query(shapely.get_coordinates(goals.geometry))
    driven = sparse.csgraph.dijkstra(network, indices=ends, min_only=True)
    walked, nearest = tree.query(np.stack(np.meshgrid(ds.x, ds.y), -1), workers=-1)
    return driven[nearest] / 667 + walked / 83


def warped(ds: xr.Dataset, like: xr.Dataset) -> list[np.ndarray]:
    grids = {
        "src_transform": ds.rio.transform(),
        "src_crs": ds.rio.crs,
        "dst_transform": like.rio.transform(),
        "dst_crs": like.rio.crs,
    }
    layers = [(ds.landuse[-1].to_numpy(), Resampling.nearest), (np.float32(ds.elevation), Resampling.bilinear)]
    return [
        reproject(
            layer,
            np.empty(like.elevation.shape, layer.dtype),
            **grids,
            resampling=method,
            num_threads=2,
            warp_mem_limit=1024,
        )[0].max()
        for layer, method in layers
    ]


def cases(ds: xr.Dataset) -> dict[str, Case]:
    """By name: xurban's way, the other library, its way, and the share of the rows that it does."""
    roads, points, zones = features(ds)
    goals = points[:: len(points) // 20]

    def urban(part: xr.Dataset) -> np.ndarray:
        return part.landuse[-1].to_numpy() == URBAN

    def reprojected() -> xr.Dataset:
        return xurban.open_landscape(
            ds.landuse, {"elevation": ds.elevation}, classes=CLASSES, urban=URBAN, crs=32650, resolution=30
        )

    def height(part: xr.Dataset) -> np.ndarray:
        return np.float32(part.elevation)

    add = ds.urban
    return {
        "distance to a class": (
            lambda: add.add_distance("new", URBAN).new,
            "SciPy",
            lambda part: ndimage.distance_transform_edt(~urban(part), 30),
            1 / 4,
        ),
        "distance to its patches": (
            lambda: add.add_distance("new", URBAN, min_cells=100).new,
            "SciPy",
            lambda part: to_large_patches(urban(part)),
            1 / 4,
        ),
        "distance to roads": (
            lambda: add.add_distance("new", roads).new,
            "rasterio, SciPy",
            lambda part: ndimage.distance_transform_edt(burnt(part, roads.geometry, "uint8") == 0, 30),
            1 / 4,
        ),
        "slope": (
            lambda: add.add_slope("elevation", name="new").new,
            "xarray-spatial",
            lambda part: xrspatial.slope(part.elevation),
            1,
        ),
        "aspect": (
            lambda: add.add_aspect("elevation", name="new").new,
            "xarray-spatial",
            lambda part: xrspatial.aspect(part.elevation),
            1,
        ),
        "density, 1 km": (
            lambda: add.add_density("new", points).new,
            "SciPy",
            lambda part: kernel_density(part, points),
            1 / 8,
        ),
        "focal mean, 9": (
            lambda: add.add_focal("new", "elevation", window=9).new,
            "SciPy",
            lambda part: ndimage.uniform_filter(height(part), 9),
            1,
        ),
        "focal max, 101": (
            lambda: add.add_focal("new", "elevation", window=101, statistic="max").new,
            "SciPy",
            lambda part: ndimage.maximum_filter(part.elevation.to_numpy(), 101),
            1,
        ),
        "rasterized": (
            lambda: add.add_rasterized("new", zones, column="value").new,
            "rasterio",
            lambda part: burnt(part, zip(zones.geometry, zones.value, strict=True), "float32"),
            1,
        ),
        "travel time": (
            lambda: add.add_travel_time("new", goals, roads).new,
            "SciPy",
            lambda part: travel_time(part, roads, goals),
            1 / 16,
        ),
        "reprojection": (reprojected, "rasterio", lambda part: np.array(warped(part, reprojected())), 1),
        "check": (
            add.check,
            "xarray",
            lambda part: xr.concat(
                [getattr(part.where(part.landuse[0] != 255), how)() for how in ("count", "min", "max")], "statistic"
            ),
            1,
        ),
    }


def finish(layer: Any) -> Any:
    return layer.max().compute() if isinstance(layer, xr.DataArray | xr.Dataset) else layer.max()


def measure(name: str, small: xr.Dataset, large: xr.Dataset) -> dict[str, Any]:
    prepared = [(ds, cases(ds)[name]) for ds in (small, large)]
    with workers() as client:
        for _, (ours, *_) in prepared:
            seconds, _ = timed(lambda ours=ours: finish(ours()))
        peak = worker_peak(client)
    library = prepared[0][1][1]
    for ds, (_, _, theirs, share) in prepared:
        part = ds.isel(y=slice(int(ds.sizes["y"] * share)))
        their_seconds = timed(lambda theirs=theirs, part=part: finish(theirs(part)))[0] / share
    return {
        "xurban s": seconds,
        "worker GB": peak,
        "other": library,
        "share": share,
        "other s": their_seconds,
        "ratio": their_seconds / seconds,
    }


def distance_in_memory(side: int) -> pd.Series:
    """On threads, with the map and the result in memory, and SciPy doing all of it."""
    ds = province(side)[["landuse"]].sel(year=[2020]).persist()
    other = ds.landuse[0].to_numpy() != URBAN
    found = ds.urban.add_distance("new", URBAN).new[0].to_numpy()
    seconds = race({"xurban": lambda: ds.urban.add_distance("new", URBAN).new.to_numpy()}, 3)["xurban"]
    their_seconds, expected = timed(lambda: ndimage.distance_transform_edt(other, 30))
    return pd.Series(
        {
            "xurban s": seconds,
            "SciPy s": their_seconds,
            "ratio": their_seconds / seconds,
            "cells that differ": (found != np.float32(expected)).sum(),
        }
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--side", type=int, default=FULL_SIDE)
    arguments = parser.parse_args()
    announce(__doc__)
    small, large = (stored_province(side).sel(year=[2020]) for side in (2500, arguments.side))
    table = {name: measure(name, small, large) for name in arguments.cases or cases(small)}
    show(pd.DataFrame(table).T.infer_objects(), 2)
    if not arguments.cases:
        show(pd.DataFrame({f"distance, {side} x {side}": distance_in_memory(side) for side in (1000, 8192)}), 3)
