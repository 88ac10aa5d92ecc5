"""Building Dask graphs block by block."""

from __future__ import annotations

import uuid
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import getitem
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, DataNode, List, Task, TaskRef

from . import halos
from .layout import Block, Blocks, Window

Layer = np.ndarray | da.Array
# A key's reference, or a task nested in its consumer, which costs the scheduler nothing.
Node = TaskRef | Task
FAN_IN = 16


class Graph:
    """Tasks over the blocks of one grid.

    `identity` must cover all that their results depend on. A graph without one shares no task
    with any other, which suits those that are computed at once.
    """

    def __init__(self, blocks: Blocks, *identity: object) -> None:
        self.blocks = blocks
        # Hashing an array in memory would take longer than most jobs on it.
        self._token = tokenize(blocks, identity) if identity and not _in_memory(identity) else uuid.uuid4().hex
        self._tasks: dict[Any, Any] = {}
        self._inputs: dict[str, Any] = {}

    def add(self, name: str, index: tuple[int, ...], function: Callable, *args: Any) -> TaskRef:
        """Add a task. Its arguments may be nodes, or lists of nodes."""
        key = self._key(name, index)
        self._tasks[key] = Task(key, function, *map(_argument, args))
        return TaskRef(key)

    def share(self, name: str, value: Any, index: tuple[int, ...] = ()) -> TaskRef:
        """Add a value that goes to each worker once, not with each task."""
        key = self._key(name, index)
        self._tasks[key] = DataNode(key, value)
        return TaskRef(key)

    def map(self, name: str, function: Callable, *args: Any, index: tuple[int, ...] = ()) -> dict[Block, Node]:
        """Add a task for each block of the first argument; a dict gives each block its own value."""
        return {block: self.add(name, (*index, *block[:2]), function, *_own(args, block)) for block in args[0]}

    @property
    def each(self) -> dict[Block, Block]:
        """An argument of `map` that tells each task its block."""
        return self.among(self.blocks)

    @staticmethod
    def among(blocks: Iterable[Block]) -> dict[Block, Block]:
        """As `each`, for some of them."""
        return {block: block for block in blocks}

    def parts(self, function: Callable, *args: Any) -> dict[Block, Node]:
        """As `map`, but each call is nested in the task that uses it."""
        return {block: nested(function, *_own(args, block)) for block in args[0]}

    def keep(self, name: str, parts: Mapping[Block, Node], index: tuple[int, ...] = ()) -> dict[Block, Node]:
        """Give nodes keys of their own, so that each runs once however many tasks use it."""
        kept: dict[Block, Node] = {}
        for block, part in parts.items():
            key = self._key(name, (*index, *block[:2]))
            self._tasks[key] = Task(key, part.func, *part.args) if isinstance(part, Task) else Alias(key, part.key)
            kept[block] = TaskRef(key)
        return kept

    def read(self, name: str, layer: Layer, only: Iterable[Block] | None = None) -> dict[Block, Node]:
        """The blocks of a layer, or `only` some."""
        blocks = self.blocks if only is None else only
        if isinstance(layer, np.ndarray):
            return {block: self.share(name, layer[block.window.slices], block[:2]) for block in blocks}
        cut = layer.rechunk(self.blocks.chunks, method="tasks")
        self._inputs[cut.name] = cut
        return {block: TaskRef((cut.name, block.i, block.j)) for block in blocks}

    def window(self, layer: Layer, window: Window) -> Node:
        """A rectangle of a layer that need not lie on this graph's grid."""
        if isinstance(layer, np.ndarray):
            return nested(np.asarray, layer[window.slices])
        self._inputs[layer.name] = layer
        rows, columns = map(_spans, layer.chunks, window.slices)
        pieces = [
            [nested(getitem, TaskRef((layer.name, i, j)), (down, across)) for j, across in columns] for i, down in rows
        ]
        return pieces[0][0] if len(rows) == len(columns) == 1 else nested(np.block, pieces)

    def pad(self, name: str, parts: Mapping[Block, Node], halo: int, fill: float) -> dict[Block, Node]:
        """Blocks with a halo. Only thin rims travel between workers."""
        if halo == 0:
            return dict(parts)
        rims = self.map(f"rim-{name}", halos.rim, dict(parts), halo)
        present = {block[:2]: block for block in parts}
        padded: dict[Block, Node] = {}
        for block, part in parts.items():
            around = halos.neighbours(block, present)
            given = [rims[neighbour] for neighbour in around.values()]
            padded[block] = nested(halos.pad, part, halo, fill, list(around), *given)
        return padded

    def array(self, name: str, parts: Mapping[Block, Node], dtype: Any) -> da.Array:
        """The blocks as a lazy layer."""
        self.keep(name, parts)
        return self.gathered(name, self.blocks.chunks, dtype)

    def stack(
        self, name: str, layers: Sequence[Mapping[Block, Node]], dtype: Any, shape: tuple[int, ...] | None = None
    ) -> da.Array:
        """Several layers of blocks as a lazy array, whose leading dimensions have `shape`; by default one."""
        shape = shape or (len(layers),)
        for position, parts in zip(np.ndindex(shape), layers, strict=True):
            self.keep(name, self.parts(getitem, dict(parts), (np.newaxis,) * len(shape)), position)
        return self.gathered(name, (*((1,) * size for size in shape), *self.blocks.chunks), dtype)

    def reduce(
        self, name: str, index: tuple[int, ...], function: Callable, parts: list[Node], *args: Any, fan_in: int = FAN_IN
    ) -> list[Node]:
        """Call `function(some parts, *args)` in a tree, until few enough remain for one task."""
        level = 0
        while len(parts) > fan_in:
            groups = [parts[start : start + fan_in] for start in range(0, len(parts), fan_in)]
            parts = [self.add(name, (*index, level, i), function, group, *args) for i, group in enumerate(groups)]
            level += 1
        return parts

    def optimised(self, keys: list[Any]) -> dict[Any, Any]:
        """The tasks that `keys` need. A chunk that one task uses is read inside it, so it never travels."""
        tasks = dict(da.optimize(self._freeze(self._key("tasks", ())[0]), keys))
        uses = Counter(keys) + Counter(key for task in tasks.values() for key in task.dependencies)

        def private(need: Any) -> list[Any]:
            """The keys that make a chunk, if nothing else uses them."""
            # Dask leaves an alias where it has fused the steps of a read.
            own = [need, tasks[need].target] if isinstance(tasks.get(need), Alias) else [need]
            return own if all(isinstance(tasks.get(key), Task | Alias) and uses[key] == 1 for key in own) else []

        for key, task in list(tasks.items()):
            reads = [read for need in task.dependencies if need[0] in self._inputs for read in private(need)]
            if reads and key in tasks:
                tasks[key] = Task.fuse(task, *(tasks.pop(read) for read in reads), key=key)
        return tasks

    def _key(self, name: str, index: tuple[int, ...]) -> tuple[Any, ...]:
        return (f"{name}-{self._token}", *(index or (0,)))

    def gathered(self, name: str, chunks: tuple[tuple[int, ...], ...], dtype: Any) -> da.Array:
        """The tasks called `name` as the chunks of a lazy array."""
        label = self._key(name, ())[0]
        return da.Array(self._freeze(label), label, chunks, meta=np.empty((0,) * len(chunks), dtype))

    def _freeze(self, label: str) -> HighLevelGraph:
        return HighLevelGraph.from_collections(label, dict(self._tasks), list(self._inputs.values()))


def nested(function: Callable, *args: Any) -> Task:
    """A call that runs inside the task that takes it as an argument."""
    return Task(None, function, *map(_argument, args))


def _own(args: tuple[Any, ...], block: Block) -> list[Any]:
    return [arg[block] if isinstance(arg, dict) else arg for arg in args]


def _argument(value: Any) -> Any:
    return List([_argument(item) for item in value]) if isinstance(value, list) else value


def _spans(sizes: tuple[int, ...], wanted: slice) -> list[tuple[int, slice]]:
    """Along one axis: the chunks that hold a part of `wanted`, and which part."""
    edges = np.cumsum([0, *sizes]).tolist()
    first, last = bisect_right(edges, wanted.start) - 1, bisect_left(edges, wanted.stop)
    return [(i, slice(max(wanted.start - edges[i], 0), wanted.stop - edges[i])) for i in range(first, last)]


def _in_memory(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_in_memory, value))
    return isinstance(value, np.ndarray) and value.ndim > 1
