"""Generate a synthetic city, fit SEAF-CA, forecast ten years, score the forecast and save it."""

import sys
import time
from pathlib import Path

from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

import xurban

COLOURS = {
    "open land": "#e8e4cd",
    "water": "#56b4e9",
    "urban in 2010": "#555555",
    "hit": "#009e73",
    "miss": "#e69f00",
    "false alarm": "#cc79a7",
}
started = time.perf_counter()


def say(message: str) -> None:
    print(f"[{time.perf_counter() - started:4.1f} s] {message}", flush=True)


output = Path(sys.argv[1] if len(sys.argv) > 1 else "output/demo")

say("Generating a synthetic city (the first run also compiles the kernels)")
ds = xurban.tutorial.open_dataset("synthetic").persist()

say("Fitting SEAF-CA on 2000-2010")
model = ds.urban.fit("seaf", start=2000, end=2010)

say("Simulating 2010-2020")
sim = ds.urban.simulate(model, start=2010, end=2020, store=output / "run.zarr", overwrite=True)

say("Scoring against the city's map of 2020")
scores = ds.urban.evaluate(sim)
print(scores[["fom", "hits", "misses", "false_alarms", "kappa", "mei"]].round(3).to_string())

say("Writing the map and the picture")
sim.urban.to_geotiff(output / "landuse_2020.tif", overwrite=True)

water, urban = 2, 7
before = ds.landuse.sel(year=2010).compute()
grew, forecast = ((maps.landuse.sel(year=2020) == urban) & (before != urban) for maps in (ds, sim))
kinds = (before == water) + 2 * (before == urban)
kinds = kinds + 3 * (grew & forecast) + 4 * (grew & ~forecast) + 5 * (forecast & ~grew)
figure = Figure(figsize=(7.5, 6), layout="constrained")
axes = figure.subplots()
palette = ListedColormap(list(COLOURS.values()))
axes.imshow(kinds.where(before != before.nodata), palette, vmin=0, vmax=5, interpolation="none")
axes.set_axis_off()
axes.set_title(f"Synthetic city, 2010-2020: SEAF-CA scores FoM {scores['fom']:.2f}")
patches = [Patch(color=colour, label=label) for label, colour in COLOURS.items()]
figure.legend(handles=patches, loc="outside right center", frameon=False)
figure.savefig(output / "forecast.png", dpi=110)

say(f"Done. See {output}: run.zarr, landuse_2020.tif and forecast.png")
