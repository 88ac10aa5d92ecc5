"""A fitted model as HTML, for notebooks."""

from __future__ import annotations

from collections.abc import Mapping
from html import escape
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from .fitted import FittedModel

MOST_ROWS = 60


def as_html(fitted: FittedModel) -> str:
    """The fit period, drivers, options and tables of a model."""
    facts = {
        "Fitted on": fitted.history,
        "Change to": ", ".join(fitted.targets),
        "Drivers": ", ".join(fitted.drivers) or "none",
        "Options": ", ".join(f"{option}={value!r}" for option, value in fitted.options.items()) or "none",
    }
    if fitted.pattern:
        facts["Pattern"] = repr(fitted.pattern)
    return summary_html(f"Model: {fitted.name}", facts, fitted.tables)


def summary_html(title: str, facts: Mapping[str, object], tables: Mapping[str, Any]) -> str:
    """A title, a list of facts, and tables that fold away. All of it stays text, whatever it holds."""
    left = 'style="text-align:left"'
    rows = "".join(
        f"<tr><th {left}>{escape(name)}</th><td {left}>{escape(str(fact))}</td></tr>" for name, fact in facts.items()
    )
    folded = "".join(
        f"<details open><summary>{escape(str(name))}</summary>{_table(table)}</details>"
        for name, table in tables.items()
    )
    # The classes keep MathJax from reading what lies between two dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><strong>{escape(title)}</strong>'
        f"<table>{rows}</table>{folded}</div>"
    )


def _table(table: Any) -> str:
    if not isinstance(table, pd.Series | pd.DataFrame):
        return f"<pre>{escape(str(table))}</pre>"
    return pd.DataFrame(table).to_html(border=0, max_rows=MOST_ROWS, float_format="{:.4g}".format)
