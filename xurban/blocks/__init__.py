"""Cutting a grid into blocks, padding them with halos, and building Dask graphs over them."""

from .graph import Graph, Layer, Node, nested
from .halos import inner
from .layout import ALIGNMENT, Block, Blocks, Window, default_sides
from .submit import compute

__all__ = [
    "ALIGNMENT",
    "Block",
    "Blocks",
    "Graph",
    "Layer",
    "Node",
    "Window",
    "compute",
    "default_sides",
    "inner",
    "nested",
]
