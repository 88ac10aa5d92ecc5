"""An MkDocs hook: `<!-- api: NAME -->` becomes the reference of all public names in NAME, so that none is forgotten."""

from __future__ import annotations

import importlib
import inspect
import re
from typing import Any

import xarray as xr

import xurban


def on_page_markdown(markdown: str, **_: Any) -> str:
    return re.sub(r"<!-- api: (\S+) -->", lambda found: "\n".join(_entries(found[1])), markdown)


def _entries(owner: str) -> list[str]:
    if owner == "ds.urban":
        members = {name: own for name, own in vars(xurban.UrbanAccessor).items() if not name.startswith("_")}
    elif owner == "ds.urban.plot":
        members = vars(xr.Dataset().urban.plot)
    else:
        module = importlib.import_module(owner)
        members = {name: getattr(module, name) for name in module.__all__}
    return [
        _entry(owner, name, own)
        for name, own in sorted(members.items(), key=lambda item: item[0].lower())
        if callable(own) and own.__module__.startswith("xurban") and own is not xurban.UrbanAccessor
    ]


def _entry(owner: str, name: str, own: Any) -> str:
    own = inspect.unwrap(own)
    if "<locals>" in own.__qualname__:  # made at run time, so mkdocstrings cannot find it in the source
        parameters = inspect.signature(own).parameters.values()
        signature = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
        heading = f"## {owner}.{name} {{data-toc-label={name}}}"
        return f"{heading}\n\n```python\n{name}{signature}\n```\n\n{inspect.getdoc(own)}\n"
    options = f"{{heading: {owner}.{name}, toc_label: {name}}}"
    return f"::: {own.__module__}.{own.__qualname__}\n    options: {options}\n"
