"""Transition models. Each implements `Model`; pass your own to `fit`."""

from .ann import ANN
from .auto import Auto
from .baselines import JE, MUL, SE, WSUM
from .cart import CART
from .classes import Classes
from .classic import Classic
from .classifier import Classifier
from .convolutional import Convolutional
from .fitted import FittedModel
from .flus import FLUS
from .logistic import Logistic
from .plus import PLUS
from .protocol import Area, Arrays, Learned, Model, Samples, Traits
from .seaf import SEAF
from .suitability import Suitability
from .vca import AVCA, VCA

__all__ = [
    "ANN",
    "AVCA",
    "CART",
    "FLUS",
    "JE",
    "MUL",
    "PLUS",
    "SE",
    "SEAF",
    "VCA",
    "WSUM",
    "Area",
    "Arrays",
    "Auto",
    "Classes",
    "Classic",
    "Classifier",
    "Convolutional",
    "FittedModel",
    "Learned",
    "Logistic",
    "Model",
    "Samples",
    "Suitability",
    "Traits",
]
