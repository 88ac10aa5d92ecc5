"""The built-in models by name."""

from __future__ import annotations

import dataclasses
from typing import Any

from ..errors import InputError, odd_window, one_of
from .ann import ANN
from .auto import Auto
from .baselines import JE, MUL, SE, WSUM
from .cart import CART
from .classifier import Classifier, is_classifier
from .flus import FLUS
from .logistic import Logistic
from .plus import PLUS
from .protocol import Model, check_shared_options
from .seaf import SEAF
from .suitability import Suitability
from .vca import AVCA, VCA

BUILT_IN: dict[str, Any] = {
    kind.__name__.lower(): kind
    for kind in (Auto, Logistic, SEAF, SE, JE, MUL, WSUM, ANN, CART, FLUS, PLUS, Classifier, Suitability, VCA, AVCA)
}


def name_of(model: Model) -> str:
    return next((name for name, kind in BUILT_IN.items() if type(model) is kind), type(model).__qualname__)


def create(model: object, options: dict[str, Any]) -> Any:
    """A model from its name and options, or the model given."""
    if is_classifier(model):
        return create("classifier", options | {"estimator": model})
    if isinstance(model, str):
        kind = BUILT_IN[one_of("model", model, BUILT_IN)]
        fields = dataclasses.fields(kind)
        for option in options:
            one_of(f"{model} option", option, [field.name for field in fields])
        for field in fields:
            if field.default is dataclasses.MISSING and field.name not in options:
                raise InputError(f"The model {model!r} needs the option {field.name}=.")
        return kind(**options)
    if isinstance(model, type) or not isinstance(model, Model | VCA):
        raise InputError(
            f"model must be one of {', '.join(BUILT_IN)}, a scikit-learn classifier, or an object with the attributes "
            f"of xurban.models.Model, such as xurban.models.SEAF(); not {model!r}."
        )
    if options:
        raise InputError(f"Options go with a model's name. Pass {', '.join(options)} to {type(model).__name__}(...).")
    if not isinstance(model, VCA):
        odd_window(model.window, 1, 1025)
        check_shared_options(model)
    return model
