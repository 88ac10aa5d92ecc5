"""Slope and aspect by Horn's method."""

from __future__ import annotations

import numpy as np

from .jit import jit

# arctan(z) / z in powers of z squared, highest first, to 2e-8 on 0..1 (Abramowitz and Stegun 4.4.49).
ARCTAN = tuple(
    map(
        np.float32,
        np.degrees(
            [
                0.0028662257,
                -0.0161657367,
                0.0429096138,
                -0.07528964,
                0.1065626393,
                -0.1420889944,
                0.1999355085,
                -0.3333314528,
                1,
            ]
        ),
    )
)


@jit
def _degrees(opposite: np.float32, adjacent: np.float32) -> np.float32:
    """The angle of a right triangle. Unlike the C library's arctan, this compiles to vector code."""
    steep = opposite > adjacent
    z = (adjacent if steep else opposite) / (opposite if steep else adjacent)
    series = np.float32(0)
    for term in range(9):
        series = series * (z * z) + ARCTAN[term]
    return np.float32(90) - series * z if steep else series * z


@jit
def _or(height: np.float32, otherwise: np.float32) -> np.float32:
    return height if height == height else otherwise


@jit
def _gradient(rows: np.ndarray, dy: float, dx: float, north: np.ndarray, east: np.ndarray) -> None:
    """The rise per metre along the middle of three rows. Missing neighbours continue the plane."""
    above, line, below = rows[0], rows[1], rows[2]
    per_y, per_x, two = np.float32(1 / (8 * dy)), np.float32(1 / (8 * dx)), np.float32(2)
    for i in range(north.size):
        e = np.float32(line[i + 1])
        up, down = np.float32(above[i + 1]), np.float32(below[i + 1])
        left, right = np.float32(line[i]), np.float32(line[i + 2])
        b, d = _or(up, _or(two * e - down, e)), _or(left, _or(two * e - right, e))
        h, f = _or(down, two * e - b), _or(right, two * e - d)
        a, c = _or(above[i], b + d - e), _or(above[i + 2], b + f - e)
        g, k = _or(below[i], h + d - e), _or(below[i + 2], h + f - e)
        missing = e - e
        north[i] = ((g - a) + two * (h - b) + (k - c)) * per_y + missing
        east[i] = ((c - a) + two * (f - d) + (k - g)) * per_x + missing


@jit
def terrain(padded: np.ndarray, dy: float, dx: float, aspect: bool) -> np.ndarray:
    """Slope or aspect in degrees. `dy` and `dx` are the signed metres from one cell to the next."""
    height, width = padded.shape[0] - 2, padded.shape[1] - 2
    result = np.empty((height, width), np.float32)
    north, east = np.empty(width, np.float32), np.empty(width, np.float32)
    for row in range(height):
        _gradient(padded[row : row + 3], dy, dx, north, east)
        angles = result[row]
        if aspect:
            for i in range(width):
                angle = _degrees(abs(east[i]), abs(north[i]))
                angle = np.float32(180) - angle if north[i] > 0 else angle
                angles[i] = np.float32(360) - angle if east[i] > 0 else angle
        else:
            for i in range(width):
                angles[i] = _degrees(np.sqrt(north[i] * north[i] + east[i] * east[i]), np.float32(1))
    return result
