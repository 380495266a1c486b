"""A fold, the preprocessing that has been fitted on its training rows, and the fits that follow it."""

import time
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from sklearn.base import clone

from sklearn_foundations._core.types import Indices, Samples
from sklearn_foundations._inputs.missing import renumbered
from sklearn_foundations.search._data import SearchData, bytes_of, copy_of
from sklearn_foundations.search._metadata import Params, step_weights
from sklearn_foundations.search._paths import ParameterPath, Sharing, Step
from sklearn_foundations.search._target_transform import FittedTransform


@dataclass(frozen=True)
class Stage:
    """A fitted step. The *side* "fit" is its ``fit_transform``; "test" and "train" are its ``transform``."""

    step: Step
    transformer: Any
    #: By side: why this step or an earlier one failed, or else its result; and each candidate's seconds.
    errors: dict[str, str]
    tables: dict[str, Samples] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Fold:
    index: int
    train: Indices
    test: Indices
    stages: tuple[Stage, ...] = ()
    transform: FittedTransform | None = None

    def __sizeof__(self) -> int:
        tables = (table for stage in self.stages for table in stage.tables.values())
        return self.train.nbytes + self.test.nbytes + sum(map(bytes_of, tables))

    @property
    def errors(self) -> dict[str, str]:
        return self.stages[-1].errors if self.stages else {}

    def rows(self, side: str) -> Indices:
        return self.test if side == "test" else self.train

    def table(self, data: SearchData, model: Any, side: str, may_be_shared: bool = False) -> Samples:
        """Return a side's rows, after the fold's stages."""
        if not self.stages:
            return data.samples(model, self.rows(side), self.train)
        table = self.stages[-1].tables[side]
        return table if may_be_shared else copy_of(table)


def prepared(data: SearchData, fold: Fold, path: ParameterPath, depth: int | None = None) -> Fold:
    """Return the fold after a path's steps, or the first `depth`. Stages that it has already are kept."""
    steps = path.steps[:depth]
    fold = replace(fold, stages=tuple(stage for stage in fold.stages if stage.step in steps))
    if len(fold.stages) < len(steps):
        model = data.model(path.params)
        for step in steps[len(fold.stages) :]:
            fold = replace(fold, stages=(*fold.stages, _stage(data, fold, model, step)))
    return fold


def _stage(data: SearchData, fold: Fold, model: Any, step: Step) -> Stage:
    name, transformer = model.steps[step.position_in_pipeline]
    stage = Stage(step, transformer, dict(fold.errors))
    for side in ("fit", *data.sides):
        if "fit" in stage.errors or side in stage.errors:
            continue
        apply = partial(_fit_step, data, fold, model, name) if side == "fit" else transformer.transform
        started = time.perf_counter()
        try:
            with renumbered(fold.rows(side)):
                stage.tables[side] = apply(fold.table(data, model, side))
        except Exception as error:
            stage.errors[side] = data.described(error)
        stage.seconds[side] = (time.perf_counter() - started) / step.n_candidates
    return stage


def _fit_step(data: SearchData, fold: Fold, model: Any, name: str, X: Samples) -> Samples:
    transformer = model[name]
    y = fold.transform.targets if fold.transform and fold.transform.holds_steps else data.targets(fold.train)
    routed = step_weights(model, name, data.fit_params.for_rows(fold.train))
    if not hasattr(transformer, "transform"):
        raise TypeError(f"The step {name!r} is not the last, so it must have transform; got {transformer!r}.")
    if hasattr(transformer, "fit_transform"):
        return transformer.fit_transform(X, y, **routed.get("fit_transform", {}))
    return transformer.fit(X, y, **routed.get("fit", {})).transform(X, **routed.get("transform", {}))


@dataclass(frozen=True)
class FoldFits:
    """The fits of one path on one prepared fold."""

    data: SearchData
    path: ParameterPath
    #: The first candidate's estimator, which is never fitted itself.
    model: Any
    fold: Fold

    @property
    def learner(self) -> Any:
        return self.model.steps[-1][1] if self.path.is_split else self.model

    @property
    def targets(self) -> Any:
        """Those of the learner's `fit`."""
        return self.fold.transform.targets if self.fold.transform else self.data.targets(self.fold.train)

    @property
    def metadata(self) -> Params:
        """The keyword arguments of the learner's `fit`."""
        given = self.data.fit_params.for_rows(self.fold.train)
        if not self.path.is_split:
            return given
        return step_weights(self.model, self.model.steps[-1][0], given).get("fit", {})

    def table(self, side: str) -> Samples:
        # Our own learners change no table, so they need no copy.
        may_be_shared = self.path.sharing is not Sharing.NOTHING
        return self.fold.table(self.data, self.model, side, may_be_shared)

    def assembled(self, learner: Any) -> Any:
        """Return the whole estimator, with the fold's fitted steps before a fitted learner."""
        if not self.path.is_split:
            return learner
        fitted = {stage.step.position_in_pipeline: stage.transformer for stage in self.fold.stages}
        fitted[len(self.model.steps) - 1] = learner
        steps = [(name, fitted.get(at, step)) for at, (name, step) in enumerate(self.model.steps)]
        return clone(self.model).set_params(steps=steps)
