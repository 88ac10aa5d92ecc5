"""A run, as the engine sees it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..blocks import Block, Blocks, Graph, Layer, Node
from ..io.legend import Legend
from .rule import Policy, Setup
from .score import static_of

# An input layer's name, and whatever tells its versions apart, such as a date.
DriverKey = tuple[Any, ...]


class Step(NamedTuple):
    counts: np.ndarray  # cells to move, by (origin, target)
    drivers: tuple[DriverKey, ...]
    policy: Policy = Policy()  # the same object for as long as it holds


@dataclass(frozen=True)
class Ground:
    """What the runs of an ensemble or of several scenarios share. Their rules have the same halo."""

    legend: Legend
    blocks: Blocks
    land: tuple[Block, ...]  # the blocks that are not all nodata; no other is read again
    initial: Layer
    drivers: Mapping[DriverKey, Layer]
    closed: Layer | None = None
    zones: Layer | None = None
    areas: Layer | None = None  # a bit for each area that a rule speaks of
    steps_a_map: int = 1  # the result holds the start, and the state after every so many steps

    @property
    def site_layers(self) -> dict[str, Layer]:
        layers = {"closed": self.closed, "zones": self.zones, "areas": self.areas}
        return {name: layer for name, layer in layers.items() if layer is not None}

    def read(self, graph: Graph, name: str, layer: Layer) -> dict[Block, Node]:
        return graph.read(name, layer, self.land)

    def first_state(self, graph: Graph, halo: int) -> dict[Block, Node]:
        """The padded state bytes at the start."""
        encoded = graph.map("encode", self.legend.encode, self.read(graph, "landuse", self.initial))
        return graph.pad("landuse", encoded, halo, self.legend.nodata_byte)

    def static(
        self, graph: Graph, keys: tuple[DriverKey, ...], halo: int, setup: Node, state: Mapping[Block, Node]
    ) -> dict[Block, Node]:
        """The static layers from the given drivers, for the blocks of `state`. `halo` is that of the drivers."""
        drivers = []
        for key in keys:
            name = f"driver{list(self.drivers).index(key)}"
            drivers.append(graph.pad(f"{name}-{halo}", self.read(graph, name, self.drivers[key]), halo, np.nan))
        return graph.parts(static_of, {block: block for block in state}, setup, dict(state), *drivers)


@dataclass(frozen=True)
class Plan:
    setup: Setup
    steps: tuple[Step, ...]
    name: str = ""  # among several

    def static_key(self, step: int) -> Hashable:
        """Steps with the same one share their static layers, also across plans."""
        return self.setup.rule.static_identity, self.steps[step].drivers
