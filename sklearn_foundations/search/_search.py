"""The one search that both estimators run."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sklearn_foundations._core.progress import progress_bar
from sklearn_foundations._core.types import Indices, Samples
from sklearn_foundations.search._data import SearchData
from sklearn_foundations.search._dispatch import dispatch
from sklearn_foundations.search._folds import Fold
from sklearn_foundations.search._job import Job
from sklearn_foundations.search._plan import plan
from sklearn_foundations.search._results import MOST_MESSAGES, Results


@dataclass(frozen=True)
class Search:
    data: SearchData
    candidates: list[dict[str, Any]]
    folds: list[Fold]
    advance: Callable[..., object]

    def run(self, n_jobs: int | None, pre_dispatch: int | str) -> Results:
        """Score every candidate on every fold, and pass on the fits' warnings, each once."""
        whole = Job(plan(self.data.estimator, self.candidates, self.data.fit_params.values), self.folds)
        findings = dispatch(self.data, whole, n_jobs, pre_dispatch, self.advance)
        n_given = Counter[type]()
        for caution in findings.warnings.values():
            n_given[type(caution)] += 1
            if n_given[type(caution)] <= MOST_MESSAGES:
                warnings.warn(caution, stacklevel=3)
        folds = range(len(self.folds))
        rows = [
            [findings.results[candidate, fold] for fold in folds] for candidate in range(len(self.candidates))
        ]
        return Results(self.candidates, rows, self.data.sides)

    def refit(self, candidate: int, X: Samples, y: Any, metadata: Mapping[str, Any]) -> Any:
        """Fit a candidate to all rows, as the user gave them."""
        model = self.data.model(self.candidates[candidate])
        model.fit(*([X] if y is None else [X, y]), **metadata)
        self.advance()
        self.advance(
            note="; ".join(getattr(getattr(model, "certificate_", None), "_methods", ())) or "refitted"
        )
        return model


@contextmanager
def started_search(
    data: SearchData,
    candidates: list[dict[str, Any]],
    splits: list[tuple[Indices, Indices]],
    verbose: bool,
    title: str,
    refits: bool = True,
) -> Iterator[Search]:
    """Yield a search under one progress bar."""
    with progress_bar(verbose, title, len(candidates) * len(splits) + refits) as advance:
        yield Search(data, candidates, [Fold(index, *split) for index, split in enumerate(splits)], advance)
