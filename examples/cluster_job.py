"""Fit and run a stored landscape on a Dask cluster. Start it again to resume or extend the run.

    python examples/cluster_job.py landscape.zarr run.zarr 2050 --scheduler tcp://head-node:8786

Without --scheduler it starts workers on this machine.
"""

import argparse
from pathlib import Path

from distributed import Client

import xurban

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("landscape", help="a store from ds.urban.to_zarr, which workers can read")
    parser.add_argument("run", help="the run's store, which workers can write")
    parser.add_argument("end", type=int)
    parser.add_argument("--scheduler")
    parser.add_argument("--model", default="seaf")
    parser.add_argument("--model-file", type=Path, default="model.safetensors")
    parser.add_argument("--map", type=Path, default="landuse.tif")
    job = parser.parse_args()

    with Client(job.scheduler):
        ds = xurban.open_zarr(job.landscape)
        # Saved, because another processor could fit slightly other weights, and so another run.
        if not job.model_file.exists():
            ds.urban.fit(job.model).save(job.model_file)
        sim = ds.urban.simulate(xurban.load_model(job.model_file), end=job.end, store=job.run)
        sim.urban.to_geotiff(job.map, overwrite=True)
