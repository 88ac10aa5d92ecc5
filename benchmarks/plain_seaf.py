"""SEAF-CA as one would write it in plain torch: a window for each cell, and all the cores."""

from __future__ import annotations

import copy
from dataclasses import dataclass

import numpy as np
import torch
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from torch.nn.functional import binary_cross_entropy_with_logits

from xurban.models import SEAF, Arrays, FittedModel, Samples

NON_URBAN, URBAN, OUTSIDE = 0, 250, 255


@dataclass(frozen=True, kw_only=True)
class PlainlyTrained(SEAF):
    """The paper's training loop, with nothing pinned. Only sampling is shared with xurban."""

    def learn(self, samples: Samples, seed: int, device: str) -> Arrays:
        torch.manual_seed(seed)
        states = np.float32([0, 0.5, 1, 0])[samples.roles][:, np.newaxis]
        inputs = [channels_last(samples.features), channels_last(states), torch.from_numpy(samples.places)]
        labels = torch.from_numpy(samples.converted).float()
        network = self.network(samples.features.shape[1]).to(memory_format=torch.channels_last)
        optimiser = torch.optim.Adam(network.parameters(), self.learning_rate, fused=True)
        held_out, learning = torch.randperm(len(labels)).tensor_split([len(labels) // 10])

        def loss(batch: torch.Tensor) -> torch.Tensor:
            return binary_cross_entropy_with_logits(network(*(part[batch] for part in inputs)), labels[batch])

        losses: list[float] = []
        while len(losses) < self.epochs and (not losses or len(losses) - np.argmin(losses) <= self.patience):
            network.train()
            for batch in learning[torch.randperm(len(learning))].split(self.batch_size)[:-1]:
                optimiser.zero_grad()
                loss(batch).backward()
                optimiser.step()
            network.eval()
            with torch.no_grad():
                losses.append(sum(loss(batch).item() * len(batch) for batch in held_out.split(256)) / len(held_out))
            if losses[-1] == min(losses):
                best = copy.deepcopy(network.state_dict())
        return {name: value.numpy() for name, value in best.items()} | {"losses": np.float32(losses)}


def channels_last(windows: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(windows).contiguous(memory_format=torch.channels_last)


class EveryWindow:
    """Runs a fitted network on the window of every candidate cell of Wuhan."""

    def __init__(self, ds: xr.Dataset, model: FittedModel, year: int) -> None:
        self.window, self.alpha = model.model.window, model.model.alpha
        self.network = model.model.network(len(model.features)).to(memory_format=torch.channels_last).eval()
        self.network.load_state_dict({name: torch.tensor(model.arrays[name]) for name in self.network.state_dict()})
        now = ds.sel({dim: year for dim in ds.dims if dim.endswith("year")})
        self.state = now.landuse.to_numpy()
        features = []
        for scale in model.scales:
            layer = np.pad(
                np.where(self.state == OUTSIDE, np.nan, now[scale.driver]), self.window // 2, constant_values=np.nan
            )
            features.append((np.nan_to_num(layer, nan=scale.mean) - scale.low) / (scale.high - scale.low))
        self.features = np.stack(features, -1).clip(0, 1).astype(np.float32)
        self.y, self.x = (
            np.float32((ds[axis] - low) / (high - low)) for axis, (low, high) in zip("yx", model.extent, strict=True)
        )

    def logits(self, state: np.ndarray, cells: np.ndarray, batch: int) -> np.ndarray:
        levels = np.pad(np.where(state == OUTSIDE, 0, state) / np.float32(URBAN), self.window // 2)[..., np.newaxis]
        # Each view is (row, column, window row, window column, layer), so a batch is channels-last.
        views = [
            sliding_window_view(layers, (self.window,) * 2, (0, 1)).transpose(0, 1, 3, 4, 2)
            for layers in (self.features, levels)
        ]
        found = []
        with torch.inference_mode():
            for start in range(0, cells.size, batch):
                rows, columns = np.divmod(cells[start : start + batch], state.shape[1])
                windows = [torch.from_numpy(view[rows, columns]).permute(0, 3, 1, 2) for view in views]
                found.append(self.network(*windows, torch.from_numpy(np.column_stack([self.y[rows], self.x[columns]]))))
        return torch.cat(found).numpy()

    def simulate(self, quotas: np.ndarray, batch: int) -> np.ndarray:
        state, rng = self.state.copy(), np.random.default_rng(0)
        for quota in quotas:
            cells = np.flatnonzero(state == NON_URBAN)
            scores = (1 + rng.standard_exponential(cells.size) ** self.alpha) / (
                1 + np.exp(-self.logits(state, cells, batch))
            )
            state.flat[cells[np.argpartition(scores, -quota)[-quota:]]] = URBAN
        return state
