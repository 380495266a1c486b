"""Why learning works, as code: bounds, hypothesis sets, margins, losses, and a report on a fitted model."""

from sklearn_foundations.theory import losses
from sklearn_foundations.theory._bounds import hoeffding_bound, sample_complexity, vc_bound, vc_penalty
from sklearn_foundations.theory._convergence import perceptron_bound
from sklearn_foundations.theory._counting import bounding_function, polynomial_dimension
from sklearn_foundations.theory._generalization import generalization_report
from sklearn_foundations.theory._hat_matrix import hat_matrix
from sklearn_foundations.theory._hypothesis_sets import (
    ConvexSets,
    Perceptrons,
    PositiveIntervals,
    PositiveRays,
)
from sklearn_foundations.theory._margins import functional_margin, geometric_margin

__all__ = [
    "ConvexSets",
    "Perceptrons",
    "PositiveIntervals",
    "PositiveRays",
    "bounding_function",
    "functional_margin",
    "generalization_report",
    "geometric_margin",
    "hat_matrix",
    "hoeffding_bound",
    "losses",
    "perceptron_bound",
    "polynomial_dimension",
    "sample_complexity",
    "vc_bound",
    "vc_penalty",
]
