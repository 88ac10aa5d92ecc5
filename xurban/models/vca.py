"""The models of parcels: the vector automaton of Yao et al. (2017), and A-VCA, which adds accessibility."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..access import formulas
from ..errors import InputError, number, whole
from ..io.tables import label_of
from .protocol import Arrays, Traits, use_python_numbers
from .soundness import require, require_shapes
from .trees import Forest
from .votes import vote_shares, voting_forest

# Table 3 of A-VCA: M for main roads and highways, then D for both.
TORONTO = {
    "high_rise_residential": (1, 0.9, 1, 1.5),
    "low_rise_residential": (0.95, 1, 1.2, 1.2),
    "commercial": (1, 0.9, 1, 1.5),
    "industrial": (1, 1.5, 1.7, 0.8),
    "g/ic": (1, 0.85, 1, 1.2),
    "open_space": (0.95, 1.1, 0.95, 1),
    "mixed": (1, 0.95, 1.1, 1.4),
    "utilities": (1.5, 1.5, 1, 1),
    "vacant": (1, 0.95, 1, 1.45),
}
TORONTO_ROADS = ("main", formulas.HIGHWAY)
FOREST = "forest"
OWN_INPUTS = ("area", "landuse")  # that the forest sees beside the drivers


@dataclass(frozen=True, kw_only=True)
class VCA:
    """Suitability x neighbourhood x (1 - cost) x random factor.

    Parameters
    ----------
    radius
        Of the neighbourhood, in metres between centroids.
    area_floor
        In square metres: no parcel scores higher for being smaller than this. By default the median parcel's area.
    alpha
        The exponent of the random factor.
    iterations
        The most in a step. Only moves that reach their transition's mean are made, except in the last.
    trees, in_bag
        The size of the forest, and the share of the sample that each tree draws.
    max_samples
        The most parcels to learn from.
    holdout, block
        The share of the land that the fit leaves out for scoring, in squares of `block` metres. By default a square
        has about a hundredth of the land.
    """

    radius: float = 500
    area_floor: float | None = None
    alpha: float = 0.5
    iterations: int = 4
    trees: int = 80
    in_bag: float = 0.8
    max_samples: int = 20_000
    holdout: float = 0.4
    block: float | None = None

    learned_from: ClassVar[tuple[str, ...]] = ("trees", "in_bag", "max_samples", "holdout", "block")

    def __post_init__(self) -> None:
        use_python_numbers(self)
        number("radius", self.radius, 1, 1e5)
        number("alpha", self.alpha, 0, 10)
        whole("iterations", self.iterations, 1, 100)
        whole("trees", self.trees, 1, 5000)
        number("in_bag", self.in_bag, 0.01, 1)
        whole("max_samples", self.max_samples, 2)
        number("holdout", self.holdout, 0, 0.9)
        for name in ("area_floor", "block"):
            if getattr(self, name) is not None:
                number(name, getattr(self, name), 1e-3)

    @property
    def traits(self) -> Traits:
        dynamic = tuple(name for name in vars(self) if name not in self.learned_from)
        return Traits(changes=("all",), dynamic=dynamic, context=True, reads_classes=True, tables=_tables)

    def learn(self, features: np.ndarray, before: np.ndarray, after: np.ndarray, seed: int) -> Arrays:
        """A forest that votes on each parcel's later class. Those that changed weigh as much as those that did not."""
        from sklearn.ensemble import RandomForestClassifier

        changed = (before != after).astype(np.intp)
        weights, drawn = changed.size / 2 / np.bincount(changed)[changed], max(round(self.in_bag * changed.size), 1)
        forest = RandomForestClassifier(self.trees, max_samples=drawn, random_state=seed % 2**32, n_jobs=-1)
        forest.fit(features.T, after, weights)
        return voting_forest(forest).arrays(FOREST) | {"importances": forest.feature_importances_}

    def check_learned(self, fitted: Any) -> None:
        require_shapes(fitted.arrays, {"importances": (len(fitted.features),), "holdout": (2,)}, "float64")
        require(list(fitted.context) == list(OWN_INPUTS) and fitted.arrays["holdout"][0] > 0, "its inputs are damaged")
        forest = Forest.stored(fitted.arrays, FOREST)
        forest.check(len(fitted.features))
        voting = np.isin(forest.values, range(len(fitted.history.classes))).all() and forest.link.tolist() == [0, 1, 0]
        require(voting and len(forest.roots), "its trees vote for classes that it lacks")

    @staticmethod
    def suitability(arrays: Arrays, features: np.ndarray, classes: int) -> np.ndarray:
        """Equation 6: the share of the trees that vote for each class, by (class, parcel)."""
        return vote_shares(Forest.stored(arrays, FOREST), features, classes)


@dataclass(frozen=True, kw_only=True)
class AVCA(VCA):
    """`VCA` times accessibility, from what `add_transport` gave the landscape.

    Parameters
    ----------
    beta
        How fast a destination loses worth, per minute.
    local_share
        The exponent a of local accessibility; the zonal one has 1 - a.
    road_weight, road_decay
        M and D: one number, or by class, or by class and road type, as in `{"shops": {"highway": 1.5}}`. What is
        left out is the paper's for a class of the same name, and otherwise 1.
    distance_unit
        The metres in a unit of D.
    rings
        The radii round interchanges, in metres.
    """

    beta: float = 0.05
    local_share: float = 0.6
    road_weight: float | Mapping[str, Any] | None = None
    road_decay: float | Mapping[str, Any] | None = None
    distance_unit: float = 1000
    rings: Sequence[float] = formulas.RINGS

    def __post_init__(self) -> None:
        super().__post_init__()
        number("beta", self.beta, 1e-9, 100)
        number("local_share", self.local_share, 0, 1)
        number("distance_unit", self.distance_unit, 1e-3)
        object.__setattr__(self, "rings", formulas.checked_rings(self.rings))

    def road_terms(self, classes: Sequence[str], types: Sequence[str]) -> np.ndarray:
        """M, and D in metres: (2, class, road type)."""
        terms = np.ones((2, len(classes), len(types)))
        for i, name in enumerate(classes):
            for j, kind in enumerate(types):
                if label_of(name) in TORONTO and kind in TORONTO_ROADS:
                    terms[:, i, j] = TORONTO[label_of(name)][TORONTO_ROADS.index(kind) :: 2]
        for table, option in zip(terms, ("road_weight", "road_decay"), strict=True):
            for i, row in _by_name(option, getattr(self, option), classes).items():
                for j, value in _by_name(option, row, types).items():
                    table[i, j] = number(option, value, 1e-9)
        terms[1] *= self.distance_unit
        return terms


def _by_name(option: str, given: Any, names: Sequence[str]) -> dict[int, Any]:
    if not isinstance(given, Mapping):
        return {} if given is None else dict.fromkeys(range(len(names)), given)
    if strangers := set(given) - set(names):
        raise InputError(f"{option} names {strangers.pop()!r}, which is none of {list(names)}.")
    return {list(names).index(name): value for name, value in given.items()}


def _tables(fitted: Any) -> dict[str, Any]:
    importances = pd.Series(fitted.arrays["importances"], fitted.features, name="importance")
    return {"importances": importances.sort_values(ascending=False)}
