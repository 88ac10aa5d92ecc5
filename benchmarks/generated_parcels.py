"""Synthetic parcels on Toronto's real zones, and a plain version of A-VCA to time ours against."""

from __future__ import annotations

import geopandas as gpd
import numpy as np
import shapely
import xarray as xr
from cities import folder
from scipy import sparse
from scipy.spatial import cKDTree
from sklearn.ensemble import RandomForestClassifier

import xurban
from xurban.access.transport import zone_numbers
from xurban.models.vca import TORONTO

CLASSES = [*TORONTO, "water"]
SHARES = np.array([3.7, 32, 4.1, 9.2, 5.7, 18.8, 0.5, 22, 3.3, 0.7]) / 100  # about those of the paper's Table 5
DRIVERS = [f"driver{i}" for i in range(16)]  # with three distances, as many as the paper has
FULL, START, END = 487_509, 2012, 2016


def zones() -> gpd.GeoDataFrame:
    return gpd.read_file(folder("toronto") / "toronto_taz625.gpkg")[["GTA06", "geometry"]]


def source(count: int, seed: int = 0) -> gpd.GeoDataFrame:
    """The `count` lots nearest the middle, of 487,509 that fill the zones evenly. About 4 % change."""
    rng, city = np.random.default_rng(seed), zones()
    land, side = city.union_all(), np.sqrt(city.area.sum() / FULL) * 0.99
    west, south, east, north = city.total_bounds
    x, y = (own.ravel() for own in np.meshgrid(np.arange(west, east, side), np.arange(south, north, side)))
    kept = rng.choice(np.flatnonzero(shapely.contains_xy(land, x, y)), FULL, replace=False)
    kept = rng.permutation(kept[np.argsort(np.hypot(x[kept] - x[kept].mean(), y[kept] - y[kept].mean()))[:count]])
    x, y, half = x[kept], y[kept], side / 2 * rng.uniform(0.5, 1, (2, count))
    waves = rng.normal(0, 1 / 1500, (len(DRIVERS), 2)) @ [x, y]
    drivers = (np.sin(waves) + rng.normal(0, 0.2, waves.shape)).astype(np.float32)
    before = (np.log(SHARES)[:, np.newaxis] + drivers[:10] + rng.gumbel(size=(10, count))).argmax(0)
    suited = (np.log(SHARES[:9])[:, np.newaxis] / 2 + 2 * drivers[5:14] + rng.gumbel(size=(9, count))).argmax(0)
    after = np.where((before < 9) & (rng.random(count) < 0.045 * np.exp(drivers[15]) / 1.3), suited, before)
    columns = {"before": before, "after": after, **dict(zip(DRIVERS, drivers, strict=True))}
    return gpd.GeoDataFrame(
        columns, geometry=shapely.box(x - half[0], y - half[1], x + half[0], y + half[1]), crs=city.crs
    )


def opened(lots: object) -> xr.Dataset:
    """With the survey's travel times. Main roads and highways are the outlines of some zones."""
    city = zones()
    times = xurban.travel_times(city, folder("toronto") / "toronto_od.csv", units="minutes", missing="estimate")
    ds = xurban.open_parcels(
        lots, landuse={START: "before", END: "after"}, drivers=DRIVERS, classes=dict(enumerate(CLASSES)), frozen="water"
    )
    roads = {"main": city.boundary[::3], "highway": city.boundary[::40]}
    return ds.urban.add_transport(times, roads=roads, interchanges=city.centroid[::40])


class Plain:
    """A-VCA with scikit-learn, cKDTree and a sparse matrix, which it updates only around changes.

    It has the easier job: it is given the flows, and does not round them to the classes' totals.
    """

    def __init__(self, ds: xr.Dataset) -> None:
        self.ds = ds = ds.compute()
        self.before, self.after = ds["landuse"].values.astype(np.intp)
        columns = [ds[name] for name in (*DRIVERS, "to_main", "to_highway", "to_interchange")]
        self.features = np.column_stack([*columns, np.log(ds["area"]), self.before]).astype(np.float32)

    def fit(self) -> None:
        rng, changed = np.random.default_rng(0), self.before != self.after
        did = rng.permutation(np.flatnonzero(changed))[:10_000]
        rows = np.append(did, rng.permutation(np.flatnonzero(~changed))[: 20_000 - did.size])
        self.forest = RandomForestClassifier(80, max_samples=0.8, n_jobs=-1, random_state=0)
        self.forest.fit(self.features[rows], self.after[rows])

    def simulate(self, radius: float = 500) -> np.ndarray:
        ds, rng, state, steps = self.ds, np.random.default_rng(0), self.before.copy(), END - START
        area, zone, count = ds["area"].values, zone_numbers(ds), state.size
        points = ds["centre_x"].values + 1j * ds["centre_y"].values
        pairs = cKDTree(np.column_stack([points.real, points.imag])).query_pairs(radius, output_type="ndarray")
        one, other = pairs.T.astype(np.int32)
        decay = np.exp(-np.abs(points[one] - points[other]).astype(np.float32) / radius)
        upper = sparse.csr_array((decay, (one, other)), shape=(count, count))
        weights = upper + upper.T
        near = weights @ (np.eye(10)[state] * area[:, np.newaxis]).astype(np.float32)
        main, highway, ramp = (ds[f"to_{kind}"].values for kind in ("main", "highway", "interchange"))
        ring = np.select([ramp <= 250, ramp <= 500, ramp <= 1000], [250, 500, 1000], 0)
        kind, metres = ((ring > 0) | (highway < main)).astype(int), np.where(ring > 0, ring, np.minimum(main, highway))
        table = np.array([*TORONTO.values(), (1, 1, 1, 1)]).T
        local = table[kind] / (1 + metres[:, np.newaxis] / 1000 / table[kind + 2])
        static = (
            self.forest.predict_proba(self.features) * local**0.6 / np.maximum(area, np.median(area))[:, np.newaxis]
        )
        pull = np.exp(-0.05 * ds["travel_time"].values)
        flows = np.bincount(self.before * 10 + self.after, area, 100).reshape(10, 10) * (1 - np.eye(10)) / steps
        for _ in range(steps):
            zonal = pull @ np.bincount(zone * 10 + state, area, len(pull) * 10).reshape(-1, 10)
            noise = 1 + np.sqrt(rng.standard_exponential(static.shape, np.float32))
            scores, later = static * near * ((zonal / zonal.max(0)) ** 0.4)[zone] * noise, state.copy()
            for origin in range(9):
                own = np.flatnonzero(state == origin)
                for target in np.flatnonzero(flows[origin]):
                    line = scores[own, target]
                    able = own[(line >= line.mean()) & (later[own] == origin)]
                    best = able[np.argsort(-scores[able, target])]
                    later[best[np.cumsum(area[best]) <= flows[origin, target]]] = target
            changed = np.flatnonzero(later != state)
            near += weights[changed].T @ (
                (np.eye(10)[later[changed]] - np.eye(10)[state[changed]]) * area[changed, np.newaxis]
            )
            state = later
        return state
