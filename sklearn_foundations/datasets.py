"""The course's toy problems. Each draws a target function first, and then independent rows for it.

So one seed gives one target, whatever the number of rows and the noise. For a test set, ask for more rows
and split them.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state

from sklearn_foundations._core.types import Matrix, Table, Vector
from sklearn_foundations._inputs.parameters import check_count, check_finite
from sklearn_foundations._inputs.storage import squared_lengths
from sklearn_foundations._inputs.tables import as_table

__all__ = ["make_disc", "make_noisy_linear", "make_separable"]

_Target = Callable[[ArrayLike], NDArray[Any]]


def make_separable(
    n_samples: int = 100,
    n_features: int = 2,
    *,
    margin: float = 0.1,
    flip: float = 0.0,
    random_state: Any = None,
    return_target: bool = False,
) -> tuple[Any, ...]:
    """Return two classes on either side of a random hyperplane.

    The rows are uniform in the cube [−1, 1]ᵈ, and then moved away from the hyperplane by ``margin``. If they
    all fall on one side, the last is mirrored, so that both classes occur.

    Parameters
    ----------
    n_samples : int, default=100
        The number of rows.
    n_features : int, default=2
        d.
    margin : float, default=0.1
        No row is nearer than this to the hyperplane.
    flip : float, default=0.0
        The chance that a label is turned. Any such noise usually makes the classes inseparable.
    random_state : int, RandomState or None, default=None
        The seed.
    return_target : bool, default=False
        Whether to return the true function too.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
        The rows.
    y : ndarray of shape (n_samples,)
        Their labels, ±1.
    target : callable
        Only with ``return_target``: gives any rows their labels, without the noise.

    Examples
    --------
    >>> from sklearn_foundations.datasets import make_separable
    >>> X, y, target = make_separable(10_000, flip=0.1, random_state=0, return_target=True)
    >>> round(float((target(X) != y).mean()), 1)
    0.1
    """
    rng = _checked_generator(n_samples, n_features, random_state)
    check_finite(margin, "margin", least=0.0)
    normal, offset = _unit_vector(n_features, rng), rng.uniform(-0.25, 0.25)
    X = rng.uniform(-1.0, 1.0, (n_samples, n_features))
    distances = X @ normal + offset
    if n_samples > 1 and len(np.unique(distances > 0.0)) == 1:
        X[-1] -= 2.0 * distances[-1] * normal
    target = partial(_side_of_hyperplane, normal, offset)
    X += float(margin) * np.outer(target(X), normal)
    return _result(X, _flipped(target(X), flip, rng), target, return_target)


def make_disc(
    n_samples: int = 100,
    n_features: int = 2,
    *,
    flip: float = 0.0,
    random_state: Any = None,
    return_target: bool = False,
) -> tuple[Any, ...]:
    """Return rows that are +1 inside a circle: a quadratic transform separates them, and no line does.

    The rows are uniform in the cube [−1, 1]ᵈ. In the plane the boundary is ‖x‖² = 0.6, and in general
    ‖x‖² = d/3 − 1/15, which keeps the classes about equal in size.

    Parameters
    ----------
    n_samples : int, default=100
        The number of rows.
    n_features : int, default=2
        d.
    flip : float, default=0.0
        The chance that a label is turned.
    random_state : int, RandomState or None, default=None
        The seed.
    return_target : bool, default=False
        Whether to return the true function too.

    Returns
    -------
    X, y, target
        As from :func:`make_separable`.

    Examples
    --------
    >>> from sklearn_foundations.datasets import make_disc
    >>> X, y, target = make_disc(return_target=True)
    >>> target([[0, 0], [1, 1]])
    array([ 1, -1])
    """
    rng = _checked_generator(n_samples, n_features, random_state)
    X, target = rng.uniform(-1.0, 1.0, (n_samples, n_features)), partial(_side_of_sphere, int(n_features))
    return _result(X, _flipped(target(X), flip, rng), target, return_target)


def make_noisy_linear(
    n_samples: int = 100,
    n_features: int = 2,
    *,
    noise: float = 0.1,
    random_state: Any = None,
    return_target: bool = False,
) -> tuple[Any, ...]:
    """Return real targets y = w·x + b + noise, for standard normal rows, a random unit w and a random b.

    Parameters
    ----------
    n_samples : int, default=100
        The number of rows.
    n_features : int, default=2
        d.
    noise : float, default=0.1
        σ, the standard deviation of the Gaussian noise.
    random_state : int, RandomState or None, default=None
        The seed.
    return_target : bool, default=False
        Whether to return the true function too.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
        The rows.
    y : ndarray of shape (n_samples,)
        Their targets.
    target : callable
        Only with ``return_target``: gives w·x + b for any rows.

    Examples
    --------
    >>> from sklearn_foundations.datasets import make_noisy_linear
    >>> X, y, target = make_noisy_linear(10_000, noise=0.5, random_state=0, return_target=True)
    >>> round(float((y - target(X)).std()), 1)
    0.5
    """
    rng = _checked_generator(n_samples, n_features, random_state)
    check_finite(noise, "noise", least=0.0)
    target = partial(_linear_function, _unit_vector(n_features, rng), rng.uniform(-1.0, 1.0))
    X = rng.standard_normal((n_samples, n_features))
    return _result(X, target(X) + rng.normal(0.0, noise, n_samples), target, return_target)


def _checked_generator(n_samples: int, n_features: int, random_state: Any) -> np.random.RandomState:
    check_count(n_samples, "n_samples", least=1)
    check_count(n_features, "n_features", least=1)
    try:
        return check_random_state(random_state)
    except ValueError as error:
        raise ValueError(f"random_state must be a seed, a RandomState or None: {error}") from error


def _unit_vector(n_features: int, rng: np.random.RandomState) -> Vector:
    direction = rng.standard_normal(n_features)
    return direction / np.linalg.norm(direction)


def _flipped(labels: NDArray[Any], flip: float, rng: np.random.RandomState) -> NDArray[Any]:
    check_finite(flip, "flip", least=0.0)
    if flip > 1.0:
        raise ValueError(f"flip is a probability, so it must be at most 1; got {flip!r}.")
    return np.where(rng.random_sample(len(labels)) < flip, -labels, labels)


def _result(X: Matrix, y: NDArray[Any], target: _Target, return_target: bool) -> tuple[Any, ...]:
    return (X, y, target) if return_target else (X, y)


# A target is a partial of one of these functions, which unlike a closure can be pickled.
def _linear_function(w: Vector, b: float, X: ArrayLike) -> Vector:
    return _rows(X, len(w)) @ w + b


def _side_of_hyperplane(w: Vector, b: float, X: ArrayLike) -> NDArray[Any]:
    return np.where(_linear_function(w, b, X) > 0.0, 1, -1)


def _side_of_sphere(n_features: int, X: ArrayLike) -> NDArray[Any]:
    return np.where(squared_lengths(_rows(X, n_features)) < n_features / 3 - 1 / 15, 1, -1)


def _rows(X: ArrayLike, n_features: int) -> Table:
    table = as_table(X, "The target")
    if table.shape[1] != n_features:
        raise ValueError(f"X has {table.shape[1]} features, but the target takes {n_features}.")
    return table
