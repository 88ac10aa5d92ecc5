"""From a study's results to the file."""

from __future__ import annotations

import base64
import hashlib
import math
import os
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import xarray as xr

from ..files import drafted, new_file
from ..io import landscape
from ..models.fitted import FittedModel
from ..plot.parcels import burner
from .data import data_section
from .drivers import drivers_section, require_model
from .images import OnGrid
from .runs import require_run
from .scenarios import scenarios_section
from .validation import named_runs, validation_section


def write_report(
    ds: xr.Dataset,
    path: str | os.PathLike,
    *,
    model: FittedModel | None = None,
    validation: xr.Dataset | Mapping[Any, xr.Dataset] | None = None,
    scenarios: xr.Dataset | None = None,
    title: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a study as one HTML file that works offline, and return its path.

    It shows the landscape and its data check, and a section for each result that is given.

    Parameters
    ----------
    model
        What `fit` returned, for the section on drivers.
    validation
        A run over a period that has an observed map, or several by name.
    scenarios
        A run into the future, with or without scenarios and runs.
    title
        By default made from the landscape's `title` attribute.
    """
    import jinja2

    landscape.legend_of(ds)
    if model is not None:
        require_model(ds, model)
    runs = None if validation is None else named_runs(ds, validation)
    if scenarios is not None:
        require_run(ds, scenarios, "scenarios")
    target, place = new_file(path, overwrite, ".html", ".htm"), ds.attrs.get("title")

    on_grid: OnGrid = burner(ds) if landscape.has_parcels(ds) else lambda given: given
    data = data_section(ds, on_grid)
    sections = {
        "data": data,
        "validation": runs and validation_section(ds, runs, on_grid, scenarios),
        "drivers": model and drivers_section(ds, model),
        "future": None if scenarios is None else scenarios_section(ds, scenarios, data["areas"], on_grid),
    }
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    templates.filters |= {"figure": _figure, "amount": _amount, "percent": _percent}
    templates.filters["area"] = lambda value, sign="": _figure(value, f"{sign},.{data['decimals']}f")
    script = templates.get_template("controls.js").render()
    page = templates.get_template("page.html").render(
        sections,
        title=title or (f"{place}: land-use change" if place else "Land-use change"),
        version=metadata.version("xurban"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with drafted(target) as draft:
        draft.write_bytes(page.encode(errors="replace"))
    return target


def _figure(value: float, form: str = ".3f") -> str:
    """A number with a true minus sign, which a zero never has; a dash if it is undefined."""
    if not math.isfinite(value):
        return "\N{EN DASH}"
    text = format(value, form)
    return (text if text.strip("+-0.") else text.lstrip("+-")).replace("-", "\N{MINUS SIGN}")


def _amount(value: float, sign: str = "") -> str:
    """Three digits, or all of those before the point."""
    return _figure(value, f"{sign},.0f" if abs(value) >= 100 else f"{sign}.3g")


def _percent(share: float, digits: int = 0) -> str:
    return _figure(100 * share, f".{digits}f") + "\N{NO-BREAK SPACE}%" * math.isfinite(share)
