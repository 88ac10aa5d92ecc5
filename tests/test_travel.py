"""Travel times between zones, and accessibility as a driver."""

import numpy as np
import pandas as pd
import pytest
import shapely
from lots import MAIN, ZONES, layer, times, town

import xurban
from xurban import InputError

THREE = layer([shapely.box(x, 0, x + 1000, 1000) for x in (0, 1000, 3000)], taz=[1, 2, 10])
MINUTES = [[3, 12, 30], [13.5, 3, 21], [33, 24, 6]]
LONG = [f"{o},{d},{MINUTES[i][j]}" for i, o in enumerate((1, 2, 10)) for j, d in enumerate((1, 2, 10))]


def read(text, tmp_path, **options):
    (tmp_path / "od.csv").write_text(text, "utf-8")
    return xurban.travel_times(THREE, tmp_path / "od.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(["Origin,Destination,travel_time (min)", *LONG[::-1], "1,77,5"]),
        "\n".join(["Morning peak hour, in minutes", "", "FROM,TO,Time", *LONG, ",,"]),
        "\n".join(["o_id;d_id;Minutes", *(line.replace(",", ";").replace(".", ",") for line in LONG)]),
        "\n".join(["from,to,Driver's time (min),departure_time,km/h", *(f"{line},800,40" for line in LONG)]),
        "minutes,10,01,2\n2,21,13.5,3\n1,30,3,12\n10,6,33,24",
        "Car times (hours)\n\t1.0\t2.0\t10.0\n1\t0.05\t0.2\t0.5\n2\t0.225\t0.05\t0.35\n10\t0.55\t0.4\t0.1\n",
    ],
)
def test_tables_as_people_save_them(text, tmp_path):
    np.testing.assert_allclose(read(text, tmp_path), MINUTES)


def test_a_square_dataframe_has_its_origins_as_index():
    frame = pd.DataFrame(np.multiply(MINUTES, 60), [1, 2, 10], [1, 2, 10])
    np.testing.assert_allclose(xurban.travel_times(THREE, frame, units="seconds"), MINUTES)
    for first in (0, 1):
        zones, frame = THREE.assign(taz=(ids := range(first, first + 3))), pd.DataFrame(MINUTES, ids, ids)
        np.testing.assert_allclose(xurban.travel_times(zones, frame, units="minutes"), MINUTES)
    with pytest.raises(InputError, match="or a DataFrame, not ndarray"):
        xurban.travel_times(THREE, np.array(MINUTES), units="minutes")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["from,to,time", *LONG], "do not state their unit"),
        (["from,to,min", *LONG[1:]], r"1 of the 9 pairs .* \(1 of them within"),
        (["from,to,min", *LONG[:-2], "10,2,0", LONG[-1]], "no travel time .* 10 to 2"),
        (["from,to,min", *LONG, "1,2,40"], "several times"),
        (["from,to,min", *LONG[:-1], "10,10,-1"], "line 10: -1 is negative"),
        (["from,to,car_min,bus_min", "1,2,3,4"], "column="),
        (["from,to,cost,speed (km/h),trips per hour", "1,2,3,40,9"], "column="),
        (["from,to,min", *LONG[:-1], "10,,6"], "line 10: the destination is empty"),
        (["from,to,min", "0,1,5", "9,0,5"], "count the zones from 0, and the polygons from 1"),
        (["from,to,min", "7,8,3"], "none of the zones"),
        (["1,3,12,30", "2,13,3,21", "10,33,24,6"], "or be square"),
    ],
)
def test_doubtful_tables_are_refused(lines, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read("\n".join(lines), tmp_path)


def test_missing_pairs_are_filled_as_stated(tmp_path):
    text = "from,to,min\n1,2,12\n1,10,32\n2,10,NA"  # 2 minutes and 10 a kilometre
    filled, within = read(text, tmp_path, missing="estimate"), 2 + 10 * 128 / 45 / np.pi**1.5
    np.testing.assert_allclose(filled, [[within, 12, 32], [12, within, 22], [32, 22, within]])
    assert filled.attrs["filled"] == 7
    assert np.isinf(read(text, tmp_path, missing=float("inf"))).sum() == 4


def test_times_over_a_network_by_hand():
    def minutes(lines, **options):
        roads = layer(
            list(map(shapely.LineString, lines)), v=[60, 6, 6][: len(lines)], way=["yes", "no", "no"][: len(lines)]
        )
        return xurban.travel_times(THREE, roads=roads, speed="v", off_road=3, **options).values

    street = [(0, 400), (4000, 400)]  # 100 m, or two minutes, from each centre
    np.testing.assert_allclose(minutes([street]), [[2.5, 5, 7], [5, 2.5, 6], [7, 6, 3]])
    np.testing.assert_allclose(minutes([street], oneway="way")[[0, 2], [2, 0]], [7, 60])
    crossing = [[(0, 500), (2600, 500)], [(2500, 100), (2500, 1000)], [(2400, 900), (3500, 900), (3500, 500)]]
    assert minutes(crossing)[0, 2] == pytest.approx(2 + 4 + 10 + 4)
    assert minutes(crossing, junctions="vertices")[0, 2] > 20
    metro = layer([shapely.LineString([(500, 400), (3500, 400)])])
    np.testing.assert_allclose(minutes([street], transit=metro, transit_speed=180)[[0, 1], 2], [5, 6])


@pytest.mark.parametrize("on", ["parcels", "cells"])
def test_accessibility_as_a_driver(on):
    ds = town() if on == "parcels" else town().urban.to_raster(50).chunk(16)
    x, y = (ds.centre_x.values, ds.centre_y.values) if on == "parcels" else np.meshgrid(ds.x, ds.y)
    zone = np.select([shapely.intersects_xy(own, x, y) for own in ZONES.geometry], range(4), -1)
    pull, local = (
        np.exp(-0.05 * times().values),
        1 / (1 + shapely.distance(shapely.points(x, y), MAIN.union_all()) / 1000),
    )
    land = (ds.landuse.values[1] == 3) * (ds.area.values if on == "parcels" else 2500) / 1e6
    shops = ds.urban.add_accessibility("a", times(), to="shop", roads=MAIN).a
    np.testing.assert_allclose(
        shops[1], local**0.6 * (pull @ np.bincount(zone.ravel(), land.ravel()))[zone] ** 0.4, 1e-3
    )
    assert shops.attrs["from_landuse"]
    dated, jobs = {2000: times(), 2015: times() / 2}, {"a": 5, "b": 0, "c": 1, "d": 2}
    np.testing.assert_allclose(
        ds.urban.add_accessibility("a", dated, to=jobs).a[1], (pull**0.5 @ [5, 0, 1, 2])[zone], 1e-6
    )
    with pytest.raises(InputError, match="ignore the later roads"):
        ds.urban.add_accessibility("a", dated, to="shop")


def test_marks_for_out_of_reach_spoil_no_other_pair(tmp_path):
    text = "OTAZ,DTAZ,min\n1,2,12\n1,10,32\n2,10,22\n10,2,99999"
    assert read(text, tmp_path, missing="estimate").values.diagonal().max() < 10
    assert read(text, tmp_path, missing=float("inf")).values.diagonal()[:2].tolist() == [6, 11]
    with pytest.raises(InputError, match="do not state their unit"):
        read("from,to,min_time\n1,2,3", tmp_path)
