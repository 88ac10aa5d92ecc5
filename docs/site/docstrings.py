"""A Griffe extension. Our Returns sections are prose, which its NumPy parser would take for a list of types."""

from __future__ import annotations

from typing import Any

import griffe


class ProseReturns(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            # Under a title that it does not know, the parser keeps the text.
            obj.docstring.value = obj.docstring.value.replace("Returns\n-------", "Result\n------")
