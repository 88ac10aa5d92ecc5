"""The landscape as it was observed, and its data check."""

from __future__ import annotations

import math
from typing import Any

import xarray as xr

from ..check import check
from ..io import landscape
from ..plot.changes import area_unit
from ..plot.colours import palette
from ..plot.curves import areas_of
from ..plot.maps import growth_picture, landuse_picture
from ..plot.overview import PIXELS, spread
from .images import Map

MOST_PERIODS = 5


def data_section(ds: xr.Dataset) -> dict[str, Any]:
    legend, years, (size, unit) = landscape.legend_of(ds), landscape.years_of(ds), area_unit(ds, None)
    pictures = [landuse_picture(ds, None, None, PIXELS)]
    if len(years) > 1:
        pictures.append(growth_picture(ds, spread(years, MOST_PERIODS + 1), PIXELS))
    areas, urban = areas_of(ds, size), [legend.classes[code] for code in legend.urban]
    first, last = (areas[None]["area"].xs(year) for year in (years[0], years[-1]))
    layers = check(ds).reset_index()
    noted = layers[layers["notes"] != ""].groupby("notes", sort=False)["layer"].agg(list)
    return {
        "years": years,
        "extent": f"{ds.sizes['y']:,} \N{MULTIPLICATION SIGN} {ds.sizes['x']:,} cells",
        "drivers": landscape.driver_names(ds),
        "source": ds.attrs.get("source"),
        "unit": unit,
        # Five digits of the whole area.
        "decimals": 0 if unit == "cells" else max(4 - math.floor(math.log10(last.sum() or 1)), 0),
        "maps": list(map(Map.of, pictures)),
        "areas": areas,
        "classes": [
            (name, shade, first[name], last[name])
            for name, shade in zip(legend.names, palette(legend).values(), strict=True)
        ],
        "urban": (first[urban].sum(), last[urban].sum()),
        "layers": layers.to_dict("records"),
        # A leak matters more than the usual gaps, and only the first notes show unfolded.
        "notes": sorted(noted.items(), key=lambda note: "future" not in str(note[0])),
    }
