"""Growth boundaries, against SciPy's morphology on the whole map."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from ensembles import SCENARIOS, ensemble, random_maps
from hypothesis import example, given, settings
from hypothesis import strategies as st
from landscapes import CRS, NODATA, URBAN
from scipy import ndimage

from xurban import InputError
from xurban.boundaries import morphology

RADII = st.sampled_from([0, 30, 45, 70])


def footprint(radius, height=30, width=30):
    rows, columns = np.ogrid[-8:9, -8:9]
    return np.hypot(rows * height, columns * width) <= radius


def plain(urban, land, closing, opening):
    closed = ndimage.binary_closing(np.pad(urban, 16), closing) & np.pad(land, 16)
    return ndimage.binary_opening(closed, opening)[16:-16, 16:-16]


def covered(ds, shape):
    return shapely.contains_xy(shape, *np.meshgrid(ds.x, ds.y))


@settings(max_examples=6)
@given(st.integers(0, 99), st.tuples(st.integers(7, 32), st.integers(7, 32)), RADII, RADII, st.integers(0, 9))
@example(1, (16, 16), 0, 0, 0)
@example(2, (16, 16), 30, 0, 4)
def test_boundaries_match_scipy_and_are_the_same_for_any_chunks(seed, chunks, closing, opening, min_cells):
    maps = random_maps(seed, urban=0.55 if closing == 0 else 0.25)
    reserve = np.random.default_rng(seed).random(maps.shape[-2:]) < 0.6
    options = {"closing": closing, "opening": opening, "min_area": min_cells * 0.09, "protected": reserve}
    ds = ensemble(maps)
    found, whole = (own.urban.boundaries(threshold=2 / 3, **options) for own in (ensemble(maps, chunks), ds))
    for table, other in [(found.polygons, whole.polygons), (found.conflicts, whole.conflicts)]:
        assert table.to_wkb().equals(other.to_wkb())
        assert table.is_valid.all()
    for name, runs in zip(SCENARIOS, maps[:, :, -1], strict=True):
        land = (runs != NODATA).all(0)
        inside = plain(((runs == URBAN).sum(0) >= 2) & land, land, footprint(closing), footprint(opening))
        labels, count = ndimage.label(inside, np.ones((3, 3)))
        patches = [cells for label in range(1, count + 1) if (cells := labels == label).sum() >= min_cells]
        polygons, conflicts = (own[own["scenario"] == name] for own in (found.polygons, found.conflicts))
        np.testing.assert_array_equal([covered(ds, shape) for shape in polygons.geometry], patches)
        np.testing.assert_allclose(polygons["hectares"], [cells.sum() * 0.09 for cells in patches])
        clashes = {number: cells & reserve for number, cells in enumerate(patches, 1) if (cells & reserve).any()}
        assert conflicts["boundary"].tolist() == list(clashes)
        np.testing.assert_array_equal([covered(ds, shape) for shape in conflicts.geometry], list(clashes.values()))


def test_discs_are_round_on_oblong_cells():
    urban = np.random.default_rng(0).random((40, 50)) < 0.04
    discs = [morphology.disc(radius, (20, 50)) for radius in (100, 60)]
    found = morphology.smoothed(np.pad(urban + np.uint8(1), morphology.halo_of(*discs)), *discs)
    assert found.any()
    np.testing.assert_array_equal(found, plain(urban, urban | True, footprint(100, 20, 50), footprint(60, 20, 50)))


def test_a_geopackage_lists_named_conflicts_and_is_never_overwritten(tmp_path):
    maps = np.ones((2, 1, 3, 37, 41), np.uint8)
    maps[:, :, 1, 10:30, 10:30] = URBAN
    sim = ensemble(maps, (16, 16)).isel(scenario=0, run=0)
    boxes = [shapely.box(500_000, 3_399_400, 500_600, 3_400_000), shapely.box(501_000, 3_399_000, 501_100, 3_399_100)]
    parks = gpd.GeoDataFrame({"title": ["东湖", "clear"]}, geometry=boxes, crs=CRS).to_crs(4326)
    path = sim.urban.boundaries(2005, opening=0, protected={"parks": (parks, "title")}).to_file(tmp_path / "plan.gpkg")
    polygons, conflicts = (gpd.read_file(path, layer=layer) for layer in ("boundaries", "conflicts"))
    assert polygons.crs == CRS
    assert polygons.geometry[0].equals(shapely.box(500_300, 3_399_100, 500_900, 3_399_700))
    assert shapely.get_num_coordinates(polygons.geometry[0]) == 5
    assert conflicts.drop(columns="geometry").to_numpy().tolist() == [[2005, 1, "parks", "东湖", pytest.approx(9)]]
    none = sim.urban.boundaries(2000)
    with pytest.raises(InputError, match="overwrite=True"):
        none.to_file(path)
    none.to_file(path, overwrite=True)
    assert [len(gpd.read_file(path, layer=layer)) for layer in ("boundaries", "conflicts")] == [0, 0]


@pytest.mark.parametrize(
    "options", [{"threshold": 0}, {"threshold": 50}, {"closing": -1}, {"min_area": "big"}, {"year": 1999}]
)
def test_bad_arguments_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        ensemble(random_maps(0)).urban.boundaries(**options)
