"""A fold, and the preprocessing that has been fitted on its training rows."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from sklearn_foundations._core.types import Indices, Samples
from sklearn_foundations.search._data import SearchData, bytes_of, copy_of
from sklearn_foundations.search._metadata import step_weights
from sklearn_foundations.search._plan import Setting, Step


@dataclass(frozen=True)
class Stage:
    """A fitted step, and what it makes of the fold's rows."""

    step: Step
    transformer: Any
    #: Under "fit", what ``fit_transform`` gave. Under each side that is scored, what ``transform`` gave,
    #: unless it failed.
    tables: dict[str, Samples]
    #: Each candidate's share of the seconds.
    fit_time: float
    score_time: float


@dataclass(frozen=True)
class Fold:
    index: int
    train: Indices
    test: Indices
    stages: tuple[Stage, ...] = ()

    def __sizeof__(self) -> int:
        tables = (table for stage in self.stages for table in stage.tables.values())
        return self.train.nbytes + self.test.nbytes + sum(map(bytes_of, tables))

    def rows(self, side: str) -> Indices:
        return self.test if side == "test" else self.train

    def has_table(self, side: str) -> bool:
        return not self.stages or side in self.stages[-1].tables

    def table(self, data: SearchData, model: Any, side: str, may_be_shared: bool = False) -> Samples:
        """Return a side's rows, after the fold's stages."""
        if not self.stages:
            return data.samples(model, self.rows(side), self.train)
        table = self.stages[-1].tables[side]
        return table if may_be_shared else copy_of(table)

    def without_early_tables(self) -> "Fold":
        """Return a lighter fold, for settings that begin with all its steps."""
        early = (replace(stage, tables={}) for stage in self.stages[:-1])
        return replace(self, stages=(*early, *self.stages[-1:]))


def prepared(data: SearchData, fold: Fold, setting: Setting, depth: int | None = None) -> Fold:
    """Return the fold after a setting's steps, or the first `depth`. Stages that it has already are kept."""
    steps = setting.steps[:depth]
    fold = replace(fold, stages=tuple(stage for stage in fold.stages if stage.step in steps))
    if len(fold.stages) < len(steps):
        model = data.model(setting.params)
        for step in steps[len(fold.stages) :]:
            fold = replace(fold, stages=(*fold.stages, _fit_step(data, fold, model, step)))
    return fold


def _fit_step(data: SearchData, fold: Fold, model: Any, step: Step) -> Stage:
    started, (name, transformer) = time.perf_counter(), model.steps[step.position]
    X, y = fold.table(data, model, "fit"), data.targets(fold.train)
    routed = step_weights(model, name, data.fit_params.for_rows(fold.train))
    if not hasattr(transformer, "transform"):
        raise TypeError(f"The step {name!r} is not the last, so it must have transform; got {transformer!r}.")
    if hasattr(transformer, "fit_transform"):
        tables = {"fit": transformer.fit_transform(X, y, **routed.get("fit_transform", {}))}
    else:
        tables = {
            "fit": transformer.fit(X, y, **routed.get("fit", {})).transform(X, **routed.get("transform", {}))
        }
    fitted = time.perf_counter()
    for side in filter(fold.has_table, data.sides):
        # The scorer then gets the whole Pipeline, and meets the error itself.
        with suppress(Exception):
            tables[side] = transformer.transform(fold.table(data, model, side))
    seconds = fitted - started, time.perf_counter() - fitted
    return Stage(step, transformer, tables, *(part / step.n_candidates for part in seconds))


def learner_metadata(data: SearchData, fold: Fold, setting: Setting, model: Any) -> Mapping[str, Any]:
    """Return the keyword arguments of the learner's `fit`."""
    metadata = data.fit_params.for_rows(fold.train)
    if not setting.is_split:
        return metadata
    return step_weights(model, model.steps[-1][0], metadata).get("fit", {})
