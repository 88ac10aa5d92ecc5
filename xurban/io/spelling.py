"""Telling a typing mistake from a value that the data merely lacks."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection
from difflib import get_close_matches

from ..errors import InputError

ALIKE = 0.85  # "primry" and "primary" are, and "primary" and "primary_link" are not


def require_spelled(name: str, given: Collection[str], present: Collection[str]) -> None:
    """Refuse a value that is absent while nearly the same one is there and was not given. Both are in lower case."""
    if not (absent := sorted(set(given) - set(present))):
        return
    others = defaultdict(list)
    for value in set(present) - set(given):
        others[_codes(value)].append(value)
    for value in absent:
        if near := get_close_matches(value, others[_codes(value)], 1, ALIKE):
            raise InputError(f"{name} names {value!r}, but the data has {near[0]!r}. Correct it, or leave it out.")


def _codes(text: str) -> tuple[str, ...]:
    """Numbers and short words, which tell kinds apart: "zone 10" is no misspelling of "zone 11"."""
    return tuple(word for word in re.findall(r"\d+|[^\W\d_]+", text) if word.isdecimal() or len(word) < 4)
