"""A search's candidates, and the table of their results."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from sklearn_foundations._inputs.parameters import check_count, check_positive
from sklearn_foundations._types import Matrix
from sklearn_foundations.kernels import Kernel
from sklearn_foundations.kernels._adapters import is_precomputed
from sklearn_foundations.svm._classifier import KernelSVC

KernelGrid = Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Sequence[Any]]] | None

#: These hold for a whole search.
FIXED_NAMES = ("C", "warm_start", "cache_size", "verbose")
MAX_CANDIDATES = 10**6


@dataclass(frozen=True)
class Setting:
    """Everything about a candidate but its C."""

    model: KernelSVC
    kernel: Kernel | str


@dataclass(frozen=True)
class Grid:
    Cs: list[float]
    settings: list[Setting]
    #: The candidates, in the order of ``GridSearchCV``, and for each its place in `settings` and in `Cs`.
    params: list[dict[str, Any]]
    places: list[tuple[int, int]]


def checked_grid(template: KernelSVC, Cs: int | Sequence[float], kernel_grid: KernelGrid) -> Grid:
    """List the candidates, and raise if any has a name or a value that ``KernelSVC`` would refuse."""
    grid = Grid(_checked_Cs(Cs), [], [], [])
    for choices in _checked_parts(kernel_grid, len(grid.Cs)):
        choices = {**choices, "C": grid.Cs}
        setting_of: dict[tuple[int, ...], int] = {}
        # Positions stand in for the values, which need not be hashable.
        for positions in ParameterGrid({name: range(len(values)) for name, values in choices.items()}):
            params = {name: choices[name][position] for name, position in positions.items()}
            key = tuple(position for name, position in positions.items() if name != "C")
            if key not in setting_of:
                setting_of[key] = len(grid.settings)
                grid.settings.append(_checked_setting(template, params))
            grid.params.append(params)
            grid.places.append((setting_of[key], positions["C"]))
    return grid


def _checked_Cs(Cs: Any) -> list[float]:
    if isinstance(Cs, Integral):
        check_count(Cs, "Cs", least=1)
        _require_few(int(Cs))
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
    _require_few(n_Cs * sum(math.prod(map(len, part.values())) for part in whole.param_grid))
    for name in (name for part in whole.param_grid for name in part):
        if name in FIXED_NAMES or not isinstance(name, str):
            way_out = "Give its values as Cs." if name == "C" else "Leave it out."
            raise ValueError(f"kernel_grid cannot hold {name!r}. {way_out}")
    return list(whole.param_grid)


def _require_few(n_candidates: int) -> None:
    if n_candidates > MAX_CANDIDATES:
        raise ValueError(
            f"Cs and kernel_grid make {n_candidates:,} candidates; the limit is {MAX_CANDIDATES:,}. "
            "Use a coarser grid, or RandomizedSearchCV."
        )


def _checked_setting(template: KernelSVC, params: dict[str, Any]) -> Setting:
    others = {name: value for name, value in params.items() if name != "C"}
    kernel = others.get("kernel", template.kernel)
    nested = [name for name in others if name.startswith("kernel__")]
    if nested and not hasattr(kernel, "set_params"):
        raise ValueError(
            f"kernel_grid has {nested[0]!r}, but the kernel {kernel!r} has no parameters of its own. Pass a "
            "kernel object; or for a kernel given by name, search 'gamma', 'degree' or 'coef0'."
        )
    if is_precomputed(kernel) != is_precomputed(template.kernel):
        raise ValueError(
            "kernel_grid cannot change 'kernel' to or from 'precomputed': X would mean another thing."
        )
    model = clone(template).set_params(**clone(others, safe=False))
    setting = Setting(model, model._checked_kernel())
    if isinstance(setting.kernel, Kernel):
        setting.kernel._check_parameters()
    return setting


def results_table(params: list[dict[str, Any]], figures: Mapping[str, Matrix]) -> dict[str, Any]:
    """Return ``cv_results_``. The `figures` have a row for each candidate and a column for each fold."""
    table: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        table[f"mean_{name}"], table[f"std_{name}"] = figures[name].mean(axis=1), figures[name].std(axis=1)
    for name in dict.fromkeys(name for candidate in params for name in candidate):
        table[f"param_{name}"] = _column(params, name)
    scores = figures["score"]
    table["params"] = params
    table |= {f"split{fold}_test_score": scores[:, fold].copy() for fold in range(scores.shape[1])}
    with np.errstate(invalid="ignore"):
        means = table["mean_test_score"] = scores.mean(axis=1)
        table["std_test_score"] = scores.std(axis=1)
    ranks = rankdata(-means, method="min", nan_policy="omit")
    table["rank_test_score"] = np.nan_to_num(ranks, nan=np.sum(~np.isnan(means)) + 1.0).astype(np.int32)
    return table


def _column(params: list[dict[str, Any]], name: str) -> np.ma.MaskedArray:
    """Return a parameter's values, masked for the candidates that lack it."""
    given = {row: candidate[name] for row, candidate in enumerate(params) if name in candidate}
    is_numeric = all(isinstance(value, Real | np.bool_) for value in given.values())
    column = np.ma.masked_all(len(params), dtype=np.array([*given.values()]).dtype if is_numeric else object)
    for row, value in given.items():
        column[row] = value
    return column


def names_on_edge(params: list[dict[str, Any]], best: dict[str, Any]) -> list[str]:
    """Return the parameters whose best value is the least or the greatest tried, and could go further."""
    names = []
    for name, value in best.items():
        tried = {candidate[name] for candidate in params if _is_number(candidate.get(name))}
        if _is_number(value) and len(tried) > 1 and value in (min(tried), max(tried)):
            is_least_count = value == 1 == min(tried) and name.rpartition("__")[2] in ("degree", "k")
            if not (value in (0.0, math.inf) or is_least_count):
                names.append(name)
    return names


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
