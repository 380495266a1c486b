"""What a job of a search finds: each candidate's times, scores and failures on each fold."""

import copy
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sklearn_foundations._core.types import Samples
from sklearn_foundations._inputs.missing import renumbered
from sklearn_foundations.search._data import SearchData
from sklearn_foundations.search._folds import Fold
from sklearn_foundations.search._plan import Setting
from sklearn_foundations.search._scoring import as_number

Value = TypeVar("Value")


@dataclass(slots=True)
class Result:
    fit_time: float = 0.0
    score_time: float = 0.0
    #: By side and metric. The one metric of a plain scorer is None, and a score that failed is absent.
    scores: dict[tuple[str, str | None], float] = field(default_factory=dict)
    #: Text, since an exception may not survive the way back from another process.
    fit_error: str | None = None
    score_errors: tuple[str, ...] = ()


@dataclass
class Findings:
    #: By candidate and fold.
    results: defaultdict[tuple[int, int], Result] = field(default_factory=lambda: defaultdict(Result))
    #: By kind and message, so that each is kept once.
    warnings: dict[tuple[type, str], Warning] = field(default_factory=dict)

    def warn(self, cautions: Sequence[Warning]) -> None:
        self.warnings |= {(type(caution), str(caution)): caution for caution in cautions}


class Recorder:
    """Runs the parts of a job's fits, and scores them. `advance` is told of each fit that ends."""

    def __init__(self, data: SearchData, advance: Callable[..., object]) -> None:
        self.data, self.findings, self._advance = data, Findings(), advance
        #: A scorer need not be thread-safe.
        self._scoring = threading.Lock()

    def charge(self, seconds: float, candidates: Sequence[int], fold: Fold) -> None:
        """Divide the time of some work among the fits that it serves."""
        for candidate in candidates:
            self.findings.results[candidate, fold.index].fit_time += seconds / len(candidates)

    @contextmanager
    def timing(self, candidates: Sequence[int], fold: Fold) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.charge(time.perf_counter() - started, candidates, fold)

    def attempt(self, work: Callable[[], Value], candidates: Sequence[int], fold: Fold) -> Value | None:
        """Return what `work` does, or else None, and then these candidates' fits have failed."""
        try:
            with renumbered(fold.train):
                return work()
        except Exception as error:
            message = self._described(error)
        for candidate in candidates:
            self.findings.results[candidate, fold.index].fit_error = message
        self._advance(len(candidates))
        return None

    def fit(self, work: Callable[[], Value], candidates: Sequence[int], fold: Fold) -> Value | None:
        with self.timing(candidates, fold):
            return self.attempt(work, candidates, fold)

    def score(
        self,
        candidate: int,
        fold: Fold,
        setting: Setting,
        model: Any,
        learner: Any,
        table_of: Callable[[str], Samples] | None = None,
    ) -> None:
        """Score a fitted learner in its place in `model`. `table_of` gives a side as the learner reads it."""
        data, result = self.data, self.findings.results[candidate, fold.index]
        result.fit_time += sum(stage.fit_time for stage in fold.stages)
        result.score_time += sum(stage.score_time for stage in fold.stages)
        for side in data.sides:
            with self._scoring:
                started, rows = time.perf_counter(), fold.rows(side)
                if data.scoring.only_predicts and fold.has_table(side):
                    scored, X = learner, table_of(side) if table_of else fold.table(data, model, side)
                else:
                    scored = _assembled(model, fold, learner) if setting.is_split else learner
                    X = data.samples(model, rows, fold.train)
                self._score_side(result, side, scored, X, fold)
                result.score_time += (time.perf_counter() - started) * (side == "test")
        self._advance()

    def _score_side(self, result: Result, side: str, model: Any, X: Samples, fold: Fold) -> None:
        cautions: list[Warning] = []
        try:
            found = self.data.scoring.score(model, X, fold.rows(side), cautions)
        except Exception as error:
            # scikit-learn keeps the failures of several metrics apart, so what it raises ends a search.
            if self.data.scoring.metrics:
                raise
            result.score_errors += (self._described(error),)
            return
        self.findings.warn(cautions)
        for metric, score in (found if isinstance(found, dict) else {None: found}).items():
            # Among several metrics, scikit-learn gives one that failed as its traceback.
            if metric is not None and isinstance(score, str):
                result.score_errors += (score,)
            else:
                result.scores[side, metric] = as_number(score)

    def _described(self, error: Exception) -> str:
        if self.data.raises or isinstance(error, CancelledError):
            raise error
        return f"{type(error).__name__}: {error}"


def _assembled(pipeline: Any, fold: Fold, learner: Any) -> Any:
    fitted = {stage.step.position: stage.transformer for stage in fold.stages}
    fitted[len(pipeline.steps) - 1] = learner
    whole = copy.copy(pipeline)
    whole.steps = [(name, fitted.get(at, step)) for at, (name, step) in enumerate(pipeline.steps)]
    return whole
