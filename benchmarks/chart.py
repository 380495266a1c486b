"""Charts of the ratios in a run."""

from collections.abc import Mapping
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from matplotlib.figure import Figure

from benchmarks.shapes_suite import FIT_MARGIN, PREDICT_MARGIN, PREDICTED_ROWS

Times = Mapping[str, Mapping[str, list[tuple[float, float]]]]

#: Entries that are this package's own, under another setting.
NOT_PEERS = ("ours", "grid of ours", "fastmath", "NumPy twin", "built-in RBF")


def save_shapes_chart(times: Times, path: Path) -> None:
    """Draw each problem's ratio against SVC's time, which shows how little a loss comes to."""
    figure = Figure(figsize=(8.5, 3.6), layout="constrained")
    fits, predictions = figure.subplots(1, 2, sharey=True)
    series = [
        (fits, "shapes", "fit"),
        *((predictions, f"shapes, predict {n}", f"predict {n}") for n in PREDICTED_ROWS),
    ]
    for axes, suite, title in series:
        theirs, ours = np.transpose(times[suite]["SVC"])
        label = f"{title}: mean {geometric_mean(theirs / ours):.1f}×"
        axes.scatter(1e3 * theirs, theirs / ours, s=18, alpha=0.6, linewidths=0, label=label)
    for axes, margin in ((fits, 1e3 * FIT_MARGIN), (predictions, 1e3 * PREDICT_MARGIN)):
        near = np.geomspace(axes.dataLim.x0, axes.dataLim.x1)
        axes.plot(near, near / (near + margin), "r:", label=f"{margin:g} ms slower than SVC")
        axes.axhline(1.0, color="grey", linewidth=1)
        axes.set(xscale="log", yscale="log", xlabel="SVC's time, ms")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_major_formatter("{x:g}×")
        axes.legend(loc="upper left", fontsize="small")
        axes.grid(alpha=0.25)
    fits.set_ylabel("SVC's time over ours")
    figure.savefig(path, dpi=110)


def save_chart(times: Times, path: Path) -> None:
    """Draw a row for each suite and peer: a dot for each task, and a bar at their geometric mean."""
    rows = {
        f"{suite}: {peer}": [theirs / ours for theirs, ours in pairs]
        for suite, by_peer in times.items()
        for peer, pairs in by_peer.items()
        if not peer.startswith(NOT_PEERS)
    }
    figure = Figure(figsize=(7.5, 1.2 + 0.32 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for position, values in enumerate(rows.values()):
        colours = ["tab:blue" if value >= 1.0 else "tab:red" for value in values]
        axes.scatter(values, [position] * len(values), c=colours, alpha=0.6, linewidths=0)
        axes.plot(geometric_mean(values), position, "k|", markersize=16, markeredgewidth=2)
    axes.axvline(1.0, color="grey", linewidth=1)
    axes.set_xscale("log")
    axes.set_xlabel("The peer's time over ours.\nDots are tasks, bars are means, red is a loss.")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_yticks(range(len(rows)), list(rows))
    axes.invert_yaxis()
    axes.grid(alpha=0.25)
    figure.savefig(path, dpi=110)
