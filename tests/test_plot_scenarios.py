"""Figures of scenarios and runs, read back from the axes."""

import numpy as np
import pandas as pd
import pytest
from ensembles import ensemble, random_maps
from landscapes import NODATA, URBAN, landscape
from matplotlib.figure import Figure
from test_plot import key

from xurban import InputError, plot

MAPS = random_maps(0, runs=4)
NEW = (MAPS[:, :, -1] == URBAN) & ~np.isin(MAPS[:, :, 0], [URBAN, NODATA])


def shown(axes, panel, name):
    colour = 255 * np.array(key(axes[-1])[name].get_facecolor())
    return (np.abs(np.asarray(axes[panel].images[0].get_array()) - colour) < 1).all(-1)


def test_scenarios_show_their_new_land_or_its_share_of_runs():
    axes = ensemble(MAPS).isel(run=0).urban.plot.scenarios(ax=Figure().subplots(1, 2))
    assert [own.get_title("left") for own in axes] == ["trend, 2000-2010", "compact, 2000-2010"]
    np.testing.assert_array_equal([shown(axes, i, "new urban land") for i in (0, 1)], NEW[:, 0])
    axes = ensemble(MAPS).urban.plot.scenarios(ax=Figure().subplots(1, 2))
    np.testing.assert_array_equal(shown(axes, 1, "new in 25-50 % of runs"), NEW[1].sum(0) == 2)


def test_differences_show_who_builds_where():
    axes = ensemble(MAPS).isel(run=0).urban.plot.differences(reference="compact", ax=Figure().subplots())
    trend, compact = NEW[:, 0]
    np.testing.assert_array_equal(shown(axes, 0, "new only here"), trend & ~compact)
    np.testing.assert_array_equal(shown(axes, 0, "new only in compact"), compact & ~trend)
    np.testing.assert_array_equal(shown(axes, 0, "new in both"), compact & trend)
    others = (MAPS[0, 0, -1] != MAPS[1, 0, -1]) & ~trend & ~compact
    np.testing.assert_array_equal(shown(axes, 0, "another class differs"), others)
    axes = ensemble(MAPS).urban.plot.differences(ax=Figure().subplots())
    np.testing.assert_array_equal(shown(axes, 0, "likelier here, by over 25 points"), NEW[1].sum(0) > NEW[0].sum(0) + 1)
    with pytest.raises(InputError, match="2 or more scenarios"):
        landscape().urban.plot.differences()


def test_areas_draw_each_scenario_within_the_range_of_its_runs():
    ax = ensemble(MAPS).urban.plot.areas(classes="urban", units="cells", ax=Figure().subplots())
    assert list(key(ax)) == ["trend", "compact", "range of the runs"]
    for line, band, cells in zip(ax.lines, ax.collections, (MAPS == URBAN).sum((3, 4)), strict=True):
        np.testing.assert_allclose(line.get_ydata(), cells.mean(0))
        assert set(band.get_paths()[0].vertices[:, 1]) == {*cells.min(0), *cells.max(0)}


def test_reliability_leaves_out_empty_bins_and_refuses_percentages():
    table = pd.DataFrame({"probability": [0.9, np.nan, 0.1], "observed": [0.6, np.nan, 0.2], "cells": [40, 0, 1200]})
    ax = plot.reliability(table, ax=Figure().subplots())
    assert ax.lines[0].get_xydata().tolist() == [[0.1, 0.2], [0.9, 0.6]]
    assert [text.get_text() for text in ax.texts] == ["1,200", "40"]
    with pytest.raises(InputError, match="from 0 to 1"):
        plot.reliability(table * 100)
