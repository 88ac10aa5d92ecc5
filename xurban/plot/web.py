"""A map to pan and zoom in a notebook."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

import numpy as np
import xarray as xr
from rasterio import transform, warp

from ..errors import InputError, optional
from ..io import landscape
from ..io.grid import Grid
from .colours import painted, palette
from .maps import landuse_title, maps_of
from .overview import PIXELS

WEB_MERCATOR = "EPSG:3857"
LEGEND_STYLE = (
    "position:absolute;z-index:1000;right:10px;bottom:28px;max-height:55%;overflow:auto;"
    "padding:6px 10px;border-radius:4px;background:white;font:13px sans-serif"
)
# Leaflet's grey ground covers it.
OFFLINE = '<p style="position:absolute;z-index:-1;margin:1em">This map needs a connection, to load Leaflet.</p>'


def interactive(
    ds: xr.Dataset,
    years: Iterable[int] | None = None,
    *,
    tiles: str | None = None,
    colours: Mapping[Any, Any] | None = None,
    pixels: int = PIXELS,
) -> Any:
    """A `folium.Map` that switches between `years`, by default the first and the last. It needs folium.

    `tiles` names a base map, such as "OpenStreetMap", which the viewer's browser then fetches.
    """
    folium, legend, grid = optional("folium", "maps"), landscape.legend_of(ds), Grid.of(ds)
    if grid.crs is None or not (grid.crs.is_projected or grid.crs.is_geographic):
        raise InputError('A web map needs a CRS that lies on the globe. Name it: ds = ds.rio.write_crs("EPSG:...").')
    every, shades = landscape.years_of(ds), palette(legend, colours)
    years, small = maps_of(ds, [every[0], every[-1]] if years is None else years, pixels)
    # Leaflet stretches a picture between its corners, so it must be in the web's own projection.
    height, width = small.grid.shape
    placed, across, down = warp.calculate_default_transform(grid.crs, WEB_MERCATOR, width, height, *small.grid.bounds)
    west, south, east, north = warp.transform_bounds(WEB_MERCATOR, 4326, *transform.array_bounds(down, across, placed))
    corners = [[south, west], [north, east]]

    page = folium.Map(tiles=None, control_scale=True)
    if tiles is not None:
        try:
            folium.TileLayer(tiles, control=False).add_to(page)
        except ValueError as error:
            raise InputError(f"tiles={tiles!r} is no base map that folium knows by name ({error})") from None
    for year, codes in zip(years, small.layers, strict=True):
        bands = np.zeros((4, down, across), np.uint8)
        source = {"src_transform": small.grid.transform, "src_crs": grid.crs}
        warp.reproject(
            painted(codes, shades).transpose(2, 0, 1), bands, dst_transform=placed, dst_crs=WEB_MERCATOR, **source
        )
        shown = {"overlay": False, "show": year == years[-1], "opacity": 1 if tiles is None else 0.75}
        folium.raster_layers.ImageOverlay(
            bands.transpose(1, 2, 0), corners, name=landuse_title(ds, year), **shown
        ).add_to(page)
    folium.LayerControl(collapsed=False).add_to(page)
    page.fit_bounds(corners)
    rows = "".join(
        f'<div><span style="color:{shades[code]};text-shadow:0 0 1px black">&#9632;</span> {_text(name)}</div>'
        for code, name in legend.classes.items()
    )
    page.get_root().html.add_child(folium.Element(f'<div style="{LEGEND_STYLE}">{rows}</div>'))
    page.get_root().html.add_child(folium.Element(OFFLINE))
    return page


def _text(name: str) -> str:
    """folium also reads its HTML as a Jinja template, which a brace would open."""
    return escape(name).replace("{", "&#123;")
