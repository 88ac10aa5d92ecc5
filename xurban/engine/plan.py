"""A run, as the engine sees it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..blocks import Block, Blocks, Graph, Layer, Node
from ..io.legend import Legend
from .rule import Setup
from .score import static_of

# A driver's name, and the date of its layer if it is dated.
DriverKey = tuple[str, int | None]


class Step(NamedTuple):
    counts: np.ndarray  # cells to move, by (origin, target)
    drivers: tuple[DriverKey, ...]


@dataclass(frozen=True)
class Plan:
    setup: Setup
    legend: Legend
    blocks: Blocks
    land: tuple[Block, ...]  # the blocks that are not all nodata; no other is read again
    initial: Layer
    closed: Layer | None
    zones: Layer | None
    drivers: Mapping[DriverKey, Layer]
    steps: tuple[Step, ...]
    steps_a_map: int  # the result holds the start, and the state after every so many steps

    def read(self, graph: Graph, name: str, layer: Layer) -> dict[Block, Node]:
        return graph.read(name, layer, self.land)

    def first_state(self, graph: Graph) -> dict[Block, Node]:
        """The padded state bytes at the start."""
        encoded = graph.map("encode", self.legend.encode, self.read(graph, "landuse", self.initial))
        return graph.pad("landuse", encoded, self.setup.rule.halo, self.legend.nodata_byte)

    def static(self, graph: Graph, step: int, setup: Node, state: Mapping[Block, Node]) -> dict[Block, Node]:
        """The static layers that a step needs, for the blocks of `state`."""
        drivers = []
        for key in self.steps[step].drivers:
            name = f"driver{list(self.drivers).index(key)}"
            drivers.append(
                graph.pad(name, self.read(graph, name, self.drivers[key]), self.setup.rule.driver_halo, np.nan)
            )
        return graph.parts(static_of, {block: block for block in state}, setup, dict(state), *drivers)

    def static_from(self, step: int) -> int:
        """The first step that has the same drivers as this one."""
        return self._first_steps[self.steps[step].drivers]

    @cached_property
    def _first_steps(self) -> dict[tuple[DriverKey, ...], int]:
        return {step.drivers: number for number, step in reversed(list(enumerate(self.steps)))}
