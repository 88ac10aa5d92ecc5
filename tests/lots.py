"""Small synthetic landscapes of parcels."""

from functools import cache

import geopandas as gpd
import numpy as np
import shapely

import xurban

CRS, EAST, NORTH = "EPSG:32650", 500_000, 3_400_000
NAMES = ["farm", "home", "shop", "works", "water"]


def layer(shapes, **columns):
    """Of geometry in metres from the corner."""
    moved = shapely.transform(np.array(shapes, object), lambda xy: xy + np.array([EAST, NORTH]))
    return gpd.GeoDataFrame(columns, geometry=moved, crs=CRS)


def table(count=400, seed=0, even=False):
    """Squares, of very unlike sizes unless `even`, with three years of use. Some are unlabelled."""
    rng, side = np.random.default_rng(seed), int(np.ceil(count**0.5))
    y, x = np.array(np.divmod(np.arange(count), side)) * 100.0
    size = np.full(count, 50.0) if even else np.minimum(rng.lognormal(3.3, 0.7, count), 99)
    use = rng.choice(5, count, p=[0.35, 0.3, 0.15, 0.15, 0.05])
    columns = {"height": x + rng.normal(0, 100, count)}
    for year in (2000, 2005, 2010):
        columns[f"use{year}"] = np.where(rng.random(count) < 0.03, None, np.take(NAMES, use))
        moves = (use < 4) & (rng.random(count) < 0.4 * x / x.max())
        use = np.where(moves, rng.choice(4, count, p=[0.05, 0.5, 0.3, 0.15]), use)
    return layer(shapely.box(x, y, x + size, y + size), **columns)


ZONES = layer([shapely.box(x, y, x + 1000, y + 1000) for y in (0, 1000) for x in (0, 1000)], zone=list("abcd"))
MAIN = layer([shapely.LineString([(0, 250), (2000, 250)]), shapely.LineString([(450, 0), (450, 2000)])])
HIGHWAY = layer([shapely.LineString([(0, 1700), (2000, 1500)])])
RAMPS = layer([shapely.Point(1000, 1600)])
WEST = layer([shapely.box(-10, -10, 995, 3000)])


def opened(source, **options):
    years = {year: f"use{year}" for year in (2000, 2005, 2010)}
    ds = xurban.open_parcels(source, landuse=years, drivers="height", classes=NAMES, frozen="water", **options)
    return ds.urban.add_transport(times(), roads={"main": MAIN, "highway": HIGHWAY}, interchanges=RAMPS)


@cache
def times():
    return xurban.travel_times(ZONES, roads=MAIN, speed=10, off_road=2)


@cache
def town():
    return opened(table())


@cache
def fitted(name="avca"):
    return town().urban.fit(name, end=2005, trees=12)


def areas(ds, where=True):
    """By (..., class), from the polygons themselves."""
    sizes, maps = shapely.area(ds.parcel.values) * where, ds.landuse.values
    return np.stack([((maps == code) * sizes).sum(-1) for code in ds.landuse.flag_values], -1)
