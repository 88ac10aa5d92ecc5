"""The tables of a plan: areas, farmland, impacts, exposure and growth, by scenario and zone."""

from .summarise import summary
from .tables import Summary

__all__ = ["Summary", "summary"]
