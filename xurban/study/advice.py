"""The library's advice, in the words of a study file."""

from __future__ import annotations

import re

# In order: whole sentences first, and then what is left of Python's spelling.
REWORDINGS = {
    r"as in \S+=\(raster, 0\) for a FLUS.*": "as in value = 0.",
    r"pass \(polygons, column\)": "give polygons as { file = ..., column = ... }",
    r"Add them with ds\.urban\.add_transport": "Add [transport]",
    r", or ds\.urban\.to_raster\(\)": "",
    r"Give (features|those) .*add_distance.*": "Make a distance or a density of features in [derived].",
    r"If it is, pass measure= to add_planned.*": "Make it in [derived], from today's features.",
    r'Open it on a projected grid: open_landscape\(\.\.\., crs=(".*?")\)': r"Set crs = \1 in [landscape]",
    r"Name it: (ds = )?ds\.rio\.write_crs\(.*?\)": 'Name it with crs = "EPSG:..." in [landscape]',
    r"(Name the CRS|give it its own first): rioxarray\..*\)": "Assign the file its CRS in a GIS",
    r"fit\(drivers=\[\.\.\.\]\)": "the model's drivers",
    r", or pass a GeoDataFrame": "",
    r'float\("inf"\)': "inf",
    r"""(?<![\w'"])([a-z_]+)=(?=[ ,.;]|$)""": r"\1",
}


def reworded(message: str) -> str:
    for pattern, words in REWORDINGS.items():
        message = re.sub(pattern, words, message)
    return message
