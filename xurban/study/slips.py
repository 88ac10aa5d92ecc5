"""Settings that are each valid, but together would give the future away, do nothing, or mean something else."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .mistakes import Mistake, dotted
from .values import Section

if TYPE_CHECKING:
    from .schema import Study

Key = tuple[str | int, ...]


def refuse_slips(study: Study) -> None:
    for key, problem in [*_leaks(study), *_terms(study)][:1]:
        raise Mistake(f"{dotted(*key)}: {problem}")


def _leaks(study: Study) -> Iterator[tuple[Key, str]]:
    if study.landscape is None:
        return
    years: dict[Path, int] = {}
    for year, given in sorted(study.landscape.landuse.items()):
        for key, file in _files(given, ("landscape", "landuse", str(year))):
            if years.setdefault(file, year) != year:
                yield key, f"this is the file of {years[file]} too. Give each year its own map."
    first = min(study.landscape.landuse)
    known = {"drivers": first, "derived": first, "models": first}
    known |= {"validation": study.validation.start} if study.validation else {}
    for table, latest in known.items():
        for key, file in _files(getattr(study, table), (table,)):
            if years.get(file, latest) > latest:
                advice = " For a driver from land use, use to_class or of_class in [derived]." * (table != "validation")
                yield key, f"this is the map of {years[file]}, which would give the future away.{advice}"


def _terms(study: Study) -> Iterator[tuple[Key, str]]:
    tables: list[tuple[Key, Any, Any]] = [((key,), run, run) for key, run in study.periods.items()]
    tables += [(("scenarios", name), own, study.forecast) for name, own in study.scenarios.items()]
    for key, terms, run in tables:
        late = f"is not before the end, {run.end}, so it would have no effect."
        if terms is run and run.runs is None and (run.refit or run.demand_range):
            yield key, "refit and demand_range vary the runs of an ensemble. Add runs."
        if study.parcels and terms.pattern:
            yield (*key, "pattern"), "shapes patches of cells, so it does not apply to parcels."
        for i, rule in enumerate(terms.rules or ()):
            if (getattr(rule, "since", None) or 0) >= run.end:
                yield (*key, "rules", i, "since"), late
        for table in ("drivers", "planned") if terms is not run else ():
            for name, given in (getattr(terms, table) or {}).items():
                if isinstance(given, dict) and min(given) >= run.end:
                    yield (*key, table, name, str(min(given))), late


def _files(value: Any, key: Key) -> Iterator[tuple[Key, Path]]:
    if isinstance(value, Path):
        yield key, value.resolve()
    elif isinstance(value, Section | dict | list):
        parts: Any = (
            enumerate(value) if isinstance(value, list) else value.items() if isinstance(value, dict) else value
        )
        for name, part in parts:
            yield from _files(part, (*key, name if isinstance(value, list) else str(name)))
