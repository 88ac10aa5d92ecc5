"""Telling a typing mistake from a value that the data merely lacks."""

from __future__ import annotations

import re
from collections.abc import Collection
from itertools import zip_longest

from ..errors import InputError

SHORTEST = 4  # letters


def require_spelled(name: str, given: Collection[str], present: Collection[str]) -> None:
    """Refuse an absent value if one that is a slip away is there, and was not given. All are in lower case."""
    others = sorted(set(present) - set(given))
    for value in sorted(set(given) - set(present)):
        if near := next((other for other in others if _one_slip_apart(value, other)), None):
            raise InputError(f"{name} names {value!r}, but the data has {near!r}. Correct it, or leave it out.")


def _one_slip_apart(one: str, other: str) -> bool:
    """A letter added, dropped or changed, or two swapped. A likeness ratio would take "major" for "minor"."""
    if one[:1] != other[:1] or abs(len(one) - len(other)) > 1 or min(len(one), len(other)) < SHORTEST:
        return False
    start = next(i for i, (a, b) in enumerate(zip_longest(one, other)) if a != b)
    rest, other_rest = one[start:], other[start:]
    slip = rest[1:] in (other_rest, other_rest[1:]) or other_rest[1:] == rest or rest[1::-1] + rest[2:] == other_rest
    return slip and _codes(one) == _codes(other)


def _codes(text: str) -> list[str]:
    """Numbers and short words tell kinds apart: "zone a" is no misspelling of "zone b"."""
    return [word for word in re.findall(r"\d+|[^\W\d_]+", text) if word.isdecimal() or len(word) < 3]
