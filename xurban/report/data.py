"""The landscape as it was observed, and its data check."""

from __future__ import annotations

import math
from typing import Any

import xarray as xr

from ..check import check
from ..io import landscape
from ..plot.changes import area_unit
from ..plot.colours import palette, palette_key
from ..plot.curves import areas_of
from ..plot.maps import growth_picture, landuse_picture
from ..plot.overview import PIXELS, spread
from .images import Map, OnGrid

MOST_PERIODS = 5


def data_section(ds: xr.Dataset, on_grid: OnGrid) -> dict[str, Any]:
    legend, years, (size, unit) = landscape.legend_of(ds), landscape.years_of(ds), area_unit(ds, None)
    # Where all land is urban from the start, as parcels usually are, the story is that of changes of class.
    drawn, grows = on_grid(ds), bool(legend.convertible)
    pictures = [landuse_picture(drawn, year, None, PIXELS) for year in ([years[-1]] if grows else spread(years, 2))]
    if grows and len(years) > 1:
        pictures.append(growth_picture(drawn, spread(years, MOST_PERIODS + 1), PIXELS))
    areas, urban = areas_of(ds, size), [legend.classes[code] for code in legend.urban]
    first, last = (areas[None].xs(year) for year in (years[0], years[-1]))
    layers = check(ds).reset_index()
    noted = layers[layers["notes"] != ""].groupby("notes", sort=False)["layer"].agg(list)
    return {
        "years": years,
        "parcels": landscape.has_parcels(ds),
        "shape": [ds.sizes[dim] for dim in landscape.space_of(ds)],
        "grows": grows,
        "frozen": bool(legend.frozen),
        "drivers": landscape.driver_names(ds),
        "source": ds.attrs.get("source"),
        "unit": unit,
        "size": size,
        # Five digits of the whole area.
        "decimals": 0 if unit == "cells" else max(4 - math.floor(math.log10(last["area"].sum() or 1)), 0),
        "maps": list(map(Map.of, pictures)),
        "areas": areas,
        "colours": palette_key(legend, palette(legend)),
        "first": first,
        "last": last,
        "urban": urban,
        "layers": layers.to_dict("records"),
        # A leak matters more than the usual gaps, and only the first notes show unfolded.
        "notes": sorted(noted.items(), key=lambda note: "future" not in str(note[0])),
    }
