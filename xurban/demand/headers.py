"""What a table's words say: which class, in which units, and whether totals or gains."""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple

from ..errors import InputError
from ..io.legend import Legend

SQUARE_METRES = {"hectares": 1e4, "ha": 1e4, "km2": 1e6, "mu": 1e4 / 15, "m2": 1.0}
UNITS = {
    "cells": r"cells?|pixels?|像元|栅格",
    "hectares": r"hectares?|ha|hm ?2|公顷",
    "km2": r"km ?2|sq ?km|square kilomet(?:er|re)s?|平方公里|平方千米",
    "mu": r"mu|亩",
    "m2": r"m ?2|sq ?m|square met(?:er|re)s?|平方米",
}
SPANS = {
    "cumulative": r"cumulative|since (?:the )?start|累计",
    "yearly": r"yearly|annual|(?:per|a|each) year|每年|年均",
    "period": r"(?:per |in |each )?period",
}
GAINS = r"gains?|new|increase|growth|change|新增"
TOTALS = r"totals?|总量|总"
FILLERS = (
    r"area|land|in|of|net|values?|demand|quota|amount|count|target|ceiling|floor|limit|m(?:ax|in)(?:imum)?"
    r"|面积|(?:建设)?用地|指标"
)
OTHER_UNITS = r"thousands?|millions?|acres?|square miles?|percent|万|千亩"


class Header(NamedTuple):
    units: str | None = None
    kind: str | None = None  # "total", "gain", or how gains add up: a key of SPANS
    rest: str = ""  # the words that mean nothing here

    def within(self, outer: Header, where: str) -> Header:
        """With what this leaves open taken from `outer`."""
        if self.units and outer.units and self.units != outer.units:
            raise InputError(f"{where} is said to be in {self.units} and in {outer.units}. Keep one.")
        return Header(self.units or outer.units, self.kind or outer.kind, self.rest)


def words(text: object) -> str:
    return re.sub(r"[\W_]+", " ", unicodedata.normalize("NFKC", str(text)).casefold().replace("%", " percent")).strip()


def parse(text: str) -> Header:
    rest, found = words(text), []
    for meaning, pattern in (UNITS | SPANS | {"gain": GAINS, "total": TOTALS, "": FILLERS}).items():
        rest, count = re.subn(_whole(pattern), " ", rest)
        found += [meaning] * bool(count)
    units = [meaning for meaning in found if meaning in UNITS]
    spans = [meaning for meaning in found if meaning in SPANS]
    if len(units) > 1 or len(spans) > 1 or (spans and "gain" not in found):
        return Header(rest=words(text))
    kind = next(iter([*spans, *(meaning for meaning in found if meaning in ("gain", "total"))]), None)
    return Header(units[0] if units else None, kind, words(rest))


def parse_title(name: str, title: str, legend: Legend | None = None) -> Header:
    """A title is free text, so only what is plainly meant counts: "in Ha Noi" is no unit.

    The kind is "doubtful" if it speaks of gains among other things.
    """
    if legend and (found := class_in(title, legend)) and not found[1].rest:
        return found[1]
    raw = unicodedata.normalize("NFKC", title).casefold()
    marked = " ".join(re.findall(r"(?:[(\[]|units?\s*:|单位\s*:)([^()\[\],;]*)", raw))
    short = re.findall(r"\bin (ha|mu|cells|pixels)\b(?! [a-z])", raw)
    text = words(" ".join([marked, re.sub(_whole(r"ha|mu|cells?|pixels?"), " ", words(title)), *short]))
    units = [unit for unit, pattern in UNITS.items() if re.search(_whole(pattern), text)]
    others = re.search(_whole(OTHER_UNITS), text if units else words(marked))
    if len(units) > 1 or others or re.search(_whole(f"in (?:1 ?000|{OTHER_UNITS})"), words(title)):
        raise InputError(f"{name}: the title {title!r} states no single one of the units {', '.join(UNITS)}.")
    gains = re.search(_whole(r"gains?|increase|新增|new (?:urban|built|construction)"), text)
    return Header(units[0] if units else None, "doubtful" if gains else None)


def class_in(text: object, legend: Legend) -> tuple[int, Header] | None:
    """The class that a label names, by name or code, and what its other words say."""
    if exact := [code for code, name in legend.classes.items() if text == name]:
        return exact[0], Header()
    for code, name in sorted(legend.classes.items(), key=lambda item: -len(item[1])):
        rest, count = re.subn(_whole(re.escape(words(name))), " ", words(text), count=1)
        if count and words(name):
            return code, parse(rest)
    number = re.fullmatch(r"(?:class )?(-?\d{1,18})(?:\.0)?\b(.*)", str(text).strip().casefold())
    return (int(number[1]), parse(number[2])) if number and int(number[1]) in legend.codes else None


def class_named(where: str, text: object, legend: Legend) -> int:
    found = class_in(text, legend)
    if found is None or found[1] != Header():
        raise InputError(f"{where}: {text!r} is no class. The classes are: {', '.join(legend.names)}.")
    return found[0]


def _whole(pattern: str) -> str:
    """As whole words; Chinese has no blanks between them."""
    return rf"(?<![a-z0-9])(?:{pattern})(?![a-z0-9])"
