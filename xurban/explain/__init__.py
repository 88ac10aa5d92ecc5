"""What a fitted model responds to: importance, response curves, SHAP values, attention and fusion weights."""

from .explanation import Explanation, explain
from .sample import NEIGHBOURS
from .shapley import ShapValues

__all__ = ["NEIGHBOURS", "Explanation", "ShapValues", "explain"]
