"""The automaton in plain NumPy: the whole grid, every cell, a full sort."""

import hashlib

import numpy as np


def draws(seed, step, cells, target):
    digest = hashlib.blake2b(f"{seed} {step}".encode(), digest_size=8).digest()
    z = (cells * 256 + target).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    z += np.uint64(int.from_bytes(digest, "little"))
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> np.uint64(31)


def step(state, origins, targets, scores, suitability, counts, alpha, seed, number):
    """`origins` is -1 where cells are closed; `counts` is by (origin, target)."""
    cells = np.flatnonzero(origins >= 0)
    moves = []
    for t in range(len(targets)):
        hashes = draws(seed, number, cells, t)
        u = (hashes % np.uint64(65536) + 0.5) / 65536
        noisy = np.float32(scores[t].flat[cells]) * np.float32(1 + (-np.log(u)) ** alpha)
        value = np.where(noisy > 0, noisy, suitability[t].flat[cells])
        moves += zip(noisy > 0, value, hashes >> np.uint64(33), -cells, [-t] * cells.size, strict=True)
    result, room, taken = state.copy(), counts.copy(), set()
    for *_, cell, t in sorted(moves, reverse=True):
        if cell not in taken and room[origins.flat[-cell], -t] > 0:
            room[origins.flat[-cell], -t] -= 1
            taken.add(cell)
            result.flat[-cell] = targets[-t]
    return result
