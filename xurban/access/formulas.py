"""Local and zonal accessibility, on NumPy or Dask arrays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..errors import InputError, number

HIGHWAY, INTERCHANGE = "highway", "interchange"
RINGS = (250.0, 500.0, 1000.0)


def checked_rings(rings: Any) -> list[float]:
    if not isinstance(rings, Iterable) or isinstance(rings, str):
        raise InputError(f"rings must be radii in metres, as in {list(RINGS)}; not {rings!r}.")
    return sorted(number("Each of rings", radius, 0) for radius in rings)


def nearest_road(metres: Mapping[str, Any], rings: Iterable[float]) -> tuple[Any, Any]:
    """The position among `road_types` of the road that counts, and the distance to it.

    That is the nearest one. Within a ring round an interchange it is the highway, at the ring's radius.
    """
    types = road_types(metres)
    distance = np.full_like(next(iter(metres.values())), np.inf)
    kind = np.zeros_like(distance, dtype=np.intp)
    for i, name in enumerate(types):
        if name in metres:
            kind, distance = np.where(metres[name] < distance, i, kind), np.fmin(distance, metres[name])
    for radius in sorted(rings, reverse=True) if INTERCHANGE in metres else ():
        inside = metres[INTERCHANGE] <= radius
        kind, distance = np.where(inside, types.index(HIGHWAY), kind), np.where(inside, radius, distance)
    return kind, distance


def road_types(layers: Iterable[str]) -> list[str]:
    return sorted({HIGHWAY if name == INTERCHANGE else name for name in layers})


def local(kind: Any, distance: Any, weights: Iterable[float], decays: Iterable[float]) -> Any:
    """Equation 3, M / (1 + d / D), with M and D by road type."""
    terms = enumerate(zip(weights, decays, strict=True))
    return sum(np.where(kind == i, weight / (1 + distance / decay), 0) for i, (weight, decay) in terms)


def zonal(minutes: np.ndarray, amounts: np.ndarray, beta: float) -> np.ndarray:
    """Equation 4 for each column of `amounts` (zone, class): what the zones hold, discounted by the time to them."""
    return reached(impedance(minutes, beta), amounts)


def impedance(minutes: np.ndarray, beta: float) -> np.ndarray:
    return np.exp(-beta * minutes.astype(float))


def reached(impedances: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    # Unlike BLAS, einsum adds in one order whatever the threads.
    return np.einsum("od,kd->ok", impedances, np.ascontiguousarray(amounts.T, float))
