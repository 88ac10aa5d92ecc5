"""Making drivers. Each function returns a new landscape with one more lazy layer."""

from .density import add_density
from .distance import add_distance
from .focal import add_focal
from .planned import add_planned
from .rasterized import add_rasterized
from .terrain import add_aspect, add_slope
from .travel import add_travel_time

__all__ = [
    "add_aspect",
    "add_density",
    "add_distance",
    "add_focal",
    "add_planned",
    "add_rasterized",
    "add_slope",
    "add_travel_time",
]
