"""Starting, resuming, extending or replacing a stored run."""

from __future__ import annotations

from dataclasses import replace

import xarray as xr

from ..errors import InputError
from ..io import store
from ..io.folder import Folder
from ..io.landscape import years_of
from . import manifest
from .checkpoint import Checkpoint
from .plan import Plan
from .stepwise import run_stepwise


def stored_run(
    plan: Plan, layout: xr.Dataset, settings: manifest.Facts, folder: Folder, overwrite: bool, progress: bool
) -> xr.Dataset:
    """Complete the run in `folder`, and open it. `layout` is the result without its values."""
    years = years_of(layout)
    names = [f"step {i + 1} (to {years[i // plan.steps_a_map + 1]})" for i in range(len(plan.steps))]
    facts = manifest.describe(plan, settings, names)
    # With `overwrite`, an unfinished run of the same content is still resumed.
    replacing = overwrite and store.COMPLETE_THROUGH in folder.attrs()
    try:
        if not replacing:
            _complete(plan, layout, facts, folder, progress)
    except manifest.OtherRun:
        if not overwrite:
            raise
        replacing = True
    if replacing:
        folder.require_replaceable()
        if not folder.holds_run() and "model" not in folder.attrs():
            raise InputError(f"{folder.url} holds a landscape, which a run does not replace. Choose another store.")
        # The old store stays until the new one is complete: the run may be reading from it.
        successor = folder.beside(f"new-{manifest.digest(facts)}")
        _complete(plan, layout, facts, successor, progress)
        folder.replace_with(successor)
    return store.read(folder).sel(year=years).assign_attrs(layout.attrs)


def _complete(
    plan: Plan, layout: xr.Dataset, facts: tuple[manifest.Facts, list[manifest.Facts]], folder: Folder, progress: bool
) -> None:
    years = years_of(layout)
    blocks = manifest.claim(folder, *facts, plan.blocks)
    if folder.attrs().get(store.COMPLETE_THROUGH, years[0]) >= years[-1]:
        return
    stamp = manifest.stamp(folder)
    if blocks != plan.blocks:  # the run began with other chunks
        land = {block for own in plan.land for block in blocks.touching(own.window)}
        plan = replace(plan, blocks=blocks, land=tuple(sorted(land)))
    if store.stored_years(folder) < len(years):
        store.write_layout(layout.chunk(dict(zip("yx", blocks.chunks, strict=True))), folder, stamp)
    run_stepwise(plan, Checkpoint(folder, blocks, plan.legend, plan.setup.rule.halo), progress)
    if store.stored_years(folder) == len(years):
        store.mark_complete(folder, years[-1])
