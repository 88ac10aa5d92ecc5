"""The transition potential: what the first step of a run ranks."""

from __future__ import annotations

from operator import getitem

import numpy as np
import xarray as xr

from .blocks import Block, Graph, inner
from .engine.plan import Ground
from .engine.rule import Policy, Setup
from .engine.score import score_all, site_of
from .errors import one_of
from .fit import DEVICES, fit_up_to
from .io import landscape
from .io.grid import Grid
from .io.layers import located
from .kernels.ranking import NOISE_LEVELS
from .members import blocks_for
from .models.fitted import FittedModel
from .models.inputs import input_layers
from .models.protocol import Model, traits_of
from .models.rule import ModelRule
from .vca.fit import require_suited
from .vca.potential import factors


def potential(
    ds: xr.Dataset, model: FittedModel | Model | str, year: int | None = None, *, device: str = "auto"
) -> xr.DataArray:
    """The scores that a run from `year` ranks in its first step, before the random factor.

    Parameters
    ----------
    model
        What `fit` returned. A name or an unfitted model is fitted on the maps up to `year`.
    year
        A year that has a map; by default the last. Nothing after it is read.
    device
        As in `simulate`.

    Returns
    -------
    A lazy map (y, x), or (to, y, x) by class name for a model of all classes; (to, parcel) for parcels.
    It is NaN where a cell cannot change, or has that class already.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("synthetic", size=100)
    >>> ds.urban.potential("flus", 2010)["to"].values.tolist()
    ['farmland', 'forest', 'urban']
    """
    legend, year = landscape.legend_of(ds), landscape.map_year(ds, "year", year, -1)
    one_of("device", device, DEVICES)
    landscape.require_unsmoothed(ds, "year", year)
    if not isinstance(model, FittedModel):
        model = fit_up_to(ds, model, year, 0, device)
    if landscape.has_parcels(ds):
        return factors(ds, model, year)["potential"]
    grid, (rule, setup) = Grid.of(ds), plain_setup(ds, model, device)
    initial = landscape.map_of(ds, year)
    drivers = {(name,): layer for name, layer in input_layers(ds, model, year).items()}
    blocks = blocks_for(initial, rule)
    ground = Ground(legend, blocks, tuple(blocks), initial, drivers)

    graph = Graph(blocks, "potential", setup.identity, legend, [initial, *drivers.values()])
    shared, state = graph.share("setup", setup), graph.keep("state", ground.first_state(graph, rule.halo))
    static = ground.static(graph, tuple(drivers), rule.driver_halo, shared, state)
    scored = graph.map("score", block_potential, graph.each, shared, static, state)
    attrs = {"long_name": "transition potential", "model": model.name, "fit_end": model.history.end, "year": year}
    if model.change == "urban":
        return located("potential", graph.array("potential", graph.parts(getitem, scored, 0), np.float32), grid, attrs)
    # A class may be frozen here that was not where the model was fitted.
    open_to = {i: name for i, name in enumerate(model.targets) if setup.groups[setup.targets[i]] >= 0}
    layers = graph.stack("potential", [graph.parts(getitem, scored, target) for target in open_to], np.float32)
    return located("potential", layers, grid, attrs, "to").assign_coords(to=list(open_to.values()))


def plain_setup(ds: xr.Dataset, model: FittedModel, device: str) -> tuple[ModelRule, Setup]:
    """A run without a random factor, costs or zones. A cell that may seed a patch scores its mean."""
    require_suited(ds, model.model)
    legend, grid = landscape.legend_of(ds), Grid.of(ds)
    rule = ModelRule(model, legend, grid, device)
    return rule, Setup(
        rule=rule,
        groups=np.where(rule.learned.classes.may_change, 0, -1).astype(np.int16),
        targets=legend.bytes_of(model.history.target_codes(legend)),
        factors=np.ones(NOISE_LEVELS, np.float32),
        seed=0,
        grid_width=grid.shape[1],
        identity=f"{rule.learned.digest} {id(type(model.model))} {grid.transform[:6]} {device}",
        seeding=traits_of(model.model).seeding,
        noise=False,
    )


def block_potential(
    block: Block, setup: Setup, static: np.ndarray, state: np.ndarray, skipped: np.ndarray | None = None
) -> np.ndarray:
    """(target, row, column), from the engine's own first step. `skipped` cells are not scored."""
    scored = score_all(site_of(block, setup, Policy(), state, skipped), setup, static, state, 0)
    own, cells = inner(state, setup.rule.halo), scored.scores.cells
    values = np.zeros((setup.targets.size, *own.shape), np.float32)
    values[:, cells >> 16, cells & 0xFFFF] = scored.noisy.view(np.float32)
    np.copyto(values, np.nan, where=(setup.groups < 0)[own] | (own == setup.targets[:, np.newaxis, np.newaxis]))
    return values
