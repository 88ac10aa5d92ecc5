"""A summary's tables, with the mean and spread of runs."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ..errors import InputError, one_of
from . import export

ORDER = ("scenario", "run", "zone", "year", "hazard", "class", "impact")
NEEDS = {
    "farmland": "Pass farmland= to summary.",
    "impacts": "Pass coefficients= to summary.",
    "exposure": "Pass hazard= to summary.",
    "growth": "Every class is urban or frozen; name fewer with urban= when opening.",
}
NO_AREAS = ("total", "change", "ratio")
A_YEAR = ("yearly", "historical")


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """What `summary` returns. Each table is a DataFrame indexed by [scenario], [zone], year and its subject.

    With runs, a column holds their mean, and those ending in `_std`, `_min` and `_max` their spread.
    """

    _counted: Mapping[str, xr.Dataset]  # by run, with areas in cells
    units: str
    _cells_a_unit: float
    reference: str | None

    @property
    def names(self) -> list[str]:
        """Those of the tables that it has."""
        return list(self._counted)

    @property
    def areas(self) -> pd.DataFrame:
        """By class: its `area`, and what it has `gained`, `lost`, gained `net` and lost `to_urban`."""
        return self.table("areas")

    @property
    def farmland(self) -> pd.DataFrame:
        """As `areas`, for the farmland classes as one: `lost` is the gross loss, and a negative `net` the net loss."""
        return self.table("farmland")

    @property
    def impacts(self) -> pd.DataFrame:
        """By impact: its `total` over the land, and its `change`."""
        return self.table("impacts")

    @property
    def exposure(self) -> pd.DataFrame:
        """As `areas`, within each hazard."""
        return self.table("exposure")

    @property
    def growth(self) -> pd.DataFrame:
        """The whole map's urban land `gained`, that `yearly`, the fit period's `historical` rate, and their `ratio`."""
        return self.table("growth")

    @property
    def total(self) -> Summary:
        """The same tables for the whole map. Its spread is not the sum of the zones'."""
        counted = {name: own.sum("zone") if "zone" in own.dims else own for name, own in self._counted.items()}
        return replace(self, _counted=counted)

    @property
    def differences(self) -> Summary:
        """The same tables for each other scenario less the reference, run by run."""
        if not self._compares:
            raise InputError("differences needs at least two scenarios. Pass scenarios= to simulate.")
        counted = {
            name: own.drop_vars("historical", errors="ignore").drop_sel(scenario=[self.reference])
            - own.sel(scenario=self.reference, drop=True)
            for name, own in self._counted.items()
        }
        return replace(self, _counted=counted, reference=None)

    def table(self, name: str, *, each_run: bool = False) -> pd.DataFrame:
        """One table; with `each_run`, the values of the runs in place of their mean and spread."""
        if name not in self._counted and name in NEEDS:
            raise InputError(f"This summary has no {name} table. {NEEDS[name]}")
        counted = self._counted[one_of("table", name, self._counted)]
        columns: dict[str, xr.DataArray] = {}
        for key, values in counted.items():
            own = {"": values}
            if "run" in values.dims and not each_run:
                std = values.std("run", ddof=1, skipna=False) if values.sizes["run"] > 1 else values.min("run") * np.nan
                own = {"": values.mean("run", skipna=False), "_std": std}
                own |= {"_min": values.min("run", skipna=False), "_max": values.max("run", skipna=False)}
            size = 1 if key in NO_AREAS else self._cells_a_unit
            columns |= {f"{key}{suffix}": value / size for suffix, value in own.items()}
        return _frame(xr.Dataset(columns))

    def to_csv(self, path: str | os.PathLike, table: str | None = None, *, overwrite: bool = False) -> Path:
        """Write one table, or by default all of them in one list with a row for each number."""
        if table is not None:
            return export.write_csv(path, self._with_units(self.table(table)), overwrite)
        parts = []
        for name, own in self._sheets().items():
            rows = self._with_units(own).melt(own.index.names, var_name="quantity").astype(object)
            parts.append(rows.assign(table=name))
        listed = pd.concat(parts)
        return export.write_csv(path, listed.filter(["table", *ORDER, "quantity", "value"]), overwrite)

    def to_excel(self, path: str | os.PathLike, *, overwrite: bool = False) -> Path:
        """Write an xlsx workbook with a sheet for each table: of the map, by zone, and as differences."""
        return export.write_xlsx(path, {name: self._with_units(own) for name, own in self._sheets().items()}, overwrite)

    def __repr__(self) -> str:
        whole, year = self.total, int(self._counted["areas"]["year"][-1])
        parts = [f"Summary of {year} for the whole map, in {self.units}. The tables hold every year and zone."]
        for name in self._counted:
            table = whole.table(name).filter(list(map(str, self._counted[name]))).reset_index()
            if len(table := table[table.pop("year") == year]):
                parts.append(f"{name}\n{table.to_string(index=False, float_format='{:,.1f}'.format, max_rows=40)}")
        return "\n\n".join(parts)

    @property
    def _compares(self) -> bool:
        return self.reference is not None and self._counted["areas"].sizes["scenario"] > 1

    def _sheets(self) -> dict[str, pd.DataFrame]:
        sheets = {}
        for suffix, own in ({"": self} | ({" differences": self.differences} if self._compares else {})).items():
            whole = own.total
            for name, counted in own._counted.items():
                sheets[f"{name}{suffix}"] = whole.table(name)
                if "zone" in counted.dims:
                    sheets[f"{name}{suffix} by zone"] = own.table(name)
        return sheets

    def _with_units(self, table: pd.DataFrame) -> pd.DataFrame:
        def headed(column: str) -> str:
            measure = column.partition("_")[0]
            return column if measure in NO_AREAS else f"{column} ({self.units}{' a year' * (measure in A_YEAR)})"

        return table.rename(columns=headed).reset_index()


def _frame(columns: xr.Dataset) -> pd.DataFrame:
    """Levels keep their own order: pandas would sort them, and then warn at each lookup."""
    sizes = {dim: columns.sizes[dim] for dim in ORDER if dim in columns.dims}
    levels = [pd.Index(columns[dim].to_numpy().tolist(), name=dim) for dim in sizes]
    index = pd.MultiIndex(levels, [own.ravel() for own in np.indices([*sizes.values()])], names=[*sizes])
    values = {name: own.variable.set_dims(sizes).to_numpy().ravel() for name, own in columns.items()}
    return pd.DataFrame(values, index if len(levels) > 1 else levels[0])
