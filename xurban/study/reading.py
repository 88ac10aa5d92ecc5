"""From a file's bytes to a checked study."""

from __future__ import annotations

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..errors import InputError
from .mistakes import problem_of, shown
from .schema import Study
from .values import Context

MOST_BYTES = 2**20
# tomllib's time and memory grow with the square of a key's parts.
DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){50}""")
ADVICE = {
    r"[\u201c\u201d\u2018\u2019]": 'Use straight quotes (").',
    r"[\u00a0\u3000\uff0c\uff1d\u200b\ufeff]": "It holds a full-width or invisible character. Type it again.",
    r'"[^"]*\\': "Write paths with forward slashes.",
    r"=\s*(True|False|TRUE|FALSE|yes|no)\s*$": "Write true or false.",
    r"=\s*-?\d+[, ]\d": "Write numbers as 150000 or 0.5, and several as [2, 3].",
    r"=\s*[^\W\d]": "Put text in quotes.",
    r"^[^=\"']*[^\x00-\x7f]|^[\w-]+ +[\w-]+ *=|^\[[^\"']*\w +\w": "Put a name with blanks or other letters in quotes.",
}


def load(path: str | os.PathLike) -> Study:
    """Read a study file. The first mistake in it raises an InputError that names the key and the likely fix."""
    file = Path(path).expanduser()
    try:
        text = _text(file)
        given = {"output": f"{file.stem}-results"} | _parsed(text)
        return Study.model_validate(given, context=Context(file.parent.resolve(), text))
    except ValidationError as error:
        raise InputError(": ".join(filter(None, [str(path), *problem_of(error)]))) from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _text(file: Path) -> str:
    if file.is_dir():
        raise InputError("this is a folder. Name the study file, or write one with `xurban init FOLDER`.")
    if not file.is_file():
        raise InputError("there is no such file. `xurban init FOLDER` writes one from a folder of rasters.")
    if file.stat().st_size > MOST_BYTES:
        raise InputError("it is over 1 MB, the limit for a study file. Put long tables in CSV files.")
    try:
        return file.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text. Save it with that encoding.") from None


def _parsed(text: str) -> dict[str, Any]:
    if DEEP_KEY.search(text):
        raise InputError("it has a key of over 50 parts, and so is no study file.")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(_syntax(str(error), text)) from None
    except (RecursionError, ValueError):
        raise InputError("it has lists nested too deeply or a number too long, and so is no study file.") from None


def _syntax(message: str, text: str) -> str:
    found = re.fullmatch(r"(.*) \(at line (\d+), column \d+\)", message, re.DOTALL)
    if found is None:
        return f"{message[:200]}. Is a quote or a bracket left open?"
    problem, line = found[1][:200], text.split("\n")[int(found[2]) - 1].strip()[:200]
    if problem.startswith("Cannot"):
        advice = "Give each key and table once."
    else:
        advice = next((advice for pattern, advice in ADVICE.items() if re.search(pattern, line)), "")
    return f"line {found[2]}, {line if line.isprintable() else shown(line)}: {problem}. {advice}".strip()
