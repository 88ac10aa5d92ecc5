"""Starting, resuming, extending or replacing a stored run."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from ..io import store
from ..io.folder import Folder
from ..io.landscape import years_of
from . import manifest
from .checkpoint import Checkpoint
from .plan import Ground, Plan
from .stepwise import run_stepwise


def stored_runs(
    ground: Ground,
    plans: Sequence[Plan],
    layout: xr.Dataset,
    settings: manifest.Facts,
    folder: Folder,
    overwrite: bool,
    progress: bool,
) -> xr.Dataset:
    """Complete the runs in `folder`, and open them. `layout` is the result without its values."""
    years = years_of(layout)
    names = [f"step {i + 1} (to {years[i // ground.steps_a_map + 1]})" for i in range(len(plans[0].steps))]
    facts = manifest.describe(ground, plans, settings, names)
    # With `overwrite`, an unfinished run of the same content is still resumed.
    replacing = overwrite and store.COMPLETE_THROUGH in folder.attrs()
    try:
        if not replacing:
            _complete(ground, plans, layout, facts, folder, progress)
    except manifest.OtherRun:
        if not overwrite:
            raise
        replacing = True
    if replacing:
        folder.require_replaceable_by_run()
        # The old store stays until the new one is complete: the run may be reading from it.
        successor = folder.beside(f"new-{manifest.digest(facts)}")
        _complete(ground, plans, layout, facts, successor, progress)
        folder.replace_with(successor)
    return store.read(folder).sel(year=years).assign_attrs(layout.attrs)


def _complete(
    ground: Ground,
    plans: Sequence[Plan],
    layout: xr.Dataset,
    facts: tuple[manifest.Facts, list[manifest.Facts]],
    folder: Folder,
    progress: bool,
) -> None:
    years = years_of(layout)
    blocks = manifest.claim(folder, *facts, ground.blocks)
    if folder.attrs().get(store.COMPLETE_THROUGH, years[0]) >= years[-1]:
        return
    stamp = manifest.stamp(folder)
    if blocks != ground.blocks:  # the run began with other chunks
        land = {block for own in ground.land for block in blocks.touching(own.window)}
        ground = replace(ground, blocks=blocks, land=tuple(sorted(land)))
    if store.stored_years(folder) < len(years):
        store.write_layout(layout.chunk(dict(zip("yx", blocks.chunks, strict=True))), folder, stamp)
    static_names: dict[Hashable, str] = {}  # by the first step that needs them
    for number, plan in enumerate(plans):
        for step in range(len(plan.steps)):
            static_names.setdefault(plan.static_key(step), f"static-{step}" + (f"-{number}" if number else ""))
    for plan, member in zip(plans, np.ndindex(layout["landuse"].shape[:-3]), strict=True):
        checkpoint = Checkpoint(folder, blocks, ground.legend, plan.setup.rule.halo, member)
        run_stepwise(ground, plan, checkpoint, static_names, progress)
    if store.stored_years(folder) == len(years):
        store.mark_complete(folder, years[-1])
