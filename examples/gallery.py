"""Draws the figures of docs/gallery.md, all of the synthetic city: python examples/gallery.py [folder]."""

import io
import sys
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from PIL import Image

import xurban

folder = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent.parent / "docs" / "gallery")
folder.mkdir(parents=True, exist_ok=True)


def save(name: str, axes: object, dpi: int = 100) -> None:
    figure, written = np.ravel(axes)[0].figure, io.BytesIO()
    figure.supxlabel("Synthetic city", x=0.99, ha="right", size="x-small", color="0.4")
    figure.savefig(written, dpi=dpi)
    pyplot.close(figure)
    # A palette makes the files a third as large.
    small = Image.open(written).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    small.save(folder / f"{name}.png", optimize=True)


ds = xurban.tutorial.open_dataset("synthetic")
model = ds.urban.fit("seaf", start=2000, end=2010)
sim = ds.urban.simulate(model, start=2010, end=2020).persist()
explained = ds.urban.explain(model, start=2010, end=2020)
plot = ds.urban.plot

save("landuse", plot.landuse(2020))
save("growth", plot.growth())
save("layer", plot.layer("elevation"))
save("areas", plot.areas(ds.urban.simulate(model, end=2035), net=True))
sim.urban.plot.animate(folder / "run.gif", title="Synthetic city", overwrite=True)

save("errors", plot.errors(sim))
potentials = {"seaf": ds.urban.potential(model, 2010).persist(), "logistic": ds.urban.potential("logistic", 2010)}
save("roc", plot.roc(potentials))
save("toc", plot.toc(potentials))
save("expansion", plot.expansion(2010, 2020))
save("lei", plot.lei(sim))
save("pattern", plot.pattern(2010, 2020, rings=[5000, 10_000, 15_000], centre=(500_000, 3_380_000)))

save("potential", plot.potential(model, 2010))
save("importance", plot.importance(explained))
save("response", plot.response(explained))
values = explained.shap()
save("shap", plot.shap(values))
row, column = values.values["neighbouring states"].idxmax()
save("attention", plot.attention(explained.attention(row, column)))
save("fusion_weights", plot.fusion_weights(explained))

slow = {2035: {"urban": int((ds.landuse[-1] == 7).sum()) + 2500}}
policies = {
    "trend": xurban.Scenario(),
    "lowland closed": xurban.Scenario(rules=xurban.rules.Forbid(ds.elevation < 90)),
    "slow growth": xurban.Scenario(demand=slow),
}
plans = ds.urban.simulate(model, end=2035, scenarios=policies, runs=8).persist()
save("scenarios", plans.urban.plot.scenarios())
save("differences", plans.sel(run=0).urban.plot.differences())
save("scenario_areas", plot.areas(plans, classes="forest"))
save("reliability", plot.reliability(ds.urban.reliability(ds.urban.simulate(model, start=2010, end=2020, runs=8))))

# The README's picture.
towns = {"y": slice(20, 230), "x": slice(10, 220)}
figure, panels = pyplot.subplots(1, 3, figsize=(10.5, 4.4), layout="constrained")
ds.isel(towns).urban.plot.landuse(2020, ax=panels[0])
ds.isel(towns).urban.plot.errors(sim.isel(towns), ax=panels[1])
ds.urban.simulate(model, end=2050, steps=3).isel(towns).urban.plot.growth(ax=panels[2])
for axes, title in zip(panels, ["Observed, 2020", "Tested on 2010-2020", "Simulated to 2050"], strict=True):
    axes.set_title(title, loc="left", weight="bold")
    legend = axes.get_legend()
    handles, names = legend.legend_handles[:4], [text.get_text() for text in legend.get_texts()[:4]]
    axes.legend(handles, names, ncols=2, frameon=False, fontsize="small", loc="upper right", bbox_to_anchor=(1, 0))
save("overview", panels, dpi=150)
