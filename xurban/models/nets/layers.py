"""The parts of the SEAF-CA network (Xu, Guan, Yang, Xing, Chen and Wu), in window and dense form."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

CHANNELS = 16
BLOCKS = 3


class Path(nn.Module):
    """Spatial attention, then three convolutions.

    The window form pads with zeros inside each window, so it takes one window at a time.
    The dense form does not pad, so it takes a tile of any size, and neighbours share the work.
    """

    def __init__(self, inputs: int, window: int, dense: bool) -> None:
        super().__init__()
        self.window, self.dense = window, dense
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


class Network(nn.Module):
    """Classifies sampled windows; `rng` draws the dropout in training."""

    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout

    def loss(self, inputs: list[Tensor], labels: Tensor, rng: torch.Generator | None) -> Tensor:
        return binary_cross_entropy_with_logits(self(*inputs, rng), labels)

    def logit(self, head: nn.Conv2d, features: Tensor, rng: torch.Generator | None) -> Tensor:
        if self.training and self.dropout:
            kept = torch.empty_like(features).uniform_(generator=rng) >= self.dropout
            features = features * kept / (1 - self.dropout)
        return read_out(head, features).flatten() + head.get_parameter("bias")


class DualPath(Network):
    """Separate extraction, then fusion with weights by place (SEAF-CA) or with equal ones (SE-CA)."""

    def __init__(self, drivers: int, window: int, dense: bool, dropout: float, adaptive: bool = True) -> None:
        super().__init__(dropout)
        self.suitability = Path(drivers, window, dense)
        self.neighbourhood = Path(1, window, dense)
        self.fusion = Fusion() if adaptive else None
        self.head = nn.Conv2d(CHANNELS, 1, self.suitability.side)
        if dense and self.fusion:
            self._start_level(self.fusion[-3])

    @torch.no_grad()
    def _start_level(self, last_norm: nn.Module) -> None:
        """Start with equal weights everywhere, and with the suitability path reading higher.

        Training then raises the weight of suitability where growth is fast, as the paper finds.
        From a random start a third of the seeds settle the other way round and forecast worse.
        """
        nn.init.zeros_(last_norm.get_parameter("weight"))
        nn.init.ones_(last_norm.get_parameter("bias"))
        raising = self.head.weight.sum((0, 2, 3)) > 0
        for path, channels in [(self.suitability, raising), (self.neighbourhood, ~raising)]:
            path.blocks[-1].get_parameter("bias")[channels] += 0.5

    def forward(self, drivers: Tensor, states: Tensor, places: Tensor, rng: torch.Generator | None = None) -> Tensor:
        """The logit of conversion of each window's centre."""
        ls, ne = self.fusion(places).T[..., None, None, None] if self.fusion else (0.5, 0.5)
        return self.logit(self.head, ls * self.suitability(drivers) + ne * self.neighbourhood(states), rng)

    @property
    def state_head(self) -> nn.Conv2d:
        return self.head

    def weights(self, places: Tensor) -> Tensor:
        """The two fusion weights, from tiles (tile, layer, row, column) to tiles."""
        assert self.fusion
        cells = places.permute(0, 2, 3, 1)
        return self.fusion(cells.reshape(-1, 2)).view(cells.shape).permute(0, 3, 1, 2)


class TwoNetworks(Network):
    """A probability from the drivers and one from the states, each trained for itself (MUL-CA, WSUM-CA)."""

    def __init__(self, drivers: int, window: int, dense: bool, dropout: float) -> None:
        super().__init__(dropout)
        self.suitability = Path(drivers, window, dense)
        self.neighbourhood = Path(1, window, dense)
        self.head = nn.Conv2d(CHANNELS, 1, self.suitability.side)
        self.state_head = nn.Conv2d(CHANNELS, 1, self.suitability.side)

    def forward(self, drivers: Tensor, states: Tensor, places: Tensor, rng: torch.Generator | None = None) -> Tensor:
        """The two logits, (2, window)."""
        ls = self.logit(self.head, self.suitability(drivers), rng)
        return torch.stack([ls, self.logit(self.state_head, self.neighbourhood(states), rng)])

    def loss(self, inputs: list[Tensor], labels: Tensor, rng: torch.Generator | None) -> Tensor:
        return super().loss(inputs, labels.expand(2, -1), rng)


class JointPath(Network):
    """One path over the drivers and the states together (JE-CA)."""

    def __init__(self, drivers: int, window: int, dense: bool, dropout: float) -> None:
        super().__init__(dropout)
        self.joint = Path(drivers + 1, window, dense)
        self.head = nn.Conv2d(CHANNELS, 1, self.joint.side)

    def forward(self, drivers: Tensor, states: Tensor, places: Tensor, rng: torch.Generator | None = None) -> Tensor:
        return self.logit(self.head, self.joint(torch.cat([drivers, states], 1)), rng)


def read_out(head: nn.Conv2d, features: Tensor) -> Tensor:
    """A head without its bias, from tiles (tile, layer, row, column) to tiles."""
    if features.shape[1:] == head.weight.shape[1:]:  # one window: faster than a convolution
        return (features * head.weight).sum((1, 2, 3), keepdim=True)
    return nn.functional.conv2d(features, head.weight)
