"""The factors of equation 5, for one strip of parcels. Tables are by (class, parcel)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..access import formulas
from ..io.legend import Legend
from ..models.fitted import FittedModel
from ..models.scaling import Features
from ..models.vca import AVCA, VCA
from .field import PRECISION, Field
from .fit import own_inputs

SQUARE_KILOMETRE = 1e6


@dataclass(frozen=True, eq=False)
class Scorer:
    """A fitted model on a field. Layers are given in the landscape's order."""

    field: Field
    fitted: FittedModel
    legend: Legend
    zones: np.ndarray | None  # of the travel times, in the field's order
    sized: bool  # whether a parcel's own size was known at the start

    @property
    def model(self) -> VCA:
        assert isinstance(self.fitted.model, VCA)
        return self.fitted.model

    @property
    def access(self) -> AVCA:
        assert isinstance(self.fitted.model, AVCA)
        return self.fitted.model

    @cached_property
    def _sizes(self) -> np.ndarray:
        area = self.field.points[3] / PRECISION
        return area if self.sized else np.full_like(area, np.median(area))

    @cached_property
    def smallness(self) -> np.ndarray:
        """What equation 7 multiplies a parcel's sums by: 1 / S_i / (S_max / S_min), with the floor under areas."""
        area = np.maximum(self._sizes, self.model.area_floor or np.median(self._sizes))
        return area.min() / area.max() / area / PRECISION

    def suitability(self, strip: slice, drivers: list[np.ndarray]) -> np.ndarray:
        field, names = self.field, list(self.fitted.history.classes or ())
        own = own_inputs(self._sizes[strip], field.initial[strip], self.legend, names)
        features = Features(self.fitted.scales, [*(layer[field.rows[strip]] for layer in drivers), *own], own[0].shape)
        shares = self.model.suitability(self.fitted.arrays, features.stack(), len(names))
        return shares[list(map(names.index, self.legend.names))]

    def neighbourhood(self, strip: slice, sums: np.ndarray) -> np.ndarray:
        """It is right for every class but a parcel's own, which it cannot move to."""
        return (sums * self.smallness[strip]).astype(np.float32)

    def local(self, strip: slice, types: Sequence[str], layers: list[np.ndarray]) -> np.ndarray:
        metres = {kind: layer[self.field.rows[strip]] for kind, layer in zip(types, layers, strict=True)}
        kind, distance = formulas.nearest_road(metres, self.access.rings)
        terms = self.access.road_terms(self.legend.names, formulas.road_types(types))
        return np.array([formulas.local(kind, distance, *own) for own in terms.swapaxes(0, 1)], np.float32)

    def impedance(self, minutes: np.ndarray) -> np.ndarray:
        return formulas.impedance(minutes, self.access.beta)

    def zonal(self, impedance: np.ndarray, state: np.ndarray) -> np.ndarray:
        """By (class, zone), as a share of each class's highest."""
        assert self.zones is not None
        size = self.field.classes
        land = np.bincount(self.zones * size + state, self.field.area, len(impedance) * size).reshape(-1, size)
        reached = formulas.reached(impedance, land / SQUARE_KILOMETRE).T
        return (reached / np.maximum(reached.max(1, keepdims=True), 1e-300)).astype(np.float32)

    def accessibility(self, strip: slice, local: np.ndarray | None, zonal: np.ndarray | None) -> np.ndarray | float:
        """Equation 2. A part that the landscape lacks counts as one."""
        if local is None and zonal is None:
            return 1.0
        share = self.access.local_share
        near = 1.0 if local is None else local**share
        return near if zonal is None or self.zones is None else near * (zonal ** (1 - share))[:, self.zones[strip]]

    def potential(
        self,
        strip: slice,
        suitability: np.ndarray,
        sums: np.ndarray,
        local: np.ndarray | None,
        zonal: np.ndarray | None,
    ) -> np.ndarray:
        return suitability * self.neighbourhood(strip, sums) * self.accessibility(strip, local, zonal)
