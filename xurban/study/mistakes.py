"""One line for a mistake: the key, what was found, and the likely fix."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from contextlib import AbstractContextManager
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from ..errors import retold
from .advice import reworded

MOST_LISTED = 24
BARE_KEY = re.compile(r"[-\w]{1,80}", re.ASCII)
EXPECTED = {
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "bool_type": "true or false",
    "string_type": "text in quotes",
    "list_type": "a list in square brackets",
    "dict_type": "a table",
    "model_type": "a table",
}


class Mistake(ValueError):
    """Raised by a validator. `key` names an entry of the table that is being validated."""

    def __init__(self, problem: str, key: str | None = None) -> None:
        super().__init__(problem)
        self.key = key

    def explained(self) -> str:
        return str(self)


class Unknown(Mistake):
    """Finds the nearest choice only when shown, as a damaged file may hold thousands of these."""

    def __init__(self, what: str, found: object, choices: Iterable[Any], key: str | None = None) -> None:
        super().__init__(f"unknown {what} {shown(found)}.", key)
        self.found, self.choices = found, choices

    def explained(self) -> str:
        choices = list(self.choices)
        if isinstance(self.found, str) and (near := nearest(self.found, map(str, choices))):
            return f"{self} Did you mean {shown(near)}?"
        listed = ", ".join(map(str, choices[:MOST_LISTED])) + ", ..." * (len(choices) > MOST_LISTED)
        return f"{self} Choose from: {listed}." if choices else f"{self} The study has none."


def nearest(word: str, choices: Iterable[str]) -> str | None:
    folded = {choice.casefold(): choice for choice in choices}
    return next((folded[match] for match in get_close_matches(word[:200].casefold(), folded, 1)), None)


def shown(value: object) -> str:
    """Much as TOML spells it, and short."""
    if isinstance(value, dict | list):
        return "a table" if isinstance(value, dict) else "a list"
    if isinstance(value, int) and abs(value) > 10**20:
        return "so large a number"
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, str | bool) else str(value)
    return text if len(text) <= 120 else f"{text[:117]}..."


def dotted(*parts: str | int) -> str:
    """The key as in the file. Entries of a list count from 1."""
    spelled = (
        f"[{part + 1}]" if isinstance(part, int) else f".{part if BARE_KEY.fullmatch(part) else shown(part)}"
        for part in parts
    )
    return "".join(spelled).removeprefix(".")


def problem_of(error: ValidationError) -> tuple[str, str]:
    """The key of the first mistake, and what is wrong. Later ones often follow from it."""
    first = error.errors(include_url=False)[0]
    parts, found = [part for part in first["loc"] if part != "[key]"], first["input"]
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, Mistake):
        parts, problem = parts if cause.key is None else [*parts, cause.key], cause.explained()
    elif cause is not None:
        problem = str(cause)
    elif first["type"] == "missing":
        problem = "is missing. Add it."
    elif first["type"] in EXPECTED:
        quoted = isinstance(found, str) and re.fullmatch(r"-?[\d.]+|true|false", found)
        problem = f"must be {EXPECTED[first['type']]}, not {shown(found)}." + " Drop the quotes." * bool(quoted)
    else:
        problem = f"{first['msg'].replace(' after validation', '')}."
    return dotted(*parts), problem


def blamed(*parts: str | int) -> AbstractContextManager[None]:
    """Put a key of the study file before the library's own errors."""
    return retold(lambda message: f"{dotted(*parts)}: {reworded(message)}")
