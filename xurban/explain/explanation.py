"""The questions that can be put to a fitted model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..drivers.context import families
from ..engine.rule import Setup
from ..errors import InputError, listed, one_of, optional, whole
from ..fit import DEVICES, LARGEST_SEED
from ..io import landscape
from ..io.grid import Grid
from ..models.convolutional import Convolutional
from ..models.display import summary_html
from ..models.fitted import FittedModel
from ..models.rule import ModelRule
from ..models.seaf import SEAF
from ..potential import plain_setup
from .attention import attention_maps, cell_at
from .effects import Groups, grouped, permutation_importance, response_curve
from .fusion import weight_maps, weights_by_zone
from .probe import PLACELESS, Probe
from .sample import NEIGHBOURS, Sample
from .shapley import ShapValues, shap_values


def explain(
    ds: xr.Dataset,
    model: FittedModel,
    *,
    start: int | None = None,
    end: int | None = None,
    to: str | None = None,
    groups: Mapping[str, Iterable[str]] | None = None,
    samples: int = 2000,
    seed: int = 0,
    device: str = "auto",
) -> Explanation:
    """Ask a model what its potential depends on. Nothing is read until a method of the result is called.

    Parameters
    ----------
    model
        What `fit` returned.
    start, end
        The model sees the landscape of `start`, and `end` tells which cells changed. By default
        they are the fit period; with only `start` given, `end` is the next map.
    to
        For a model of all classes: the class whose gain is explained. By default the urban one.
    groups
        Drivers to treat as one, such as `{"terrain": ["elevation", "slope"]}`. Each other driver is
        a group, and so are the "neighbouring states". By default the scales of each of "auto"'s own layers
        form a group.
    samples
        The most cells to question the model on: half that changed, and half that did not.
    seed, device
        As in `fit`.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("synthetic")
    >>> ds.urban.explain(ds.urban.fit("logistic", end=2010)).importance().index[0]
    'neighbouring states'
    """
    if not isinstance(model, FittedModel):
        raise InputError(f"model must be what fit returned, not {model!r}. Call ds.urban.fit first.")
    rule, setup = plain_setup(ds, model, one_of("device", device, DEVICES))
    first = landscape.map_year(ds, "start", model.history.start if start is None else start, 0)
    later = [year for year in landscape.years_of(ds) if year > first]
    if end is not None:
        if (end := landscape.map_year(ds, "end", end, -1)) <= first:
            raise InputError(f"end={end} is not after start={first}, so nothing has changed by then.")
    elif later:
        end = model.history.end if start is None and model.history.end in later else later[0]
    return Explanation(
        ds=ds,
        model=model,
        start=first,
        end=end,
        to=one_of("class for to=:", model.history.target if to is None else to, model.targets),
        groups=grouped([*model.inputs, NEIGHBOURS], families(model.context) if groups is None else groups),
        samples=whole("samples", samples, 4),
        seed=whole("seed", seed, 0, LARGEST_SEED),
        rule=rule,
        setup=setup,
    )


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """What `explain` returns. The sample is taken once, on first use; no result depends on the chunks."""

    ds: xr.Dataset
    model: FittedModel
    start: int
    end: int | None  # None if no map follows `start`
    to: str
    groups: Groups
    samples: int
    seed: int
    rule: ModelRule
    setup: Setup

    def importance(self, repeats: int = 5) -> pd.DataFrame:
        """Grouped permutation importance, largest first.

        Returns
        -------
        By group: `importance`, the area under the ROC curve that is lost when the group is shuffled
        among the sampled cells; its `std` over the `repeats`; and the `auc` with nothing shuffled.
        """
        repeats = whole("repeats", repeats, 2, 1000)
        return permutation_importance(self._probe, self.groups, repeats, np.random.default_rng(self.seed))

    def response(self, drivers: Any = None, *, points: int = 15, cells: int = 400) -> pd.DataFrame:
        """Response curves: the landscape's mean potential if a driver had one value everywhere.

        Parameters
        ----------
        drivers
            A name, several, or `{name: values}`. By default all, and the "neighbouring states",
            whose value is the class's share of the window.
        points
            The most values on a curve. They are quantiles of the sample, from 1 % to 99 %.
        cells
            The most sampled cells to average over.

        Returns
        -------
        A row for each `driver` and `value`, with the `potential` and whether it is `categorical`.
        """
        points, cells = whole("points", points, 2, 1000), whole("cells", cells, 2)
        inputs = [*self.model.inputs, NEIGHBOURS]
        names = [one_of("driver", name, inputs) for name in listed(inputs if drivers is None else drivers)]
        if not names:
            raise InputError(f"drivers is empty. Choose from: {', '.join(inputs)}.")
        values = drivers if isinstance(drivers, Mapping) else {}
        chosen = self._probe.sample.some(cells, np.random.default_rng(self.seed))
        curves = [response_curve(self._probe, chosen, name, values.get(name), points) for name in dict.fromkeys(names)]
        return pd.concat(curves, ignore_index=True)

    def shap(self, cells: int = 200, *, background: int = 32, coalitions: int | None = None) -> ShapValues:
        """What each group adds to the potential of single cells. It needs the shap package.

        Parameters
        ----------
        cells, background
            The most sampled cells to explain, and the most whose inputs stand in for absent groups.
        coalitions
            The most sets of groups to try for a cell: by default 128 more than twice the groups,
            which is all of them, and exact, up to seven groups.
        """
        cells, background, fewest = whole("cells", cells, 2), whole("background", background, 2), 2 * len(self.groups)
        coalitions = whole("coalitions", fewest + 128 if coalitions is None else coalitions, fewest)
        optional("shap", "shap")  # before the landscape is read
        rng, sample = np.random.default_rng(self.seed), self._probe.sample
        chosen = sample.some(cells, rng), sample.some(background, rng)
        return shap_values(self._probe, self.groups, *chosen, coalitions, self.seed)

    def attention(
        self, row: int | None = None, column: int | None = None, *, x: float | None = None, y: float | None = None
    ) -> xr.Dataset:
        """For the SEAF family: the attention coefficients, 0 to 1, in the window of one cell at `start`.

        Returns
        -------
        The window's `landuse`, and a map for each path: `suitability` and `neighbourhood`, or `joint`.
        """
        return attention_maps(self.ds, self.model, self.rule, self.start, cell_at(Grid.of(self.ds), row, column, x, y))

    def fusion_weights(self) -> xr.Dataset:
        """For `seaf`: lazy maps of `w_ls` and `w_ne`, which sum to one, on the cells convertible at `start`."""
        return weight_maps(self.ds, self.model, self.rule, self.start)

    def fusion_by_zone(self, zones: Any = None) -> pd.DataFrame:
        """For `seaf`: the fusion weights in each zone, as `simulate` takes zones; by default in the whole landscape.

        Returns
        -------
        The convertible `cells`, their mean `w_ls` and `w_ne`, how many have the `higher_w_ls` and how
        many the `higher_w_ne`, and the `urban_share` of the zone's land.
        """
        return weights_by_zone(self.ds, self.model, self.rule, self.start, zones)

    @cached_property
    def _probe(self) -> Probe:
        if self.end is None:
            raise InputError(f"No map follows start={self.start} to tell which cells changed. Choose an earlier start.")
        sample = Sample.take(self.ds, self.model, self.rule, self.to, (self.start, self.end), self.samples, self.seed)
        return Probe(sample, self.rule, self.setup, self.model.targets.index(self.to), self.model.name in PLACELESS)

    @property
    def _facts(self) -> dict[str, str]:
        methods = ["importance", "response", "shap"] * (self.end is not None)
        methods += ["attention"] * isinstance(self.model.model, Convolutional)
        methods += ["fusion_weights", "fusion_by_zone"] * isinstance(self.model.model, SEAF)
        period = f"{self.start}-{self.end}" if self.end else str(self.start)
        return {
            "Gain of": self.to,
            "Period": period + " (in-sample: fitted on later maps)" * (self.start < self.model.history.end),
            "Groups": ", ".join(self.groups),
            "Methods": ", ".join(f"{method}()" for method in methods) or "none, as no map follows start",
        }

    def __repr__(self) -> str:
        return "\n  ".join([f"Explanation of {self.model.name}", *map(": ".join, self._facts.items())])

    def _repr_html_(self) -> str:
        return summary_html(f"Explanation of {self.model.name}", self._facts, {})
