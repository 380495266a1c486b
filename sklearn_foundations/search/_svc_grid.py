"""The grid of a ``KernelSVCCV``: its checks, and the warning of a best value on its edge."""

import math
import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from sklearn_foundations._core.types import Indices
from sklearn_foundations._inputs.parameters import check_count, check_positive
from sklearn_foundations.kernels._adapters import is_precomputed
from sklearn_foundations.search._path_search_cv import grid_size, require_few
from sklearn_foundations.svm._classifier import KernelSVC
from sklearn_foundations.svm._task import SVCTask

KernelGrid = Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Sequence[Any]]] | None

#: These hold for a whole search.
FIXED_NAMES = ("C", "warm_start", "cache_size", "verbose")


def checked_grid(
    template: KernelSVC, Cs: int | Sequence[float], kernel_grid: KernelGrid
) -> tuple[list[dict[str, Any]], list[SVCTask]]:
    """Return the whole grid, and a task for each setting of the kernel. Raise if ``KernelSVC`` would."""
    Cs = _checked_Cs(Cs)
    parts = _checked_parts(kernel_grid, len(Cs))
    tasks = [_checked_task(template, params) for params in ParameterGrid(parts)]
    return [{**part, "C": Cs} for part in parts], tasks


def _checked_Cs(Cs: Any) -> list[float]:
    if isinstance(Cs, Integral):
        check_count(Cs, "Cs", least=1)
        require_few(int(Cs))
        return np.logspace(-2, 3, int(Cs)).tolist()
    if np.ndim(Cs) != 1 or len(Cs) == 0:
        raise ValueError(f"Cs must be a count, or a non-empty list of positive numbers; got {Cs!r}.")
    for C in Cs:
        check_positive(C, "Each of Cs", allow_infinity=True)
    return list(Cs)


def _checked_parts(kernel_grid: KernelGrid, n_Cs: int) -> list[Mapping[str, Sequence[Any]]]:
    try:
        whole = ParameterGrid({} if kernel_grid is None else kernel_grid)
    except (TypeError, ValueError) as error:
        raise ValueError(f"kernel_grid must map names to non-empty lists of values. {error}") from error
    if len(whole.param_grid) == 0:
        raise ValueError("kernel_grid is an empty list. To search C alone, pass None.")
    require_few(n_Cs * grid_size(whole))
    for name in (name for part in whole.param_grid for name in part):
        if name in FIXED_NAMES or not isinstance(name, str):
            way_out = "Give its values as Cs." if name == "C" else "Leave it out."
            raise ValueError(f"kernel_grid cannot hold {name!r}. {way_out}")
    return list(whole.param_grid)


def _checked_task(template: KernelSVC, params: dict[str, Any]) -> SVCTask:
    kernel = params.get("kernel", template.kernel)
    nested = [name for name in params if name.startswith("kernel__")]
    if nested and not hasattr(kernel, "set_params"):
        raise ValueError(
            f"kernel_grid has {nested[0]!r}, but the kernel {kernel!r} has no parameters of its own. Pass a "
            "kernel object; or for a kernel given by name, search 'gamma', 'degree' or 'coef0'."
        )
    if is_precomputed(kernel) != is_precomputed(template.kernel):
        raise ValueError(
            "kernel_grid cannot change 'kernel' to or from 'precomputed': X would mean another thing."
        )
    task = SVCTask.of(clone(template).set_params(**clone(params, safe=False)))
    task.kernel._check_parameters()
    return task


def warn_of_edges(params: list[dict[str, Any]], winners: Indices) -> None:
    """Warn of a value on the edge, unless a candidate with another value ties with the best."""
    best, *tied = (params[position] for position in winners)
    on_edge = [name for name, value in best.items() if _is_on_edge(params, name, value)]
    names = [name for name in on_edge if all(other.get(name) == best[name] for other in tied)]
    if names:
        values = " and ".join(f"{name}={best[name]:g}" for name in names)
        warnings.warn(
            f"The best candidate lies on the edge of the grid, at {values}. A better one may lie beyond: "
            "extend the grid that way.",
            UserWarning,
            stacklevel=3,
        )


def _is_on_edge(params: list[dict[str, Any]], name: str, value: Any) -> bool:
    """Say whether a parameter's value is the least or the greatest tried, and could go further."""
    tried = {candidate[name] for candidate in params if _is_number(candidate.get(name))}
    if name in ("tol", "max_iter", "random_state") or not _is_number(value) or len(tried) < 2:
        return False
    is_least_count = value == 1 == min(tried) and name.rpartition("__")[2] in ("degree", "k")
    return value in (min(tried), max(tried)) and not (value in (0.0, math.inf) or is_least_count)


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
