"""The built-in models by name."""

from __future__ import annotations

import dataclasses
from typing import Any

from ..errors import InputError, odd_window, one_of
from .logistic import Logistic
from .protocol import Model, check_shared_options
from .seaf import SEAF

BUILT_IN: dict[str, Any] = {"logistic": Logistic, "seaf": SEAF}
DEFAULT = "logistic"


def name_of(model: Model) -> str:
    return next((name for name, kind in BUILT_IN.items() if type(model) is kind), type(model).__qualname__)


def create(model: object, options: dict[str, Any]) -> Model:
    """A model from its name and options, or the model given."""
    if isinstance(model, str):
        kind = BUILT_IN[DEFAULT if one_of("model", model, ["auto", *BUILT_IN]) == "auto" else model]
        for option in options:
            one_of(f"{model} option", option, [field.name for field in dataclasses.fields(kind)])
        return kind(**options)
    if isinstance(model, type) or not isinstance(model, Model):
        raise InputError(
            f"model must be one of {', '.join(BUILT_IN)}, or an object with the attributes of xurban.models.Model, "
            f"such as xurban.models.SEAF(); not {model!r}."
        )
    if options:
        raise InputError(f"Options go with a model's name. Pass {', '.join(options)} to {type(model).__name__}(...).")
    odd_window(model.window, 1, 1025)
    check_shared_options(model)
    return model
