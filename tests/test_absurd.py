"""Damaged and absurd input is refused quickly and in little memory, or else is harmless."""

import json
import resource
import time
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import replace
from functools import cache, reduce
from operator import getitem

import dask
import dask.array as da
import numpy as np
import psutil
import pytest
import safetensors.numpy
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from landscapes import CLASSES, LEGEND, MODELS, NODATA, WATER, arrays, fitted, landscape, opened

import xurban
from xurban import models
from xurban.models.fitted import _digest
from xurban.rules import Ceiling, Floor

SHAPE = (24, 24)
NUMBERS = [0, -1, 0.5, 255, 10**6, 2**31, 10**15, 2**63, -(10**30), 10**400, 1e-320, 1e300, np.nan, np.inf]
VALUES = [*NUMBERS, None, True, "", "urban", "x" * 1000, [], [[]], [1, "a"], {}, {"a": {"b": []}}]
CELLS = ["", "-1", "0.5", "1,234", "1e15", "1e308", "1e999", "nan", "9" * 400, '"', "\0", "=A1", "total", "urban", "²"]
TABLES = {
    "demand": "year,zone,urban\n2012,1,60\n2012,2,60",
    "costs": "from,farm,forest,urban\nfarm,0,0.5,0\nforest,0.5,0,0.2\nurban,1,1,0",
    "reclassify": "from,to\n1,1\n2,water\n3,1\n7,7\n255,nodata",
    "limits": "zone,gain\n1,5\n2,8",
    "coefficients": "class,carbon (t/km2)\nfarm,5\nwater,0\nforest,120\nurban,1",
}
MAPPINGS = {
    "demand": {2012: {"urban": {1: 60, 2: 60}}},
    "costs": {"forest": {"urban": 0.2}, "farm": 0.1},
    "reclassify": {1: 1, 2: "water", 3: 1, 7: 7},
    "limits": {1: 5, 2: 8},
    "coefficients": {"carbon": {"farm": 5, "water": 0, "forest": 120, "urban": 1}},
}
SAVED = {name: case for name, case in MODELS.items() if name != "classifier"}
GONE = object()


@contextmanager
def capped(seconds=30):
    """One more gigabyte of address space. The default time leaves room for numba to compile."""
    limits, began = resource.getrlimit(resource.RLIMIT_AS), time.thread_time()
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**30, limits[1]))
    try:
        with dask.config.set(scheduler="synchronous"):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
    assert time.thread_time() - began < seconds


@cache
def small():
    return landscape(SHAPE).compute()


def run(model, **options):
    before, after = small().urban.simulate(model, end=2012, steps=1, **options).landuse.to_numpy()
    assert np.isin(after[after != before], list(set(CLASSES) - {WATER})).all()
    assert not np.isin(before[after != before], [WATER, NODATA]).any()


def use(kind, table, name="logistic"):
    model, zones = fitted(MODELS[name]), np.broadcast_to(1 + np.arange(SHAPE[1]) // 12, SHAPE)
    if kind == "reclassify":
        assert np.isin(opened(arrays(SHAPE)[0], reclassify=table).landuse, [*CLASSES, NODATA]).all()
    elif kind == "coefficients":
        assert np.isfinite(small().urban.summary(coefficients=table).impacts).all(axis=None)
    elif kind == "limits":
        for rule in (Ceiling("urban", gain=table), Floor("farm", gain=table)):
            with suppress(xurban.DemandError):
                run(model, zones=zones, rules=rule, on_shortfall="cap")
    else:
        run(model, zones=zones, on_shortfall="cap", **{kind: table})


def paths(tree, path=()):
    """To each value; of a list, to its ends only."""
    keys = tree if isinstance(tree, dict) else sorted({0, len(tree) - 1}) if isinstance(tree, list) and tree else ()
    return [found for key in keys for found in [(*path, key), *paths(tree[key], (*path, key))]]


def edited(tree, path, value, as_key=False):
    tree = deepcopy(tree)
    parent = reduce(getitem, path[:-1], tree)
    if value is GONE:
        del parent[path[-1]]
    elif as_key:
        parent[value] = parent.pop(path[-1])
    else:
        parent[path[-1]] = value
    return tree


@cache
def description(name):
    return json.loads(json.dumps(fitted(SAVED[name])._description()))


def loaded(folder, stored, learned):
    """From a file whose checksum is right."""
    text, learned = json.dumps(stored), {name: np.array(array, order="C") for name, array in learned.items()}
    safetensors.numpy.save_file(learned, folder / "model", {"xurban": f"{_digest(text, learned)} {text}"})
    return xurban.load_model(folder / "model")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("absurd")


@pytest.mark.parametrize("kind", TABLES)
def test_the_undamaged_tables_are_accepted(kind, folder):
    (folder / "table.csv").write_text(TABLES[kind])
    use(kind, folder / "table.csv")
    use(kind, MAPPINGS[kind])


@pytest.mark.parametrize("kind", TABLES)
@settings(max_examples=10)
@given(st.data(), st.sampled_from(["logistic", "logistic-all"]))
def test_a_damaged_table_is_refused_or_harmless(kind, folder, data, name):
    rows = [line.split(",") for line in TABLES[kind].split("\n")]
    for _ in range(data.draw(st.integers(1, 2))):
        row = data.draw(st.sampled_from(rows))
        row[data.draw(st.integers(0, len(row) - 1))] = data.draw(st.sampled_from(CELLS) | st.text(max_size=5))
    text = "\n".join(map(",".join, rows)).encode()
    (folder / "table.csv").write_bytes(text[: data.draw(st.none() | st.integers(0, len(text)))])
    with capped(), suppress(xurban.InputError, xurban.DemandError):
        use(kind, folder / "table.csv", name)


@pytest.mark.parametrize("kind", MAPPINGS)
@settings(max_examples=10)
@given(st.data(), st.sampled_from(VALUES), st.booleans(), st.sampled_from(["logistic", "logistic-all"]))
def test_an_absurd_mapping_is_refused_or_harmless(kind, data, value, as_key, name):
    path = data.draw(st.sampled_from(paths(MAPPINGS[kind])))
    table = edited(MAPPINGS[kind], path, value, as_key and not isinstance(value, list | dict))
    with capped(), suppress(xurban.InputError, xurban.DemandError):
        use(kind, table, name)


@pytest.mark.parametrize("name", SAVED)
@settings(max_examples=8)
@given(st.data(), st.sampled_from([*VALUES, GONE]))
def test_a_model_with_an_absurd_description_is_refused_or_harmless(name, folder, data, value):
    stored = edited(description(name), data.draw(st.sampled_from(paths(description(name)))), value)
    with capped(), suppress(xurban.InputError, xurban.DemandError):
        run(loaded(folder, stored, fitted(SAVED[name]).arrays))


MISFITS = [
    lambda array: np.ravel(array)[:-1],
    lambda array: np.atleast_1d(array)[..., :0],
    lambda array: np.concatenate([np.atleast_1d(array)] * 2),
    lambda array: array[np.newaxis],
    lambda array: array.astype(bool),
    lambda array: array.clip(-9, 9).astype(np.float16),
]


@pytest.mark.parametrize("name", sorted(set(SAVED) - {"suitability"}))
@settings(max_examples=8)
@given(st.data(), st.sampled_from(MISFITS))
def test_a_model_with_an_array_that_does_not_fit_is_refused_on_loading(name, folder, data, spoil):
    learned = fitted(SAVED[name]).arrays
    key = data.draw(st.sampled_from(sorted(set(learned) - {"losses"})))
    with capped(), pytest.raises(xurban.InputError, match="damaged"):
        loaded(folder, description(name), learned | {key: spoil(learned[key])})


@pytest.mark.parametrize("name", ["auto", "auto-all", "cart", "plus"])
@settings(max_examples=15)
@given(st.data(), st.sampled_from([-(2**31), -1, 10**6, 2**31 - 1]))
def test_trees_with_an_index_out_of_range_are_refused_on_loading(name, folder, data, index):
    learned = fitted(SAVED[name]).arrays
    key = data.draw(st.sampled_from(sorted(key for key in learned if key.endswith((".nodes", ".roots")))))
    array = learned[key].copy()
    row = data.draw(st.integers(0, len(array) - 1))
    array[(row, data.draw(st.sampled_from([0, 2])))[: array.ndim]] = index
    with capped(), pytest.raises(xurban.InputError, match="trees are damaged"):
        loaded(folder, description(name), learned | {key: array})


@pytest.mark.parametrize("number", [np.nan, np.inf])
def test_a_model_that_is_not_all_numbers_is_refused_on_loading(folder, number):
    with pytest.raises(xurban.InputError, match="'intercept' holds absurd numbers"):
        loaded(folder, description("logistic"), fitted().arrays | {"intercept": np.float32([number])})


class WithNotes(models.Logistic):
    """A user's own."""


def test_a_subclass_may_learn_other_arrays(tmp_path):
    replace(fitted(), model=WithNotes(), arrays={"notes": np.array([np.nan])}).save(tmp_path / "model")
    assert list(xurban.load_model(tmp_path / "model", WithNotes).arrays) == ["notes"]


def vast():
    side = 32_000_000
    return xr.DataArray(da.zeros((side, side), dtype=np.uint8, chunks=side // 4), dims=("y", "x"))


def million_classes(folder):
    stored = edited(description("logistic"), ("history", "classes"), [str(i) for i in range(10**6)])
    return loaded(folder, stored, fitted().arrays)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda _: xurban.open_landscape({2000: vast()}, **LEGEND), r"1e\+12 cells"),
        (lambda _: opened(arrays(SHAPE)[0], resolution=2e-5), "200 times as fine"),
        (lambda _: opened(arrays(SHAPE)[0], classes=dict.fromkeys(range(10**6), "urban")), "1 to 254 codes"),
        (lambda _: opened({2000: np.arange(10**6).reshape(1000, -1)}, classes=None), "continuous raster"),
        (million_classes, "more than 254"),
        (lambda _: small().urban.simulate(fitted(), end=10**9), "1,?000"),
        (lambda _: small().urban.simulate(fitted(), end=2011, steps=10**9), "10,?000"),
        (lambda _: small().urban.simulate(fitted(), end=2011, runs=10**9), "1,?000"),
        (lambda _: small().urban.simulate(fitted(), end=2011, demand={2011: 1e300}), r"1e\+15 cells"),
        (lambda _: small().urban.fit("logistic", window=10**9 + 1), "1025"),
        (lambda _: small().urban.fit("flus", hidden=10**9), "1024"),
        (lambda _: small().urban.add_focal("around", "height", window=10**9 + 1), "2049"),
    ],
)
def test_a_vast_request_is_refused_at_once(ask, message, folder):
    fitted(), small()
    with capped(seconds=5), pytest.raises(xurban.InputError, match=message):
        ask(folder)
