"""Users' names in figures: as they were written, in a font that has their characters."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from typing import Any


def literal(*texts: object) -> dict[str, Any]:
    """Text properties under which a `$` starts no maths, and missing characters come from other fonts."""
    from matplotlib import font_manager, rcParams

    usual = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    letters = {letter for text in texts for letter in str(text) if letter.isprintable()}
    missing = frozenset(letter for letter in letters if not usual.get_char_index(ord(letter)))
    families = [*rcParams["font.family"], *(_families_with(missing) if missing else [])]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


@lru_cache(maxsize=256)
def _families_with(letters: frozenset[str]) -> list[str]:
    from matplotlib.ft2font import FT2Font

    families, missing = [], set(letters)
    for entry in _fonts():
        with suppress(OSError, RuntimeError):  # a font that was removed, or is damaged
            font = FT2Font(entry.fname)
            if found := {letter for letter in missing if font.get_char_index(ord(letter))}:
                families.append(entry.name)
                missing -= found
        if not missing:
            break
    return families


@lru_cache(maxsize=1)
def _fonts() -> list[Any]:
    """The installed fonts, plain ones first. matplotlib's own list misses those added since its first use."""
    from matplotlib import font_manager

    manager = font_manager.fontManager
    for path in sorted(set(font_manager.findSystemFonts()) - {entry.fname for entry in manager.ttflist}):
        with suppress(OSError, RuntimeError, ValueError):  # such as a font of bitmaps
            manager.addfont(path)
    # Last Resort has a placeholder for every character.
    fonts = [entry for entry in manager.ttflist if not entry.name.replace(" ", "").startswith("LastResort")]
    return sorted(fonts, key=lambda font: (font.style != "normal", font.weight != 400, "Serif" in font.name, font.name))
