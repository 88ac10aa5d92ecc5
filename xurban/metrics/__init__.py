"""Scores for maps from any program. All are exact for any chunking."""

from .agreement import compare
from .expansion import expansion

__all__ = ["compare", "expansion"]
