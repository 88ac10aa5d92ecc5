"""Scores for maps from any program. None depends on the chunking."""

from .agreement import compare, confusion
from .change import error_map
from .configuration import landscape_metrics
from .expansion import expansion, expansion_map
from .growth import growth_pattern
from .mosaic import patches
from .ranking import ROC, roc
from .resolution import by_resolution

__all__ = [
    "ROC",
    "by_resolution",
    "compare",
    "confusion",
    "error_map",
    "expansion",
    "expansion_map",
    "growth_pattern",
    "landscape_metrics",
    "patches",
    "roc",
]
