"""A study as one HTML file. Each module gathers a section's facts, and the template of its name words them."""

from .page import write_report

__all__ = ["write_report"]
