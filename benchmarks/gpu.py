"""`seaf` on a GPU: the dense form beside the window form, copies to and from the card included.

A synthetic province in memory; one step, which scores every candidate by both paths; seed 0; the
median of three calls of simulate after a first. The window form runs on a quarter of the side.
"""

from __future__ import annotations

import argparse

import pandas as pd
import torch
from generated import province
from timing import announce, race, show


def rate(form: str, side: int, device: str) -> float:
    ds = province(side).persist()
    model = ds.urban.fit("seaf", convolution=form, epochs=1, device=device)
    contestant = {form: lambda: ds.urban.simulate(model, end=2021, device=device).persist()}
    race(contestant, 1)
    return side**2 / race(contestant, 3)[form] / 1e6


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=16_384)
    parser.add_argument("--device", default="cuda")
    arguments = parser.parse_args()
    announce(__doc__)
    print(torch.cuda.get_device_name() if arguments.device == "cuda" else "on the CPU")
    dense, window = (
        rate("dense", arguments.side, arguments.device),
        rate("window", arguments.side // 4, arguments.device),
    )
    show(pd.Series({"dense, M cells/s": dense, "window, M cells/s": window, "ratio": dense / window}))
