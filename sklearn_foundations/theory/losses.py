"""Losses as functions of the margin m = y·s, where s is the score and y = ±1.

Each takes a number or an array. The last four bound the 0/1 loss from above; the perceptron's does not.

>>> from sklearn_foundations.theory import losses
>>> losses.zero_one([-1, 0, 0.5, 2]), losses.hinge([-1, 0, 0.5, 2])
(array([1., 1., 0., 0.]), array([2. , 1. , 0.5, 0. ]))
"""

import numpy as np
from numpy.typing import ArrayLike

from sklearn_foundations._core.types import Vector
from sklearn_foundations._inputs.missing import refuse_unreadable

__all__ = ["exponential", "hinge", "logistic", "perceptron", "squared", "zero_one"]


def zero_one(margin: ArrayLike) -> Vector:
    """Return [m ≤ 0], the loss that classification is judged by."""
    return (_as_margins(margin) <= 0.0).astype(np.float64)


def perceptron(margin: ArrayLike) -> Vector:
    """Return max(0, −m), on which PLA is stochastic descent."""
    return np.maximum(0.0 - _as_margins(margin), 0.0)


def hinge(margin: ArrayLike) -> Vector:
    """Return max(0, 1 − m), the SVM's loss."""
    return np.maximum(1.0 - _as_margins(margin), 0.0)


def exponential(margin: ArrayLike) -> Vector:
    """Return e⁻ᵐ, AdaBoost's loss."""
    with np.errstate(over="ignore"):
        return np.exp(-_as_margins(margin))


def logistic(margin: ArrayLike) -> Vector:
    """Return log₂(1 + e⁻ᵐ): logistic regression's loss, in the base that makes it 1 at m = 0."""
    return np.logaddexp(0.0, -_as_margins(margin)) / np.log(2.0)


def squared(margin: ArrayLike) -> Vector:
    """Return (1 − m)², the loss of least squares on the labels ±1."""
    with np.errstate(over="ignore"):
        return (1.0 - _as_margins(margin)) ** 2


def _as_margins(margin: ArrayLike) -> Vector:
    refuse_unreadable(margin, "margin")
    try:
        margins = np.asarray(margin, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"margin must be a number or an array of numbers ({error}).") from error
    if np.isnan(margins).any():
        raise ValueError("margin contains NaN or another missing value. Drop such entries.")
    return margins
