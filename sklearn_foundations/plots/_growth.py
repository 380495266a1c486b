"""Growth functions against 2ᴺ."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes

from sklearn_foundations.plots._axes import axes_or_new, whole_ticks
from sklearn_foundations.theory import ConvexSets, Perceptrons, PositiveIntervals, PositiveRays
from sklearn_foundations.theory._arguments import as_count
from sklearn_foundations.theory._hypothesis_sets import HypothesisSet

#: The axis must reach past 2ᴺ, and stay within float64.
MAX_POINTS = 500


def plot_growth(
    hypothesis_sets: HypothesisSet | Iterable[HypothesisSet] | None = None,
    *,
    max_points: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Draw growth functions against 2ᴺ, with a dot at each least break point, and return the axes.

    Parameters
    ----------
    hypothesis_sets : hypothesis set or list of them, default=None
        None draws the four of :mod:`~sklearn_foundations.theory`, with perceptrons in the plane.
    max_points : int, default=10
        The greatest N, up to 500.
    ax : matplotlib Axes, default=None
        Where to draw. None makes a new figure.

    Examples
    --------
    >>> from sklearn_foundations.plots import plot_growth
    >>> from sklearn_foundations.theory import Perceptrons
    >>> plot_growth(Perceptrons(2), max_points=5).lines[1].get_ydata()
    array([ 2.,  4.,  8., 14., 22.])
    """
    sizes = np.arange(1, as_count(max_points, "max_points", least=1, most=MAX_POINTS) + 1)
    if hypothesis_sets is None:
        hypothesis_sets = [ConvexSets(), Perceptrons(2), PositiveIntervals(), PositiveRays()]
    chosen = list(hypothesis_sets) if isinstance(hypothesis_sets, Iterable) else [hypothesis_sets]
    if not all(isinstance(hypotheses, HypothesisSet) for hypotheses in chosen):
        raise ValueError(f"hypothesis_sets must hold instances such as PositiveRays(); got {chosen!r}.")

    ax = axes_or_new(ax)
    ax.plot(sizes, 2.0**sizes, color="lightgray", linewidth=6.0, label="$2^N$")
    breaks = []
    for hypotheses in chosen:
        ax.plot(sizes, [float(hypotheses.growth(n)) for n in sizes.tolist()], label=repr(hypotheses))
        if (k := hypotheses.break_point) is not None and k <= sizes[-1]:
            breaks.append((k, float(hypotheses.growth(k))))
    if breaks:
        x, y = np.transpose(breaks)
        ax.scatter(x, y, color="black", s=20, zorder=3, label="least break point")
    ax.set_yscale("log", base=2)
    ax.set(xlabel="points N", ylabel="dichotomies m(N)")
    ax.xaxis.set_major_locator(whole_ticks())
    ax.legend(loc="upper left")
    return ax
