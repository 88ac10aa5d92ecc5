"""The SEAF-CA paper's case: fit on Wuhan 2000-2010, and forecast 2020 in one step."""

import xurban

ds = xurban.tutorial.open_dataset("wuhan")
model = ds.urban.fit("seaf", start=2000, end=2010)
print(model)
sim = ds.urban.simulate(model, start=2010, end=2020, steps=1).persist()
print(ds.urban.evaluate(sim).round(3).to_string())
