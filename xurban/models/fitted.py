"""A model with what it learned, and its file."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import safetensors
import safetensors.numpy

from ..demand.history import History
from ..engine.shaping import Pattern
from ..errors import InputError
from ..files import drafted, new_file
from .display import as_html
from .protocol import Arrays, Model, plain, traits_of
from .registry import BUILT_IN, name_of
from .scaling import Scale
from .soundness import check_loaded

FORMAT_VERSION = 1
UNREADABLE = (OSError, safetensors.SafetensorError, KeyError, TypeError, ValueError, OverflowError, RecursionError)


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel:
    """What `fit` returns. It holds no reference to the landscape.

    Attributes
    ----------
    model
        The model, with its options.
    arrays
        The learned parameters.
    scales
        How each driver becomes features.
    extent
        The lowest and highest y, then x, which places are scaled by.
    history
        The fit period and its growth, from which Markov and linear demand follow.
    context
        The last of the inputs: layers that are derived from the maps up to a run's start.
    pattern
        The form of new urban land that its runs take by default, if any.
    calibrated_through
        The last map that `calibrate` saw.
    """

    model: Model
    arrays: Arrays
    scales: Sequence[Scale]
    extent: Sequence[Sequence[float]]
    history: History
    context: Sequence[str] = ()
    pattern: Pattern | None = None
    calibrated_through: int | None = None

    @property
    def name(self) -> str:
        return name_of(self.model)

    @property
    def options(self) -> dict[str, Any]:
        """A scikit-learn estimator among them is described in words."""
        return {
            key: repr(value) if hasattr(value, "get_params") else plain(value)
            for key, value in vars(self.model).items()
        }

    @property
    def change(self) -> str:
        return self.history.change

    @property
    def targets(self) -> list[str]:
        """The classes that cells may take."""
        return self.history.targets

    @property
    def tables(self) -> dict[str, Any]:
        """What the model learned, in readable form, such as coefficients, importances and rules."""
        tables = traits_of(self.model).tables
        return tables(self) if tables else {}

    @property
    def inputs(self) -> list[str]:
        return [scale.driver for scale in self.scales]

    @property
    def drivers(self) -> list[str]:
        return self.inputs[: len(self.scales) - len(self.context)]

    @property
    def features(self) -> list[str]:
        return [name for scale in self.scales for name in scale.names]

    @property
    def digest(self) -> str:
        """Equal for equal models."""
        return _digest(json.dumps(self._description(), default=joblib.hash), self.arrays)

    @property
    def static_digest(self) -> str:
        """Equal for models whose static layers are."""
        dynamic = traits_of(self.model).dynamic
        options = {key: value for key, value in self.options.items() if key not in dynamic}
        described = self._description() | {"options": options, "pattern": None, "calibrated_through": None}
        return _digest(json.dumps(described, default=joblib.hash, sort_keys=True), self.arrays)

    def _repr_html_(self) -> str:
        return as_html(self)

    def __repr__(self) -> str:
        return f"{self.model!r}\n  fitted on {self.history}\n  drivers: {', '.join(self.drivers) or 'none'}"

    def save(self, path: str | os.PathLike, *, overwrite: bool = False) -> None:
        """Write one safetensors file: arrays and JSON, which hold no code."""
        if others := [value for value in self.arrays.values() if hasattr(value, "get_params")]:
            raise InputError(
                f"A {type(others[0]).__name__} could be saved only as code, which model files never hold. Of "
                "scikit-learn's classifiers, trees, forests and trees boosted by log loss can be saved."
            )
        try:
            text = json.dumps(self._description())
        except TypeError as error:
            raise InputError(f"A model's options must be JSON values to be saved: {error}.") from None
        # safetensors scrambles arrays that are not in C order.
        arrays = {name: np.array(array, order="C") for name, array in self.arrays.items()}
        data = safetensors.numpy.save(arrays, {"xurban": f"{_digest(text, arrays)} {text}"})
        unchanged = Path(path).is_file() and Path(path).read_bytes() == data
        with drafted(new_file(path, unchanged or overwrite)) as draft:
            draft.write_bytes(data)

    def _description(self) -> dict[str, Any]:
        return {
            "format": FORMAT_VERSION,
            "model": self.name,
            "options": _given(self.options) if self.name in BUILT_IN else self.options,
            "scales": [asdict(scale) for scale in self.scales],
            "extent": self.extent,
            "history": _given(asdict(self.history)),
        } | _given(
            {
                "context": list(self.context) or None,
                "pattern": self.pattern and asdict(self.pattern),
                "calibrated_through": self.calibrated_through,
            }
        )


def load_model(path: str | os.PathLike, model_class: type[Model] | None = None) -> FittedModel:
    """Read what `save` wrote. A file cannot name code to run, so a model of your own needs its class."""
    try:
        with safetensors.safe_open(os.path.expanduser(path), "np") as file:
            digest, text = (file.metadata() or {})["xurban"].split(" ", 1)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        stored = json.loads(text)
        if stored["format"] != FORMAT_VERSION:
            raise InputError(
                f"{path} has format {stored['format']}, and this xurban reads {FORMAT_VERSION}. Upgrade xurban."
            )
        if digest != _digest(text, arrays):
            raise InputError(f"{path} is damaged: its content does not match its checksum.")
        kind: Any = model_class or BUILT_IN.get(stored["model"])
        if kind is None:
            raise InputError(
                f"{path} holds a {stored['model']!r}, which is not built in. Pass its class as model_class=."
            )
        scales = [Scale(**scale) for scale in stored["scales"]]
        fitted = FittedModel(
            kind(**stored["options"]),
            arrays,
            scales,
            stored["extent"],
            History(**stored["history"]),
            stored.get("context", ()),
            Pattern(**stored["pattern"]) if "pattern" in stored else None,
            stored.get("calibrated_through"),
        )
        check_loaded(fitted)
        return fitted
    except InputError:
        raise
    except UNREADABLE as error:
        raise InputError(f"{path} is missing, damaged or not a saved xurban model ({error!r:.300}).") from error


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    """Without what is None, so that a new option leaves the digests in stored runs as they are."""
    return {key: value for key, value in fields.items() if value is not None}


def _digest(text: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        if hasattr(array, "get_params"):
            digest.update(f"{name} {joblib.hash(array)}".encode())
        else:
            digest.update(f"{name} {array.dtype} {array.shape}".encode())
            digest.update(np.ravel(array).data)
    return digest.hexdigest()
