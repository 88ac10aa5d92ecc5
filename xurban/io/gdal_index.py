"""A store's arrays described once more in Zarr format 2, the only one that most GDAL versions read.

The chunks serve both formats. GDAL looks for this file first, and Zarr 3 readers ignore it.
Format 2 alone will not do: xarray would read the classes as floats to mask their fill value.
"""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import zarr
from rasterio.crs import CRS

INDEX = ".zmetadata"
CHUNK_KEYS = {"name": "v2", "separator": "/"}
COMPRESSORS = {
    "zstd": {"id": "zstd", "level": 0},
    "blosc": {"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": 1, "blocksize": 0},
}


def gdal_index(group: zarr.Group, crs: CRS | None) -> bytes:
    described: dict[str, Any] = {".zgroup": {"zarr_format": 2}}
    for name, array in sorted(group.arrays()):
        if array.ndim == 0 or array.dtype.kind not in "iuf":
            continue
        metadata: dict[str, Any] = array.metadata.to_dict()
        described[f"{name}/.zarray"] = {
            "zarr_format": 2,
            "shape": array.shape,
            "chunks": array.chunks,
            "dtype": np.dtype(array.dtype).newbyteorder("<").str,
            "fill_value": "NaN" if array.dtype.kind == "f" else array.attrs.get("nodata"),
            "order": "C",
            "filters": None,
            "compressor": COMPRESSORS[metadata["codecs"][-1]["name"]],
            "dimension_separator": CHUNK_KEYS["separator"],
        }
        kept = {key: array.attrs[key] for key in ("axis", "standard_name", "units") if key in array.attrs}
        located = {"_CRS": {"wkt": crs.to_wkt()}} if crs and array.ndim > 1 else {}
        described[f"{name}/.zattrs"] = {"_ARRAY_DIMENSIONS": metadata["dimension_names"]} | kept | located
    return json.dumps({"zarr_consolidated_format": 1, "metadata": described}).encode()
