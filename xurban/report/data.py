"""The landscape as it was observed, and its data check."""

from __future__ import annotations

from typing import Any

import xarray as xr

from ..check import check
from ..io import landscape
from ..plot.changes import area_unit
from ..plot.colours import palette
from ..plot.curves import areas_of
from ..plot.maps import growth_picture, landuse_picture
from ..plot.overview import spread
from .images import PIXELS, Map

MOST_PERIODS = 5


def data_section(ds: xr.Dataset) -> dict[str, Any]:
    legend, years, (size, unit) = landscape.legend_of(ds), landscape.years_of(ds), area_unit(ds, None)
    pictures = [landuse_picture(ds, None, None, PIXELS)]
    if len(years) > 1:
        pictures.append(growth_picture(ds, spread(years, MOST_PERIODS + 1), PIXELS))
    areas, urban = areas_of(ds, size), [legend.classes[code] for code in legend.urban]
    first, last = (areas[None]["area"].xs(year) for year in (years[0], years[-1]))
    return {
        "years": years,
        "extent": f"{ds.sizes['y']:,} \N{MULTIPLICATION SIGN} {ds.sizes['x']:,} cells",
        "drivers": landscape.driver_names(ds),
        "source": ds.attrs.get("source"),
        "unit": unit,
        "maps": list(map(Map.of, pictures)),
        "areas": areas,
        "classes": [
            (name, shade, first[name], last[name])
            for name, shade in zip(legend.names, palette(legend).values(), strict=True)
        ],
        "urban": (first[urban].sum(), last[urban].sum()),
        "layers": check(ds).reset_index().to_dict("records"),
    }
