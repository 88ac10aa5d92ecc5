"""Urban growth boundaries as polygons, and their conflicts with protected land."""

from .delineate import Boundaries, boundaries

__all__ = ["Boundaries", "boundaries"]
