"""The manual's examples that need no files of the user's."""

import re
from pathlib import Path

import pytest

import xurban

ROOT = Path(__file__).parent.parent
PAGES = ["simulating", "models", "demand", "scenarios", "calibrating", "assessing", "impacts"]


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in PAGES)])
def test_examples_on_the_synthetic_city_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    (example,) = [block for block in blocks if '"synthetic"' in block]
    names = {"xurban": xurban, "__name__": __name__}
    exec(example, names)
    maps = names["sim"].landuse
    assert (maps.isel(year=-1) != maps.isel(year=0)).sum() > 1000
