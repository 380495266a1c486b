"""What the pictures share."""

from abc import ABC, abstractmethod
from typing import Self

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator


class Display(ABC):
    """Holds the data of a picture, which can be drawn again on any axes."""

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the picture, and keep its matplotlib Axes as ``ax_`` and their Figure as ``figure_``.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        """
        self.ax_ = axes_or_new(ax)
        self.figure_ = self.ax_.figure
        self._draw(self.ax_)
        return self

    @abstractmethod
    def _draw(self, ax: Axes) -> None: ...


def axes_or_new(ax: Axes | None) -> Axes:
    if not (ax is None or isinstance(ax, Axes)):
        raise ValueError(f"ax must be a single matplotlib Axes, or None; got {type(ax).__name__}.")
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def whole_ticks() -> MaxNLocator:
    return MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True)


def legend_on_top(ax: Axes, n_columns: int = 3, marker_scale: float = 1.0) -> None:
    """Put the legend in a strip along the top, which the caller keeps free."""
    spacing = {"columnspacing": 0.9, "handlelength": 1.5, "handletextpad": 0.4}
    ax.legend(loc="upper center", ncols=n_columns, fontsize="small", markerscale=marker_scale, **spacing)


def literal(value: object) -> str:
    """Return a user's text as a label. matplotlib reads $…$ as TeX, and hides what starts with _."""
    text = str(value).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text
