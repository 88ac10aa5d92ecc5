"""The tables that judge a run, and how they are shown."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from .baselines import BASELINES
from .change import Change
from .crosstab import Counts
from .scores import beside_baselines

HEADINGS = {
    "scores": "The run beside three baselines",
    "confusion": "Land by observed and simulated class",
    "by_resolution": "The figure of merit in coarser cells",
    "pattern": "Growth and form",
    "zones": "By zone",
}
ZONE_COLUMNS = ["fom", "fom_random", "fom_neighbourhood", "observed_change", "predicted_change", "mei", "mei_observed"]
MOST_ROWS = 60
NOTABLE = 0.05  # of the urban growth, on frozen classes


@dataclass(frozen=True, repr=False, eq=False)
class Assessment:
    """What `ds.urban.assess` returns. `zones` has all the columns of `evaluate`, or is None; parcels have no
    `by_resolution` or `pattern`."""

    title: str
    caveats: list[str]
    scores: pd.DataFrame
    confusion: pd.DataFrame
    by_resolution: pd.DataFrame | None
    pattern: pd.DataFrame | None
    zones: pd.DataFrame | None

    def __repr__(self) -> str:
        notes = [textwrap.fill(sentence, 100, initial_indent="! ", subsequent_indent="  ") for sentence in self.caveats]
        with pd.option_context("display.unicode.east_asian_width", True):
            tables = [f"{heading}\n{table.to_string(max_rows=MOST_ROWS)}" for heading, table in self._shown().items()]
        return "\n\n".join(["\n".join([self.title, *notes]), *tables])

    def _repr_html_(self) -> str:
        notes = "".join(f"<li>{escape(sentence)}</li>" for sentence in self.caveats)
        tables = (f"<h4>{heading}</h4>{table.to_html(max_rows=MOST_ROWS)}" for heading, table in self._shown().items())
        return f"<div><h3>{escape(self.title)}</h3><ul>{notes}</ul>{''.join(tables)}</div>"

    def _shown(self) -> dict[str, pd.DataFrame]:
        tables: dict[str, Any] = vars(self) | {"zones": None if self.zones is None else self.zones.filter(ZONE_COLUMNS)}
        return {
            f"{heading} (.{name})": tables[name].map(figure)
            for name, heading in HEADINGS.items()
            if tables[name] is not None
        }


def figure(value: float) -> str:
    if np.isnan(value):
        return "-"
    value = round(value, 9) + 0  # so that rounding errors do not show as -0.000
    return f"{value:,.0f}" if value == round(value) or abs(value) >= 1000 else f"{value:.3f}"


def score_table(counts: Counts, change: Change) -> pd.DataFrame:
    """The run beside the baselines."""
    lines = {key: values[:, 0] for key, values in beside_baselines(counts, change).items()}
    return pd.DataFrame(lines, ["simulated", *BASELINES]).T


def left_out(counts: Counts, change: Change) -> list[str]:
    """The real urban growth that a score of urban gain does not see."""
    table = counts.table
    frozen = table.cells[np.isin(table.initial, change.frozen) & np.isin(table.observed, change.urban)].sum()
    share = frozen / max(frozen + table.cells[change.between(table.initial, table.observed)].sum(), 1)
    sentence = f"{share:.0%} of the real urban growth was on frozen classes. It is not simulated, and not scored."
    return [sentence] if share >= NOTABLE else []


def findings(scores: pd.DataFrame) -> list[str]:
    """Where the run does not beat a baseline."""
    fom, accuracy, sentences = scores.loc["fom"], scores.loc["overall_accuracy"], []
    if not scores.at["observed_change", "simulated"] > 0:
        return ["No change was observed on the scored land, so there is nothing to hit."]
    for name, way in [("random", "at random"), ("neighbourhood", "by the neighbourhood's share alone")]:
        if fom["simulated"] <= fom[name]:
            sentences.append(
                f"The same change placed {way} has FoM {fom[name]:.3f}, and the run {fom['simulated']:.3f}."
            )
    if accuracy["simulated"] <= accuracy["no_change"]:
        sentences.append(
            f"Predicting no change has an overall accuracy of {accuracy['no_change']:.1%}, and the run "
            f"{accuracy['simulated']:.1%}, so accuracy and kappa are no evidence of skill."
        )
    return sentences
