"""Each model as one would write it with NumPy, SciPy, scikit-learn and torch, on whole layers and all cores."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier
from torch.nn.functional import conv2d

from xurban.models import Convolutional, FittedModel

# From a map and the flat cells that may change to their scores (target, cell).
Scorer = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Plain:
    """Takes only the options and the scaling from `fitted`, and learns for itself."""

    def __init__(self, ds: xr.Dataset, fitted: FittedModel) -> None:
        self.ds, self.fitted, self.model, self.name = ds, fitted, fitted.model, fitted.name
        attrs = ds.landuse.attrs
        self.codes, self.urban = attrs["flag_values"], attrs["urban_values"][0]
        changing = [code for code in self.codes if code not in attrs.get("frozen_values", ())]
        self.targets = changing if fitted.change == "all" else [self.urban]
        self.may_change = np.isin(
            range(256), [code for code in changing if code not in self.targets[: fitted.change == "urban"]]
        )
        self.rng = np.random.default_rng(0)

    def features(self, year: int) -> np.ndarray:
        """(row, column, feature)"""
        now, layers = self.ds.sel({dim: year for dim in self.ds.dims if dim.endswith("year")}), []
        for scale in self.fitted.scales:
            values = np.asarray(now[scale.driver], np.float32)
            if scale.categories is None:
                values = (np.where(np.isnan(values), scale.mean, values) - scale.low) / (scale.high - scale.low)
                layers.append(values.clip(0, 1))
            layers += [values == code for code in scale.categories or ()]
        return np.stack(layers, -1, dtype=np.float32)

    def share(self, members: np.ndarray, cells: np.ndarray) -> np.ndarray:
        side = self.model.window
        means = ndimage.uniform_filter(members.view(np.uint8), side, np.float32, "constant").ravel()[cells]
        return np.rint(means * side**2 - members.ravel()[cells]) / (side**2 - 1)

    def ann_inputs(self, features: np.ndarray, state: np.ndarray, cells: np.ndarray) -> np.ndarray:
        shares = [self.share(state == code, cells) for code in self.codes]
        own = state.ravel()[cells, np.newaxis] == self.codes
        return np.column_stack([features.reshape(state.size, -1)[cells], *shares, own])

    def levels(self, state: np.ndarray) -> np.ndarray:
        return np.float32(
            np.isin(range(256), self.ds.landuse.attrs.get("frozen_values", ())) / 2 + (np.arange(256) == self.urban)
        )[state]

    def fit(self) -> None:
        history, model = self.fitted.history, self.model
        before, after = self.ds.landuse.sel(year=[history.start, history.end]).to_numpy()
        cells = np.flatnonzero(self.may_change[before])
        ends = after.ravel()[cells]
        strata = ends == self.urban if len(self.targets) == 1 else 2 * ends + (ends != before.ravel()[cells])
        groups = [cells[strata == stratum] for stratum in np.flatnonzero(np.bincount(strata))]
        each = int(min(max(model.sample_rate * cells.size, 2000), model.max_samples)) // len(groups)
        each = min(each, *map(len, groups)) if len(self.targets) == 1 else each
        cells = np.concatenate([self.rng.choice(group, min(each, group.size), replace=False) for group in groups])
        features, labels = self.features(history.start), after.ravel()[cells, np.newaxis] == self.targets
        x = features.reshape(before.size, -1)[cells]
        if isinstance(model, Convolutional):
            self.learned: Any = self.train(features, before, cells, labels[:, 0])
        elif self.name in ("ann", "flus"):
            network = MLPClassifier(model.hidden, "logistic", solver="lbfgs", max_iter=model.iterations)
            self.learned = network.fit(
                self.ann_inputs(features, before, cells) if self.name == "ann" else x, labels.squeeze()
            )
        elif self.name == "plus":
            self.learned = []
            for code, became in zip(self.targets, labels.T, strict=True):
                could = before.ravel()[cells] != code
                rows = np.concatenate(
                    [
                        np.flatnonzero(could & became),
                        self.rng.choice(np.flatnonzero(could & ~became), (could & became).sum()),
                    ]
                )
                forest = RandomForestClassifier(model.trees, min_samples_leaf=model.min_leaf, n_jobs=-1)
                self.learned.append(forest.fit(x[rows], became[rows]))
        else:
            for _ in range(model.trees if self.name == "cart" else 0):
                rows = self.rng.integers(len(x), size=len(x))
                DecisionTreeClassifier(ccp_alpha=model.pruning, min_weight_fraction_leaf=model.pruning).fit(
                    x[rows], labels[rows]
                )
            self.learned = LogisticRegression(solver="newton-cholesky").fit(x, labels[:, 0])

    def padded(self, layers: np.ndarray) -> np.ndarray:
        return np.pad(layers.reshape(*layers.shape[:2], -1), [(self.model.window // 2,) * 2] * 2 + [(0, 0)])

    def train(self, features: np.ndarray, before: np.ndarray, cells: np.ndarray, labels: np.ndarray) -> torch.nn.Module:
        model, at = self.model, np.divmod(cells, before.shape[1])
        layers = (
            sliding_window_view(self.padded(part), (model.window,) * 2, (0, 1))
            for part in (features, self.levels(before))
        )
        inputs = [torch.from_numpy(windows[at]).contiguous(memory_format=torch.channels_last) for windows in layers]
        inputs.append(torch.from_numpy(np.float32(np.column_stack(at) / before.shape)))
        network = model.network(features.shape[2]).to(memory_format=torch.channels_last)
        optimiser, targets = (
            torch.optim.Adam(network.parameters(), model.learning_rate, fused=True),
            torch.tensor(labels).float(),
        )
        for _ in range(model.epochs):
            for batch in torch.randperm(len(cells))[len(cells) // 10 :].split(model.batch_size)[:-1]:
                optimiser.zero_grad()
                network.loss([part[batch] for part in inputs], targets[batch], None).backward()
                optimiser.step()
        return network.eval()

    def convolved(self, path: torch.nn.Module, head: torch.nn.Conv2d, layers: np.ndarray) -> np.ndarray:
        """Densely, in bands of rows that stay in cache."""
        image, reach = torch.from_numpy(self.padded(layers)).permute(2, 0, 1)[np.newaxis], self.model.window - 1
        with torch.inference_mode():
            bands = [
                conv2d(path(image[:, :, top : top + 64 + reach]), head.weight) for top in range(0, len(layers), 64)
            ]
        return torch.cat(bands, 2).numpy().ravel()

    def network_scorer(self, features: np.ndarray) -> Scorer:
        network, bias = self.learned, self.learned.head.bias.item()
        if self.name == "je":
            return lambda state, cells: expit(
                self.convolved(network.joint, network.head, np.dstack([features, self.levels(state)]))[cells] + bias
            )[np.newaxis]
        ls, weights = self.convolved(network.suitability, network.head, features), np.full((1, 2), 0.5)
        if self.name == "seaf":
            places = np.float32(np.indices(features.shape[:2]).reshape(2, -1).T / features.shape[:2])
            with torch.inference_mode():
                weights = torch.cat([network.fusion(part) for part in torch.from_numpy(places).split(2**14)]).numpy()

        def score(state: np.ndarray, cells: np.ndarray) -> np.ndarray:
            ne = self.convolved(network.neighbourhood, network.state_head, self.levels(state))
            if self.name in ("seaf", "se"):
                return expit((weights[:, 0] * ls + weights[:, 1] * ne)[np.newaxis, cells] + bias)
            v_ls, v_ne = expit(ls[np.newaxis, cells] + bias), expit(ne[cells] + network.state_head.bias.item())
            return v_ls * v_ne if self.name == "mul" else 1.01 * v_ls + 0.8 * v_ne

        return score

    def scorer(self, features: np.ndarray, cells: np.ndarray) -> Scorer:
        """What depends on the drivers alone is computed once."""
        if isinstance(self.model, Convolutional):
            return self.network_scorer(features)
        if self.name == "ann":
            return lambda state, cells: self.learned.predict_proba(self.ann_inputs(features, state, cells)).T[
                -len(self.targets) :
            ]
        x, suitability = (
            features.reshape(-1, features.shape[2])[cells],
            np.zeros((len(self.targets), features[..., 0].size), np.float32),
        )
        if self.name == "plus":
            suitability[:, cells] = [forest.predict_proba(x)[:, 1] for forest in self.learned]
        else:
            suitability[:, cells] = self.learned.predict_proba(x).T[-len(self.targets) :]

        def score(state: np.ndarray, cells: np.ndarray) -> np.ndarray:
            chance, shares = (
                suitability[:, cells],
                np.array([self.share(state == code, cells) for code in self.targets]),
            )
            if self.name == "plus":
                draws = self.rng.random(chance.shape, np.float32)
                shares = np.where((shares == 0) & (draws < chance), draws * self.model.seeding, shares)
            scores = chance * shares
            return scores / np.maximum(scores.sum(0), 1e-30) if self.name == "flus" else scores

        return score

    def simulate(self, start: int, flows: list[list[tuple[int | None, int, int]]]) -> list[np.ndarray]:
        """`flows` has each step's (from, to, cells); they are served in turn, which is cheaper than by score."""
        maps = [self.ds.landuse.sel(year=start).to_numpy()]
        score = self.scorer(self.features(start), np.flatnonzero(self.may_change[maps[0]]))
        for step in flows:
            state = maps[-1].copy()
            cells = np.flatnonzero(self.may_change[state])
            scores, classes = score(state, cells), state.ravel()[cells]
            for source, target, count in step:
                own = scores[self.targets.index(target)]
                wanted = np.flatnonzero(own > 0 if source is None else (classes == source) & (own > 0))
                if wanted.size < count:
                    wanted = np.flatnonzero(classes == source) if source is not None else np.arange(cells.size)
                noisy = own[wanted] * (
                    1 + self.rng.standard_exponential(wanted.size, np.float32) ** np.float32(self.model.alpha)
                )
                chosen = wanted[np.argpartition(noisy, -count)[-count:]]
                state.ravel()[cells[chosen]], classes[chosen] = target, 255
            maps.append(state)
        return maps
