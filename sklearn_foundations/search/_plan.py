"""A search's candidates as a tree: preprocessing steps, a setting of the learner, and a path along C."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby
from numbers import Number, Real
from typing import Any

from sklearn.model_selection import ParameterGrid

from sklearn_foundations.kernels import Kernel
from sklearn_foundations.linear import LinearSVMClassifier, LinearSVMRegressor, LogisticClassifier
from sklearn_foundations.search._metadata import can_fit_step_by_step
from sklearn_foundations.svm import KernelNuSVC, KernelNuSVR, KernelOneClassSVM, KernelSVC, KernelSVR

Params = Mapping[str, Any]

MAX_CANDIDATES = 10**6
#: Under a lower ``max_iter`` a fit may stop early, and then its start would decide its model.
AMPLE_ITERATIONS = 1000


class Sharing(Enum):
    """What the fits of one setting share."""

    NOTHING = auto()
    STARTS = auto()
    STARTS_AND_KERNEL = auto()


#: A subclass may fit in a way of its own, so only these very classes count.
SHARING = {
    **dict.fromkeys((LinearSVMClassifier, LinearSVMRegressor, LogisticClassifier), Sharing.STARTS),
    **dict.fromkeys(
        (KernelSVC, KernelNuSVC, KernelSVR, KernelNuSVR, KernelOneClassSVM), Sharing.STARTS_AND_KERNEL
    ),
}
#: The parameters that a path moves along, each with the sign of the way from simple models to complex ones.
DIRECTIONS = {"C": 1.0, "nu": -1.0, "epsilon": -1.0}


@dataclass(frozen=True)
class Step:
    """A preprocessing step with its parameters, after those particular steps."""

    number: int
    #: In the Pipeline.
    position: int
    n_candidates: int


@dataclass(frozen=True)
class Setting:
    """Candidates that differ only in C, ν or ε, in the order in which to fit them."""

    steps: tuple[Step, ...]
    #: Whether the learner is the last step of a Pipeline, rather than the whole estimator.
    is_split: bool
    sharing: Sharing
    #: Whether no function of the user's is called, as far as the learner's parameters show.
    is_built_in: bool
    candidates: list[int]
    #: All the parameters of the first candidate; and for each candidate, the learner's C, ν or ε.
    params: Params
    path: list[Params]

    def learner_of(self, model: Any) -> Any:
        return model.steps[-1][1] if self.is_split else model


def require_few(n_candidates: int) -> None:
    if n_candidates > MAX_CANDIDATES:
        raise ValueError(
            f"The grid has {n_candidates:,} candidates; the limit is {MAX_CANDIDATES:,}. Use a coarser grid, "
            "or draw some of them with PathSearchCV's n_iter."
        )


def grid_size(grid: ParameterGrid) -> int:
    """Unlike `len`, this cannot overflow."""
    return sum(math.prod(map(len, part.values())) for part in grid.param_grid)


def plan(estimator: Any, candidates: Sequence[Params], metadata: Params) -> list[Setting]:
    """Return the settings, with those that begin with the same steps side by side."""
    may_split = can_fit_step_by_step(estimator, metadata)
    parts = [_Candidate(index, estimator, params, may_split) for index, params in enumerate(candidates)]
    counts = Counter(prefix for part in parts for prefix in part.prefixes)
    steps = {prefix: Step(number, prefix[-1][0], n) for number, (prefix, n) in enumerate(counts.items())}
    paths: dict[Hashable, list[_Candidate]] = {}
    for part in parts:
        paths.setdefault(part.setting_key, []).append(part)
    settings = []
    for path in map(_in_path_order, paths.values()):
        first = path[0]
        kind = tuple(steps[prefix] for prefix in first.prefixes), first.is_split, first.sharing
        members = [part.index for part in path], first.params, [part.place for part in path]
        settings.append(Setting(*kind, first.is_built_in, *members))
    return sorted(settings, key=lambda setting: [step.number for step in setting.steps])


def _key_of(value: Any) -> Any:
    """Values with equal keys are certainly the same. A grid hands out the same objects again and again."""
    if type(value) is tuple:
        return tuple(map(_key_of, value))
    return (type(value), value) if value is None or isinstance(value, Number | str) else id(value)


class _Candidate:
    """What a candidate's parameters say of its place in the tree. No estimator is built for that."""

    def __init__(self, index: int, estimator: Any, params: Params, may_split: bool) -> None:
        self.index, self.params, self._prefix, self._learner = index, params, "", estimator
        steps = _steps_of(estimator, params) if may_split else []
        self.is_split, keys = bool(steps), []
        if steps:
            self._prefix, self._learner = f"{steps[-1][0]}__", steps[-1][1]
            keys = [
                (position, _keys_of(params, name))
                for position, (name, step) in enumerate(steps[:-1])
                if not _is_skipped(step)
            ]
        self.prefixes = [tuple(keys[: depth + 1]) for depth in range(len(keys))]
        self.sharing = SHARING.get(type(self._learner), Sharing.NOTHING)
        kernel = self._value("kernel")
        self.is_built_in = self.sharing is not Sharing.NOTHING and (
            kernel is None or isinstance(kernel, str) or (isinstance(kernel, Kernel) and kernel._is_built_in)
        )
        if self.sharing is Sharing.STARTS and not self._gains_from_start():
            self.sharing = Sharing.NOTHING
        given = {name: params.get(self._prefix + name) for name in DIRECTIONS}
        moves = self.sharing is not Sharing.NOTHING
        self.place: Params = {
            name: value for name, value in given.items() if moves and _is_in_range(name, value)
        }
        others = {name: _key_of(value) for name, value in params.items()}
        others |= {self._prefix + name: "on the path" for name in self.place}
        self.setting_key = frozenset(others.items()) if moves else index

    def _value(self, name: str) -> Any:
        return self.params.get(self._prefix + name, getattr(self._learner, name, None))

    def _gains_from_start(self) -> bool:
        """The textbook's descents seldom reach the optimum, and a linear learner's kernel starts afresh."""
        is_textbook = str(self._value("solver")) in ("gd", "sgd")
        return is_ample(self._value("max_iter")) and not is_textbook and self._value("kernel") is None


def is_ample(max_iter: Any) -> bool:
    return not isinstance(max_iter, Real) or max_iter == -1 or float(max_iter) >= AMPLE_ITERATIONS


def _steps_of(pipeline: Any, params: Params) -> list[tuple[str, Any]]:
    """Return a candidate's steps, or none unless fitting them one by one is all that its `fit` does."""
    steps = [(name, params.get(name, step)) for name, step in pipeline.steps]
    sets_only_steps = {name.partition("__")[0] for name in params} <= dict(steps).keys()
    return steps if steps and sets_only_steps and not _is_skipped(steps[-1][1]) else []


def _is_skipped(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def _keys_of(params: Params, step: str) -> Hashable:
    return frozenset((name, _key_of(v)) for name, v in params.items() if name.partition("__")[0] == step)


def _is_in_range(name: str, value: Any) -> bool:
    """A bad value stays off the path, and so fails alone."""
    if not isinstance(value, Real):
        return False
    number = float(value)
    return {"C": number > 0.0, "nu": 0.0 < number <= 1.0, "epsilon": 0.0 <= number < math.inf}[name]


def _in_path_order(path: list[_Candidate]) -> list[_Candidate]:
    """With two parameters, the second runs back and forth, so that each candidate follows a neighbour."""

    def place(part: _Candidate) -> list[float]:
        return [DIRECTIONS[name] * float(value) for name, value in part.place.items()]

    rows = groupby(sorted(path, key=place), key=lambda part: place(part)[:1])
    return [part for turn, (_, row) in enumerate(rows) for part in list(row)[:: -1 if turn % 2 else 1]]
