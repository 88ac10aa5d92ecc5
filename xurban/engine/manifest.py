"""What identifies a stored run: its content, not where it came from or how it was chunked."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..blocks import Block, Blocks, Graph, compute
from ..errors import InputError
from ..io.folder import CHECKPOINT, MANIFEST, Folder
from ..io.legend import Legend
from ..io.store import FORMAT_VERSION, require_version
from ..kernels.ranking import checksum
from .plan import Ground, Plan

Facts = dict[str, Any]
LAYERS_A_TASK = 8  # tasks cost time, and layers memory


class OtherRun(InputError):
    """The store holds something other than this run."""


def describe(
    ground: Ground, plans: Sequence[Plan], settings: Facts, step_names: list[str]
) -> tuple[Facts, list[Facts]]:
    """The facts of the whole run, and of each step. A later end only adds steps."""
    graph = Graph(ground.blocks)
    initial = ground.read(graph, "landuse", ground.initial)
    layers = {"the map at the start": ground.initial, "restricted": ground.closed, "zones": ground.zones}
    layers["the area of a rule"] = ground.areas
    given = {key: layer for key, layer in (layers | dict(ground.drivers)).items() if layer is not None}
    reads = [ground.read(graph, f"layer{i}", layer) for i, layer in enumerate(given.values())]
    sums = []
    for first in range(0, len(reads), LAYERS_A_TASK):
        some = reads[first : first + LAYERS_A_TASK]
        parts = graph.map(
            f"checksum{first}", _checksums, initial, graph.each, ground.legend, ground.blocks.shape[1], *some
        )
        sums.append(graph.add("checksums", (first,), np.sum, list(parts.values()), 0))
    found = np.concatenate(compute(graph, sums)).tolist()
    digests = {key: f"#{value:016x}" for key, value in zip(given, found, strict=True)}
    steps: list[Facts] = [{} for _ in step_names]
    for plan in plans:
        whose = f" in {plan.name}" if plan.name else ""
        for facts, name, step in zip(steps, step_names, plan.steps, strict=True):
            facts[f"the demand of {name}{whose}"] = _count_or_digest(step.counts)
            facts |= {f"the driver {key[0]!r}{whose}": digests[key] for key in step.drivers}
            if tables := b"".join(table.tobytes() for table in step.policy if table is not None):
                facts[f"a rule or cost{whose}"] = f"#{hashlib.sha256(tables).hexdigest()[:12]}"
    return json.loads(json.dumps((settings | {name: digests.get(name) for name in layers}, steps)))


def _count_or_digest(counts: np.ndarray) -> int | str:
    return counts.item() if counts.size == 1 else f"#{digest(counts.tolist())}"


def digest(facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:12]


def claim(folder: Folder, run: Facts, steps: list[Facts], blocks: Blocks) -> Blocks:
    """Make sure that the store is this run's. Returns the blocks that it was begun with.

    Each manifest is created exclusively and never changes; extending a run adds another.
    """
    if not folder.is_vacant() and not folder.holds_run():
        raise OtherRun(f"{folder.url} exists and is not a run that can be resumed. Choose another store.")
    planned = 0
    while True:
        if planned < len(steps):
            own = {"format": FORMAT_VERSION, "run": run, "sides": blocks.sides, "steps": steps[planned:]}
            folder.create(_key(planned), json.dumps(own, indent=1).encode())
        if (text := folder.get(_key(planned))) is None:
            return blocks
        stored = json.loads(text)
        require_version(folder, stored["format"])
        _require_same(folder, [(stored["run"], run)])
        _require_same(folder, list(zip(stored["steps"], steps[planned:], strict=False)))
        blocks = Blocks(blocks.shape, tuple(stored["sides"]))
        planned += len(stored["steps"])


def stamp(folder: Folder) -> str:
    """The same for equal runs, and as a run is extended. Fails if the workers do not see the store."""
    folder.require_shared(_key(0))
    return digest(json.loads(folder.get(_key(0)) or ""))


def _require_same(folder: Folder, pairs: list[tuple[Facts, Facts]]) -> None:
    differences = {
        key: _difference(key, stored.get(key), own.get(key))
        for stored, own in pairs
        for key in stored | own
        if stored.get(key) != own.get(key)
    }
    if differences:
        listed = "; ".join(list(differences.values())[:8]) + ("; ..." if len(differences) > 8 else "")
        raise OtherRun(f"{folder.url} holds another run: {listed}. Choose another store, or pass overwrite=True.")


def _difference(key: str, stored: object, own: object) -> str:
    # Digests, which start with '#', and long values would tell a reader nothing.
    if any(len(repr(value)) > 40 or str(value).startswith("#") for value in (stored, own)):
        return f"{key} differs"
    return f"{key} is {stored!r} there and {own!r} here"


def _key(first_step: int) -> str:
    return f"{CHECKPOINT}/{MANIFEST}-{first_step}.json"


def _checksums(landuse: np.ndarray, block: Block, legend: Legend, grid_width: int, *layers: np.ndarray) -> np.ndarray:
    # numba would compile the kernel again for each layout.
    place = np.ascontiguousarray(legend.encode(landuse)), legend.nodata_byte, block.top * grid_width + block.left
    return np.array([checksum(np.ascontiguousarray(layer), *place, grid_width) for layer in layers], np.uint64)
