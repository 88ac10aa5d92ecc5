"""The notebooks and scripts of examples/, at small size."""

import json
import runpy
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest
from landscapes import DATA
from manual import (  # noqa: F401
    ROOT,
    SIDE,
    changed_runs,
    city,
    one_worker,
    recoded,
    small,
    synthetic_dongguan,
    synthetic_wuhan,
    users_files,
    write_layer,
)

from xurban import tutorial

EXAMPLES = ROOT / "examples"
pytestmark = pytest.mark.usefixtures("small")


def code_cells(path):
    return [cell for cell in json.loads(path.read_text("utf-8"))["cells"] if cell["cell_type"] == "code"]


def run(name, writes, **parameters):
    """The names that a notebook leaves. `parameters` replace those of its first cell."""
    first, *others = ("".join(cell["source"]) for cell in code_cells(EXAMPLES / f"{name}.ipynb"))
    names = {}
    exec(first, names)
    assert parameters.keys() <= names.keys()
    names |= parameters
    for number, source in enumerate(others, 2):
        exec(compile(source, f"{name}, code cell {number}", "exec"), names)
    assert set(changed_runs(names).values()) == {True}
    assert {path.name for path in Path(names["OUTPUT"]).iterdir()} >= set(writes)
    return names


def use(name, stand_in, row, column):
    """A crop of the real data set if it is on this machine, and else its synthetic stand-in."""
    crop = {"y": slice(row, row + 2 * SIDE), "x": slice(column, column + 2 * SIDE)}
    real = getattr(tutorial, name)
    tutorial.DATASETS[name] = (lambda: real().isel(crop)) if (DATA / name).is_dir() else stand_in


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_starts_with_parameters_and_holds_no_outputs(path):
    cells = code_cells(path)
    assert cells[0]["metadata"]["tags"] == ["parameters"]
    assert not any(cell["outputs"] or cell["execution_count"] for cell in cells)


def test_first_forecast():
    scores = run("1_first_forecast", ["landuse_2022.tif", "report.html"], END=2022)["scores"]
    assert scores["fom"] > 3 * scores["fom_random"] and not scores["in_sample"]


def test_seaf_on_wuhan():
    use("wuhan", synthetic_wuhan, 950, 650)
    scores = run("2_seaf_wuhan", ["seaf.safetensors"], EPOCHS=1, SAMPLES=40)["scores"]
    assert list(scores.index) == ["seaf", "mul"] and (scores["hits"] > 0).all()


def test_scenarios_on_dongguan():
    use("dongguan", synthetic_dongguan, 200, 300)
    names = run("3_scenarios_dongguan", ["plan.xlsx", "boundaries.gpkg", "report.html"], FOLDS=2, END=2008)
    cropland = names["summary"].farmland["net"].xs(2008, level="year")
    assert cropland["trend"] < 0 <= cropland["cropland kept"]


def test_parcels_of_the_synthetic_city():
    scores = run("4_parcels", ["new_road.gpkg"], RUNS=2, YEARS_AHEAD=2)["scores"]
    assert scores.loc["avca", "fom"] > scores.loc["avca", "fom_random"]


def test_parcels_from_files(tmp_path_factory):
    if (real := DATA / "cambridge").is_dir():
        crop = gpd.read_file(real / "parcels.gpkg", bbox=(230_000, 903_300, 231_000, 904_300))
        files = {"PARCELS": crop, "ROADS": real / "streets.gpkg", "ZONES": real / "block_groups.gpkg"}
        files["LANDUSE"] = {2012: "lu2012", 2021: "lu2021"}
    else:
        files = {
            key: users_files(tmp_path_factory.getbasetemp()) / f"{key.lower()}.gpkg"
            for key in ("PARCELS", "ROADS", "ZONES")
        }
    names = run("4_parcels", ["new_road.gpkg"], RUNS=2, YEARS_AHEAD=3, **files)
    assert len(gpd.read_file("output/parcels/new_road.gpkg")) == names["ds"].sizes["parcel"]


def test_province_on_a_cluster():
    writes = [f"synthetic_{SIDE}.zarr", "model.safetensors", "run.zarr", "landuse.tif"]
    with one_worker() as cluster:
        names = run("5_province_cluster", writes, SIZE=SIDE, SCHEDULER=cluster.scheduler_address, YEARS_AHEAD=1)
    assert names["differing"] == 0 and names["sim"].year[-1] == 2022


def test_bureau_on_synthetic_stand_ins(monkeypatch, tmp_path):
    monkeypatch.setenv("XURBAN_DATA", str(tmp_path))
    maps = zip((2003, 2005, 2010, 2013), recoded([3, 6, 2, 4])[:4], strict=True)
    layers = {f"wh{year}_refy.tif": own for year, own in maps}
    layers |= {"drivers/wh_Pop.tif": city().to_roads, "drivers/wh_df_dem.tif": city().elevation}
    for name, layer in layers.items():
        write_layer(tmp_path / "wuhan-30m" / name, layer)
    assert changed_runs(runpy.run_path(EXAMPLES / "bureau.py")) == {"sim": True}
    assert len(pd.read_excel("output/bureau/plan.xlsx")) and len(
        gpd.read_file("output/bureau/boundaries.gpkg", layer=0)
    )
