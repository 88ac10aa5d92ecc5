"""The tasks that score a field's strips. Runs that need the same one share it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np

from ..access.formulas import HIGHWAY, road_types
from ..access.transport import TIMES, road_layers, transport_of, zone_numbers
from ..blocks import Blocks, Graph, Node, Window
from ..errors import InputError
from ..io.dates import drawn_after
from ..members import Inputs
from ..models.fitted import FittedModel
from ..models.vca import AVCA, VCA
from ..parcels.census import positions_of
from ..parcels.frame import Parcels
from ..terms import Stage, Terms
from .field import Field
from .fit import require_suited
from .score import Scorer


def layers_read(stage: Stage, model: FittedModel) -> list[str]:
    return list(dict.fromkeys([*model.drivers, *transport_of(stage.ds) * isinstance(model.model, AVCA)]))


class Tasks:
    def __init__(self, stage: Stage) -> None:
        assert isinstance(stage.frame, Parcels)
        self.stage, self.parcels, self.first_map = stage, stage.frame, np.array(stage.initial)
        self.initial = positions_of(self.first_map, self.parcels.area, stage.legend, f"landuse {stage.schedule.start}")
        self.graph, self._inputs = Graph(Blocks((1, 1), (16, 16))), Inputs(stage)
        self.roads = road_layers(stage.ds)
        self._made: dict[Any, Any] = {}
        self._count = 0

    def add(self, name: str, function: Callable, *args: Any) -> Node:
        self._count += 1
        return self.graph.add(name, (self._count,), function, *args)

    def share(self, name: str, value: Any) -> Node:
        self._count += 1
        return self.graph.share(name, value, (self._count,))

    def once(self, key: Any, make: Callable[[], Any]) -> Any:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def field(self, model: FittedModel) -> Field:
        assert isinstance(model.model, VCA)
        radius, size = model.model.radius, len(self.stage.legend.codes)
        return self.once(("field", radius), lambda: Field.of(self.parcels, self.initial, size, radius))

    def shared_field(self, model: FittedModel) -> Node:
        return self.once(id(field := self.field(model)), lambda: self.share("field", field))

    def scorer(self, model: FittedModel) -> Node:
        def make() -> Node:
            ds, legend, zones = self.stage.ds, self.stage.legend, None
            require_suited(ds, model.model)
            model.history.require_classes(legend)
            if isinstance(model.model, AVCA):
                model.model.road_terms(legend.names, road_types([*self.roads, HIGHWAY]))
                zones = zone_numbers(ds)[self.field(model).rows] if TIMES in ds else None
            shared, sized = self.share("model", model), not drawn_after(ds, self.stage.schedule.start)
            return self.add("scorer", Scorer, self.shared_field(model), shared, legend, zones, sized)

        return self.once(("scorer", id(model)), make)

    def neighbours(self, model: FittedModel) -> list[Node]:
        """The sums on the first map."""
        return self._by_strip(("neighbours",), model, Field.neighbours, self.shared_field(model))

    def suitability(self, model: FittedModel, terms: Terms, step: int) -> list[Node]:
        keys, layers = self._layers(model.drivers, terms, step)
        return self._by_strip(
            ("suitability", id(model.arrays), keys), model, Scorer.suitability, self.scorer(model), layers
        )

    def local(self, model: FittedModel, terms: Terms, step: int) -> Sequence[Node | None]:
        if not isinstance(model.model, AVCA) or not self.roads:
            return [None] * len(self.field(model).strips)
        keys, layers = self._layers(list(self.roads.values()), terms, step)
        return self._by_strip(
            ("local", id(model), keys), model, Scorer.local, self.scorer(model), tuple(self.roads), layers
        )

    def impedance(self, model: FittedModel, terms: Terms, step: int) -> Node | None:
        if not isinstance(model.model, AVCA) or TIMES not in self.stage.ds:
            return None
        keys, (minutes,) = self._layers([TIMES], terms, step)
        key = "impedance", model.model.beta, keys
        return self.once(key, lambda: self.add("impedance", Scorer.impedance, self.scorer(model), minutes))

    def array(self, parts: Sequence[Node], shape: tuple[int, ...], dtype: Any, inner: tuple[int, ...] = ()) -> da.Array:
        """Results of the shape (*inner, parcel), along leading dimensions of `shape`."""
        name = f"parcels{self._count}"
        for at, part in zip(np.ndindex(shape), parts, strict=True):
            self.graph.add(name, (*at, *[0] * len(inner), 0), np.reshape, part, (*[1] * len(shape), *inner, -1))
        self._count += 1
        chunks = (*((1,) * size for size in shape), *((size,) for size in (*inner, self.initial.size)))
        return self.graph.gathered(name, chunks, dtype)

    def _by_strip(
        self, key: tuple[Any, ...], model: FittedModel, function: Callable, owner: Node, *args: Any
    ) -> list[Node]:
        field = self.field(model)
        return self.once(
            (*key, id(field)), lambda: [self.add(key[0], function, owner, own, *args) for own in field.strips]
        )

    def _layers(self, names: Sequence[str], terms: Terms, step: int) -> tuple[tuple[Any, ...], list[Node]]:
        keys = tuple(self._inputs.keys_of(name, terms)[step] for name in names)
        return keys, [self.once(("layer", key), lambda: self._read(self._inputs.layers[key])) for key in keys]  # noqa: B023

    def _read(self, layer: Any) -> Node:
        if layer.dtype.kind not in "biuf":
            raise InputError(f"A driver holds {layer.dtype}, not numbers. Give text to open_parcels as a column.")
        rows = layer if layer.ndim == 2 else layer[np.newaxis]
        # A lazy result must not follow what the caller later does to an array.
        whole = self.graph.window(rows.copy(), Window(0, 0, *rows.shape))
        return self.add("layer", np.reshape, whole, layer.shape)
