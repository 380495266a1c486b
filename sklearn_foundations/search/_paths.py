"""Groups the candidates that share their preprocessing, and among those the ones that differ only in C."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import groupby
from numbers import Number, Real
from typing import Any

from sklearn_foundations._core.callbacks import callbacks_of
from sklearn_foundations.kernels import Kernel
from sklearn_foundations.kernels._features import KernelFeatures
from sklearn_foundations.linear import (
    LeastSquaresClassifier,
    LeastSquaresRegressor,
    LinearSVMClassifier,
    LinearSVMRegressor,
    LogisticClassifier,
    PLAClassifier,
    PocketClassifier,
)
from sklearn_foundations.search._metadata import Params, can_fit_step_by_step, without_prefix
from sklearn_foundations.svm import KernelNuSVC, KernelNuSVR, KernelOneClassSVM, KernelSVC, KernelSVR

#: A subclass may fit in a way of its own, so only these very classes count.
LINEAR_LEARNERS = (LinearSVMClassifier, LinearSVMRegressor, LogisticClassifier)
KERNEL_SVMS = (KernelSVC, KernelNuSVC, KernelSVR, KernelNuSVR, KernelOneClassSVM)
KERNEL_LEARNERS = (
    PLAClassifier,
    PocketClassifier,
    LogisticClassifier,
    LeastSquaresRegressor,
    LeastSquaresClassifier,
)
#: A parameter of one of those changes its matrix if its name starts with one of these.
OF_THE_KERNEL = ("kernel", "gamma", "degree", "coef0", "cache_size")
#: The parameters that a path moves along, each with the sign of the way from simple models to complex ones.
DIRECTIONS = {"C": 1.0, "nu": -1.0, "epsilon": -1.0}
#: Under a lower ``max_iter`` a fit may stop early, and then its start would decide its model.
AMPLE_ITERATIONS = 1000


class Sharing(Enum):
    """What the fits of one path share."""

    NOTHING = auto()
    STARTS = auto()
    KERNEL = auto()
    STARTS_AND_KERNEL = auto()


@dataclass(order=True, unsafe_hash=True)
class Step:
    """A preprocessing step with its parameters, after one particular series of earlier steps."""

    number: int
    position_in_pipeline: int
    n_candidates: int = field(default=0, compare=False)


@dataclass(frozen=True)
class ParameterPath:
    """Candidates that differ only in C, ν or ε; or for a linear learner with a kernel, in anything but that.

    Any other learner than ours has a path for each candidate.
    """

    steps: tuple[Step, ...]
    #: Whether the learner is the last step of a Pipeline, rather than the whole estimator.
    is_split: bool
    sharing: Sharing
    #: Whether no function of the user's is called, as far as the learner's parameters show.
    is_compiled: bool
    #: All the parameters of the first candidate.
    params: Params
    #: For each candidate, in the order in which to fit them: the learner's parameters that vary.
    points: dict[int, Params] = field(default_factory=dict)


def paths_of(estimator: Any, candidates: Sequence[Params], metadata: Params) -> list[ParameterPath]:
    """Paths that begin with the same steps stand side by side. No estimator is built for this."""
    may_split = can_fit_step_by_step(estimator, metadata) and not callbacks_of(estimator)
    known_steps: dict[Hashable, Step] = {}
    paths: dict[Hashable, ParameterPath] = {}
    for candidate, params in enumerate(candidates):
        named_steps = _steps_of(estimator, params) if may_split else []
        prefix = f"{named_steps[-1][0]}__" if named_steps else ""
        learner = named_steps[-1][1] if named_steps else estimator
        own = without_prefix(params, prefix)
        sharing = _sharing(learner, own)
        point = {name: own[name] for name in DIRECTIONS if _is_in_range(name, own.get(name))}
        if sharing is Sharing.KERNEL:
            point = {name: value for name, value in own.items() if not name.startswith(OF_THE_KERNEL)}
        others = _key_of_params({**params, **{prefix + name: "on the path" for name in point}})
        steps = _counted_steps(named_steps[:-1], params, known_steps)
        path = ParameterPath(steps, bool(named_steps), sharing, _is_compiled(learner, own), params)
        path = paths.setdefault(candidate if sharing is Sharing.NOTHING else others, path)
        path.points[candidate] = point
    return sorted((_in_order(path, candidates) for path in paths.values()), key=lambda path: path.steps)


def is_ample(max_iter: Any) -> bool:
    return not isinstance(max_iter, Real) or max_iter == -1 or float(max_iter) >= AMPLE_ITERATIONS


def _steps_of(pipeline: Any, params: Params) -> list[tuple[str, Any]]:
    """Return a candidate's steps, or none unless fitting them one by one is all that its `fit` does."""
    steps = [(name, params.get(name, step)) for name, step in pipeline.steps]
    sets_only_steps = {name.partition("__")[0] for name in params} <= dict(steps).keys()
    return steps if steps and sets_only_steps and not _is_skipped(steps[-1][1]) else []


def _is_skipped(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def _counted_steps(
    named_steps: list[tuple[str, Any]], params: Params, known: dict[Hashable, Step]
) -> tuple[Step, ...]:
    """Find a candidate's steps among those `known`, or add them, and count it as one of their users."""
    steps: tuple[Step, ...] = ()
    for position, (name, transformer) in enumerate(named_steps):
        if not _is_skipped(transformer):
            own = {key: value for key, value in params.items() if key.partition("__")[0] == name}
            step = known.setdefault((steps, position, _key_of_params(own)), Step(len(known), position))
            step.n_candidates += 1
            steps += (step,)
    return steps


def _key_of_params(params: Params) -> Hashable:
    return frozenset((name, _key_of(value)) for name, value in params.items())


def _key_of(value: Any) -> Any:
    """Values with equal keys are certainly the same. A grid hands out the same objects again and again."""
    if type(value) is tuple:
        return tuple(map(_key_of, value))
    return (type(value), value) if value is None or isinstance(value, Number | str) else id(value)


def _value(learner: Any, params: Params, name: str) -> Any:
    return params.get(name, getattr(learner, name, None))


def _sharing(learner: Any, params: Params) -> Sharing:
    # Only the learner's own `fit` keeps to its time, and calls its callbacks.
    if callbacks_of(learner) or _value(learner, params, "max_time") is not None:
        return Sharing.NOTHING
    if type(learner) in KERNEL_SVMS:
        return Sharing.STARTS_AND_KERNEL
    kernel = _value(learner, params, "kernel")
    if type(learner) in KERNEL_LEARNERS and kernel is not None:
        return Sharing.NOTHING if isinstance(kernel, KernelFeatures) else Sharing.KERNEL
    if type(learner) not in LINEAR_LEARNERS:
        return Sharing.NOTHING
    # Gradient descent seldom reaches the optimum, so its start would decide its model.
    is_descent = str(_value(learner, params, "solver")) in ("gd", "sgd")
    return (
        Sharing.STARTS
        if is_ample(_value(learner, params, "max_iter")) and not is_descent
        else Sharing.NOTHING
    )


def _is_compiled(learner: Any, params: Params) -> bool:
    if type(learner) not in LINEAR_LEARNERS + KERNEL_SVMS:
        return False
    kernel = _value(learner, params, "kernel")
    return (
        kernel is None or isinstance(kernel, str) or (isinstance(kernel, Kernel) and kernel._runs_in_threads)
    )


def _is_in_range(name: str, value: Any) -> bool:
    """A bad value stays off the path, and so fails alone."""
    if not isinstance(value, Real):
        return False
    number = float(value)
    return {"C": number > 0.0, "nu": 0.0 < number <= 1.0, "epsilon": 0.0 <= number < math.inf}[name]


def _in_order(path: ParameterPath, candidates: Sequence[Params]) -> ParameterPath:
    """With two parameters, the second runs back and forth, so that each candidate follows a neighbour."""
    if path.sharing is Sharing.KERNEL:
        return path

    def complexity(candidate: int) -> list[float]:
        return [DIRECTIONS[name] * float(value) for name, value in path.points[candidate].items()]

    order: list[int] = []
    rows = groupby(sorted(path.points, key=complexity), key=lambda candidate: complexity(candidate)[:1])
    for number, (_, row) in enumerate(rows):
        order += reversed(list(row)) if number % 2 else row
    return replace(path, params=candidates[order[0]], points={one: path.points[one] for one in order})
