"""A ready suitability map as the static part of a classic automaton."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ..errors import InputError
from .classes import Classes
from .classic import Classic
from .protocol import Area, Arrays, Learned, Samples, Traits


@dataclass(frozen=True)
class Suitability(Classic):
    """Suitability from layers of the landscape, such as FLUS's or PLUS's own output, times the neighbourhood.

    Parameters
    ----------
    layers
        The name of the driver that holds urban suitability, or one for each class that may change:
        `{"urban": "p_urban", "forest": "p_forest"}`. Values are zero or more; missing ones count as zero.
    window, neighbourhood, weights, alpha
        As in `Classic`.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("synthetic", size=100)
    >>> ds["near_roads"] = 1 / (100 + ds["to_roads"])
    >>> ds.urban.fit(Suitability("near_roads")).drivers
    ['near_roads']
    """

    layers: str | Mapping[str, str]

    # `fit` learns only the demand; the sample shows whether the layers have values.
    sample_rate: ClassVar[float] = 0
    max_samples: ClassVar[int] = 2000

    def __post_init__(self) -> None:
        super().__post_init__()
        names = self.layers.values() if isinstance(self.layers, Mapping) else [self.layers]
        if not names or not all(isinstance(name, str) for name in names):
            raise InputError(
                "Suitability takes the name of a layer of the landscape, or one for each class. Add the map "
                "first, as in open_landscape(..., drivers={'suitability': path})."
            )

    @property
    def traits(self) -> Traits:
        by_class = isinstance(self.layers, Mapping)
        return replace(
            super().traits,
            changes=("all", "urban") if by_class and len(self.layers) > 1 else ("urban", "all"),
            drivers=self.drivers,
        )

    @property
    def drivers(self) -> list[str]:
        return [self.layers] if isinstance(self.layers, str) else list(dict.fromkeys(self.layers.values()))

    def learn(self, samples: Samples, seed: int, device: str) -> Arrays:
        self._by_target(samples.classes)
        return {}

    def static(self, learned: Learned, area: Area) -> np.ndarray:
        given = dict(zip(self.drivers, area.features.drivers, strict=True))
        layers = np.array([given[name] for name in self._by_target(learned.classes)], np.float32)
        layers[~(np.isfinite(layers) & learned.classes.may_change[area.state])] = 0
        if layers.min() < 0:
            raise InputError(
                f"The suitability {self.layers!r} has the value {layers.min():g}; it must be zero or more."
            )
        return layers

    def _by_target(self, classes: Classes) -> list[str]:
        if isinstance(self.layers, str) and classes.change == "urban":
            return [self.layers]
        named = {} if isinstance(self.layers, str) else self.layers
        layers = {classes.position("Suitability", name): layer for name, layer in named.items()}
        if lacking := [classes.names[target] for target in classes.targets if target not in layers]:
            raise InputError(f"Suitability has no layer for {lacking}. Give each class one, or freeze it.")
        return [layers[target] for target in classes.targets]
