"""The parts of the SEAF-CA network (Xu, Guan, Yang, Xing, Chen and Wu), in window and dense form."""

from __future__ import annotations

import torch
from torch import Tensor, nn

CHANNELS = 16
BLOCKS = 3


class Path(nn.Module):
    """Spatial attention, then three convolutions.

    The window form pads with zeros inside each window, so it takes one window at a time.
    The dense form does not pad, so it takes a tile of any size, and neighbours share the work.
    """

    def __init__(self, inputs: int, window: int, dense: bool) -> None:
        super().__init__()
        self.dense = dense
        # Each unpadded 3x3 uses up one ring of the window; small windows end in 1x1 kernels.
        rings_left = window // 2 - 1
        kernels = [1 if dense and block >= rings_left else 3 for block in range(BLOCKS)]
        self.side = window - 2 - sum(size - 1 for size in kernels) if dense else window
        padding = 0 if dense else 1
        self.attention = nn.Conv2d(2, 1, 3, padding=padding)
        self.blocks = nn.ModuleList(
            nn.Conv2d(CHANNELS if block else inputs, CHANNELS, size, padding=padding)
            for block, size in enumerate(kernels)
        )

    def attend(self, layers: Tensor) -> Tensor:
        """The attention coefficient of each cell."""
        pooled = torch.cat([layers.mean(1, keepdim=True), layers.amax(1, keepdim=True)], 1)
        return torch.sigmoid(self.attention(pooled))

    def forward(self, layers: Tensor) -> Tensor:
        attended = layers[:, :, 1:-1, 1:-1] if self.dense else layers
        features = (attended * self.attend(layers)).contiguous(memory_format=torch.channels_last)
        for block in self.blocks:
            features = torch.relu_(block(features))
        return features


class Fusion(nn.Sequential):
    """The weights of land suitability and neighbourhood effect at each place; they sum to one."""

    def __init__(self) -> None:
        units: list[nn.Module] = []
        for inputs, outputs in [(2, CHANNELS), (CHANNELS, CHANNELS), (CHANNELS, 2)]:
            units += [nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU()]
        super().__init__(*units, nn.Softmax(1))


class DualPath(nn.Module):
    """Separate extraction and adaptive fusion."""

    def __init__(self, drivers: int, window: int, dense: bool, dropout: float) -> None:
        super().__init__()
        self.suitability = Path(drivers, window, dense)
        self.neighbourhood = Path(1, window, dense)
        self.fusion = Fusion()
        self.dropout = dropout
        self.head = nn.Conv2d(CHANNELS, 1, self.suitability.side)
        if dense:
            self._start_level()

    @torch.no_grad()
    def _start_level(self) -> None:
        """Start with equal weights everywhere, and with the suitability path reading higher.

        Training then raises the weight of suitability where growth is fast, as the paper finds.
        From a random start a third of the seeds settle the other way round and forecast worse.
        """
        last_norm = self.fusion[-3]
        nn.init.zeros_(last_norm.get_parameter("weight"))
        nn.init.ones_(last_norm.get_parameter("bias"))
        raising = self.head.weight.sum((0, 2, 3)) > 0
        for path, channels in [(self.suitability, raising), (self.neighbourhood, ~raising)]:
            path.blocks[-1].get_parameter("bias")[channels] += 0.5

    def forward(self, drivers: Tensor, states: Tensor, places: Tensor, rng: torch.Generator | None = None) -> Tensor:
        """The logit of conversion of each window's centre; `rng` draws the dropout in training."""
        weights = self.fusion(places)[:, :, None, None, None]
        fused = weights[:, 0] * self.suitability(drivers) + weights[:, 1] * self.neighbourhood(states)
        if self.training and self.dropout:
            kept = torch.empty_like(fused).uniform_(generator=rng) >= self.dropout
            fused = fused * kept / (1 - self.dropout)
        return self._read_out(fused).flatten() + self.head.get_parameter("bias")

    # The three parts of the logit, each from tiles (tile, layer, row, column) to tiles.

    def land_suitability(self, drivers: Tensor) -> Tensor:
        return self._read_out(self.suitability(drivers))

    def neighbourhood_effect(self, states: Tensor) -> Tensor:
        return self._read_out(self.neighbourhood(states))

    def weights(self, places: Tensor) -> Tensor:
        cells = places.permute(0, 2, 3, 1)
        return self.fusion(cells.reshape(-1, 2)).view(cells.shape).permute(0, 3, 1, 2)

    def _read_out(self, features: Tensor) -> Tensor:
        if features.shape[1:] == self.head.weight.shape[1:]:  # one window: faster than a convolution
            return (features * self.head.weight).sum((1, 2, 3), keepdim=True)
        return nn.functional.conv2d(features, self.head.weight)
