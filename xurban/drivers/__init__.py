"""Making drivers. Each function returns a new landscape with one more lazy layer."""

from .distance import add_distance
from .terrain import add_aspect, add_slope

__all__ = ["add_aspect", "add_distance", "add_slope"]
