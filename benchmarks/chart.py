"""A chart of every ratio in a run."""

from collections.abc import Mapping
from statistics import geometric_mean

from matplotlib.figure import Figure

#: Entries that are this package's own, under another setting.
NOT_PEERS = ("ours", "grid of ours")


def save_chart(ratios: Mapping[str, Mapping[str, list[float]]], path: str) -> None:
    """Draw a row for each suite and peer: a dot for each task, and a bar at their geometric mean."""
    rows = {
        f"{suite}: {peer}": values
        for suite, by_peer in ratios.items()
        for peer, values in by_peer.items()
        if not peer.startswith(NOT_PEERS)
    }
    figure = Figure(figsize=(7.5, 1.2 + 0.32 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for position, values in enumerate(rows.values()):
        colours = ["tab:blue" if value >= 1.0 else "tab:red" for value in values]
        axes.scatter(values, [position] * len(values), c=colours, alpha=0.6, linewidths=0)
        axes.plot(geometric_mean(values), position, "k|", markersize=16, markeredgewidth=2)
    axes.axvline(1.0, color="grey", linewidth=1)
    axes.set(xscale="log", xlabel="The peer's time over ours. Dots are tasks, bars are means, red is a loss.")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_yticks(range(len(rows)), list(rows))
    axes.invert_yaxis()
    axes.grid(alpha=0.25)
    figure.savefig(path, dpi=110)
