"""Transition models. Each is one file that implements `Model`; pass your own to `fit`."""

from .fitted import FittedModel
from .logistic import Logistic
from .protocol import Area, Arrays, Learned, Model, Samples
from .seaf import SEAF

__all__ = ["SEAF", "Area", "Arrays", "FittedModel", "Learned", "Logistic", "Model", "Samples"]
