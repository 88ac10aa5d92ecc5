"""Training a network on sampled windows."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from ...errors import InputError
from ..protocol import Arrays
from . import devices

HELD_OUT = 0.1
FEWEST_BATCHES = 64  # in an epoch: a small sample gets smaller batches
_GLOBAL_RNG = threading.Lock()


class Recipe(Protocol):
    @property
    def epochs(self) -> int: ...
    @property
    def patience(self) -> int: ...
    @property
    def batch_size(self) -> int: ...
    @property
    def learning_rate(self) -> float: ...
    @property
    def one_cycle(self) -> bool: ...
    @property
    def augment(self) -> bool: ...


def seeded(build: Callable[[], nn.Module], seed: int) -> nn.Module:
    """Layers draw their first weights from torch's global generator, which is left as it was."""
    with _GLOBAL_RNG, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return build()


def train(
    build: Callable[[], nn.Module],
    inputs: Sequence[np.ndarray],
    labels: np.ndarray,
    recipe: Recipe,
    seed: int,
    device_name: str,
) -> Arrays:
    """The weights of the epoch with the lowest held-out loss, and each epoch's under "losses"."""
    if len(labels) < 4:
        raise InputError(f"Only {labels.sum()} cell changed in the fit period: too few to train a network.")
    device = devices.resolve(device_name)
    rng = np.random.default_rng(seed)
    held_out, learning = np.split(rng.permutation(len(labels)), [math.ceil(len(labels) * HELD_OUT)])
    size = min(recipe.batch_size, max(len(learning) // FEWEST_BATCHES, 16), len(learning))
    batches = len(learning) // size
    with devices.pinned(device), torch.enable_grad():
        network = seeded(build, seed).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        *tensors, targets = (_on(device, array) for array in (*inputs, labels.astype(np.float32)))
        dropout = torch.Generator(device).manual_seed(seed)
        optimiser = torch.optim.Adam(network.parameters(), recipe.learning_rate, fused=True)
        cycle = None
        if recipe.one_cycle:
            cycle = torch.optim.lr_scheduler.OneCycleLR(
                optimiser, recipe.learning_rate, recipe.epochs * batches + 1, pct_start=0.15
            )

        def loss(batch: Tensor, symmetry: int = 0) -> Tensor:
            return network.loss([_turned(tensor[batch], symmetry) for tensor in tensors], targets[batch], dropout)

        losses: list[float] = []
        best: Arrays = {}
        for epoch in range(recipe.epochs):
            network.train()
            for batch in _on(device, rng.permutation(learning)[: batches * size]).view(batches, size):
                optimiser.zero_grad()
                loss(batch, int(rng.integers(8)) if recipe.augment else 0).backward()
                optimiser.step()
                if cycle:
                    cycle.step()
            network.eval()
            with torch.no_grad():
                parts = _on(device, held_out).split(recipe.batch_size)
                losses.append(sum(loss(part).item() * len(part) for part in parts) / len(held_out))
            if not math.isfinite(losses[-1]):
                raise InputError(f"Training diverged at learning_rate={recipe.learning_rate}. Lower it.")
            if np.argmin(losses) == epoch:
                best = {name: value.cpu().numpy().copy() for name, value in network.state_dict().items()}
            elif epoch - np.argmin(losses) >= recipe.patience:
                break
    return best | {"losses": np.array(losses, np.float32)}


def _on(device: torch.device, array: np.ndarray) -> Tensor:
    return torch.from_numpy(array).to(device)


def _turned(windows: Tensor, symmetry: int) -> Tensor:
    """One of a square's eight symmetries."""
    if windows.ndim != 4:
        return windows
    # A batch at a time: a channels-last copy of the whole sample would double its memory.
    windows = windows.contiguous(memory_format=torch.channels_last)
    if symmetry == 0:
        return windows
    flipped = windows.flip([axis for axis, bit in [(2, 1), (3, 2)] if symmetry & bit])
    return flipped.transpose(2, 3) if symmetry & 4 else flipped
