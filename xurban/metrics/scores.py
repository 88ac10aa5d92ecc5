"""The scores of agreement, from a crosstab."""

from __future__ import annotations

import numpy as np

from .baselines import BASELINES, baselines_of
from .change import OUTCOMES, Change
from .crosstab import Counts, Crosstab
from .grouping import group, ratio

BESIDE_BASELINES = ["fom", "overall_accuracy", "kappa"]
Scores = dict[str, np.ndarray]


def scores_of(counts: Counts, change: Change, baselines: bool) -> Scores:
    """Each score by zone."""
    if not baselines:
        return _scores(counts.table, counts.zones.size, change)
    scores = beside_baselines(counts, change)
    keys = {f"{key}_{name}": scores[key][i] for key in BESIDE_BASELINES for i, name in enumerate(BASELINES, 1)}
    return {key: values[0] for key, values in scores.items()} | keys


def beside_baselines(counts: Counts, change: Change) -> Scores:
    """Each score by zone, in a line for the run and one for each of BASELINES."""
    tables, zones = [counts.table, *baselines_of(counts, change)], counts.zones.size
    apart = (table._replace(zone=table.zone + i * zones) for i, table in enumerate(tables))
    scores = _scores(Crosstab(*map(np.concatenate, zip(*apart, strict=True))), len(tables) * zones, change)
    return {key: values.reshape(len(tables), zones) for key, values in scores.items()}


def components(hits: np.ndarray, wrong: np.ndarray, misses: np.ndarray, false_alarms: np.ndarray) -> Scores:
    return {
        "fom": ratio(hits, hits + wrong + misses + false_alarms),
        "hits": hits,
        "wrong_hits": wrong,
        "misses": misses,
        "false_alarms": false_alarms,
    }


def _scores(table: Crosstab, zones: int, change: Change) -> Scores:
    bins = table.zone * len(OUTCOMES) + change.outcomes(table.initial, table.observed, table.simulated)
    outcomes = np.bincount(bins, table.cells, zones * len(OUTCOMES)).reshape(zones, len(OUTCOMES))
    (null, hits, wrong, misses, false_alarms), total = outcomes.T, outcomes.sum(1)
    changed, predicted = hits + wrong + misses, hits + wrong + false_alarms
    agreement = ratio(np.bincount(table.zone, table.cells * (table.observed == table.simulated), zones), total)
    overall_chance, overall_most = ratio(_expected(table, 0 * table.initial, zones), total)
    chance, most = ratio(_expected(table, table.initial, zones), total)
    return components(hits, wrong, misses, false_alarms) | {
        "null_successes": null,
        "producers_accuracy": ratio(hits, changed),
        "users_accuracy": ratio(hits, predicted),
        "overall_accuracy": agreement,
        "kappa": ratio(agreement - overall_chance, 1 - overall_chance),
        "kappa_simulation": ratio(agreement - chance, 1 - chance),
        "kappa_transition": ratio(most - chance, 1 - chance),
        "kappa_transloc": ratio(agreement - chance, most - chance),
        "quantity_disagreement": 1 - overall_most,
        "allocation_disagreement": overall_most - agreement,
        "observed_change": ratio(changed, total),
        "predicted_change": ratio(predicted, total),
        "total_error": ratio(wrong + misses + false_alarms, total),
        "cells": total,
    }


def _expected(table: Crosstab, strata: np.ndarray, zones: int) -> np.ndarray:
    """The cells that agree by chance, and the most that could, given what each stratum became in each map."""
    stratum, _ = group(table.zone, strata)
    ranks, members = group(np.tile(stratum, 2), np.append(table.observed, table.simulated))
    observed, simulated = (np.bincount(line, table.cells, members.size) for line in ranks.reshape(2, -1))
    rows = members % max(stratum.size, 1)
    by_chance = np.nan_to_num(ratio(observed * simulated, np.bincount(stratum, table.cells)[stratum[rows]]))
    return np.array(
        [np.bincount(table.zone[rows], cells, zones) for cells in (by_chance, np.minimum(observed, simulated))]
    )
