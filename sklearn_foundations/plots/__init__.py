"""Pictures of models and of the theory. They need matplotlib, which the extra ``plot`` installs."""

from sklearn_foundations.plots._complexity import plot_complexity
from sklearn_foundations.plots._growth import plot_growth
from sklearn_foundations.plots._losses import LossCurveDisplay, plot_losses
from sklearn_foundations.plots._margin import MarginDisplay
from sklearn_foundations.plots._path import PathDisplay
from sklearn_foundations.plots._search import SearchDisplay
from sklearn_foundations.plots._spectrum import SpectrumDisplay

__all__ = [
    "LossCurveDisplay",
    "MarginDisplay",
    "PathDisplay",
    "SearchDisplay",
    "SpectrumDisplay",
    "plot_complexity",
    "plot_growth",
    "plot_losses",
]
