"""Three scenarios for Wuhan to 2035. The land cover is PLUS's test data; the counties, their quotas, the protected
areas and the carbon figures are GENERATED, and say nothing of the real city.

Run it with XURBAN_DATA naming the folder that holds wuhan-30m/. It writes to output/bureau.
"""

import os
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely

import xurban
from xurban.rules import Ceiling, Forbid

data, output = Path(os.environ["XURBAN_DATA"], "wuhan-30m"), Path("output/bureau")
classes = dict(enumerate(["grass", "deciduous", "cropland", "urban", "bare", "water", "evergreen"], 1))
maps = {year: data / f"wh{year}_refy.tif" for year in (2003, 2005, 2010, 2013)}
drivers = {"population": data / "drivers/wh_Pop.tif", "elevation": data / "drivers/wh_df_dem.tif"}
ds = xurban.open_landscape(maps, drivers, classes=classes, urban="urban", frozen="water").persist()

bounds = np.reshape(ds.rio.bounds(), (2, 2))
seats = gpd.GeoSeries(shapely.points(np.random.default_rng(0).uniform(*bounds, (12, 2))), crs=ds.rio.crs)
counties = gpd.GeoDataFrame(geometry=seats.voronoi_polygons()).assign(name=[f"County {i}" for i in range(12)])
zones, protected = (counties, "name"), counties.centroid.buffer(5000)

rules = [Forbid(protected, sources="cropland", targets="urban"), Ceiling("urban", gain=9000, units="hectares")]
scenarios = {
    "trend": xurban.Scenario(),
    "protection": xurban.Scenario(rules=rules, on_shortfall="spill"),
    "compact": xurban.Scenario(rules=rules, on_shortfall="cap", pattern=xurban.Pattern(infill=0.4)),
}
print(ds.urban.capacity(rules, zones=zones, units="hectares").round())
sim = ds.urban.simulate(end=2035, steps=11, zones=zones, scenarios=scenarios).persist()

carbon = {"carbon (t/ha)": dict(zip(classes.values(), [30, 110, 45, 10, 5, 0, 130], strict=True))}
summary = sim.urban.summary(zones, carbon, farmland="cropland")
print(summary.total.farmland.xs(2035, level="year").round(), summary.growth.xs(2035, level="year").round(1), sep="\n")
summary.to_excel(output / "plan.xlsx", overwrite=True)
sim.urban.boundaries(protected={"farmland": protected}).to_file(output / "boundaries.gpkg", overwrite=True)
