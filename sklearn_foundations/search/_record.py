"""Running a job's fits and scorers, and recording their times, scores and failures."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, TypeVar

from sklearn_foundations._core.deadlines import cancelled_at
from sklearn_foundations._core.types import Samples
from sklearn_foundations._inputs.missing import renumbered
from sklearn_foundations.search._folds import FoldFits
from sklearn_foundations.search._metadata import Params
from sklearn_foundations.search._results import Result, Results
from sklearn_foundations.search._scoring import as_number

Value = TypeVar("Value")


class Recorder:
    """`advance` is told of each fit that ends."""

    def __init__(self, advance: Callable[..., object]) -> None:
        self.results = Results()
        self._advance = advance
        self._scorer_lock = threading.Lock()

    def results_of(self, served: Sequence[FoldFits]) -> list[Result]:
        return [self.results.by_fit[one, fits.fold.index] for fits in served for one in fits.path.points]

    def fail(self, results: Sequence[Result], cause: str) -> None:
        for result in results:
            result.fit_error = cause
            result.is_finished = True
        self._advance(len(results))

    @contextmanager
    def timing(self, results: Sequence[Result]) -> Iterator[None]:
        """Divide the time of some work among the fits that it serves."""
        started = time.perf_counter()
        yield
        seconds = time.perf_counter() - started
        for result in results:
            result.fit_time += seconds / len(results)

    def attempt(
        self, work: Callable[[], Value], *served: FoldFits, only: Result | None = None
    ) -> Value | None:
        """Return what `work` does. Or else return None, and then the fits that it serves have failed."""
        results = [only] if only else self.results_of(served)
        with self.timing(results):
            try:
                with renumbered(served[0].fold.train), cancelled_at(served[0].data.deadline):
                    return work()
            except Exception as error:
                self.fail(results, served[0].data.described(error))
        return None

    def fit_along(
        self,
        fits: FoldFits,
        fit: Callable[[Params], Any],
        table_of: Callable[[str], Samples],
        plain_learner: Any = None,
    ) -> Iterator[None]:
        """Fit and score each point, and yield after each. `table_of` gives a side as the learner reads it.

        A `plain_learner`, whose own ``fit`` is called, gets the callbacks that the search propagates.
        """
        data = fits.data
        fold = fits.fold
        train = partial(data.samples, fits.model, fold.train, fold.train), partial(data.targets, fold.train)
        for candidate, point in fits.path.points.items():
            if data.is_abandoned:
                raise CancelledError
            result = self.results.by_fit[candidate, fold.index]
            task = data.evaluations and data.evaluations.of(candidate, fold.index, fold.train, *train)
            with task.around(plain_learner) if task else nullcontext():
                learner = self.attempt(partial(fit, point), fits, only=result)
            if learner is not None:
                result.fit_time += sum(stage.seconds["fit"] for stage in fold.stages)
                result.score_time += sum(stage.seconds.get("test", 0.0) for stage in fold.stages)
                for side in data.sides:
                    self._score(result, fits, side, learner, table_of)
                result.is_finished = True
                self._advance()
            yield

    def _score(
        self, result: Result, fits: FoldFits, side: str, learner: Any, table_of: Callable[[str], Samples]
    ) -> None:
        data = fits.data
        rows = fits.fold.rows(side)
        if data.scoring.only_predicts and side in fits.fold.errors:
            result.score_errors.append(fits.fold.errors[side])
            return
        started = time.perf_counter()
        model = learner if data.scoring.only_predicts else fits.assembled(learner)
        model = fits.fold.transform.around(model) if fits.fold.transform else model
        X = table_of(side) if data.scoring.only_predicts else data.samples(model, rows, fits.fold.train)
        try:
            with renumbered(rows):
                found = data.scoring.score(model, X, rows, self.results.warn, self._scorer_lock)
        except Exception as error:
            # scikit-learn keeps the failures of several metrics apart, so what it raises ends a search.
            if data.scoring.metrics:
                raise
            result.score_errors.append(data.described(error))
            found = {}
        if side == "test":
            result.score_time += time.perf_counter() - started
        for metric, score in (found if isinstance(found, dict) else {None: found}).items():
            # Among several metrics, scikit-learn gives one that failed as its traceback.
            if metric is not None and isinstance(score, str):
                result.score_errors.append(score)
            else:
                result.scores[side, metric] = as_number(score)
