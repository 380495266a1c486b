"""What a search tells the user: the table of results, the warnings, and the causes of failures."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.stats import rankdata

from sklearn_foundations._core.types import Mask, Matrix

#: Of the distinct errors, and of each category of warning, only so many are shown.
MOST_MESSAGES = 5


@dataclass(slots=True)
class Result:
    fit_time: float = 0.0
    score_time: float = 0.0
    #: By side and metric. The one metric of a plain scorer is None, and a score that failed is absent.
    scores: dict[tuple[str, str | None], float] = field(default_factory=dict)
    fit_error: str | None = None
    score_errors: list[str] = field(default_factory=list)
    #: Whether the fit has been scored, or has failed.
    is_finished: bool = False


@dataclass
class Results:
    #: By candidate and fold.
    by_fit: defaultdict[tuple[int, int], Result] = field(default_factory=lambda: defaultdict(Result))
    #: By category and message, so that each is kept once.
    warnings: dict[type, dict[str, Warning]] = field(default_factory=dict)

    @property
    def metrics(self) -> list[str | None]:
        """Those that were scored anywhere."""
        return list({metric: None for result in self._in_order for _, metric in result.scores})

    @property
    def fit_errors(self) -> list[str]:
        return [result.fit_error for result in self._in_order if result.fit_error]

    @property
    def score_errors(self) -> list[str]:
        return [error for result in self._in_order for error in result.score_errors]

    @property
    def cautions(self) -> list[Warning]:
        return [caution for kept in self.warnings.values() for caution in kept.values()]

    @property
    def _in_order(self) -> list[Result]:
        return [self.by_fit[key] for key in sorted(self.by_fit)]

    def finished(self, n_candidates: int, n_folds: int) -> Mask:
        """Mark the fits that have ended, by candidate and fold."""
        return np.array(
            [[self.by_fit[one, fold].is_finished for fold in range(n_folds)] for one in range(n_candidates)]
        )

    def has_scored_candidate(self, n_folds: int) -> bool:
        scored = (
            candidate
            for (candidate, _), result in self.by_fit.items()
            if result.scores and np.isfinite(list(result.scores.values())).all()
        )
        return n_folds in Counter(scored).values()

    def add(self, other: "Results") -> None:
        # After Ctrl-C, another thread may still be adding to it.
        self.by_fit |= other.by_fit.copy()
        self.warn(*other.cautions)

    def warn(self, *cautions: Warning) -> None:
        for caution in cautions:
            kept = self.warnings.setdefault(type(caution), {})
            if len(kept) < MOST_MESSAGES:
                kept[str(caution)] = caution

    def table(
        self,
        candidates: list[dict[str, Any]],
        is_finished: Mask,
        sides: Sequence[str],
        metrics: Sequence[Any],
        error_score: float,
    ) -> dict[str, Any]:
        """Return ``cv_results_``, with the keys and the order of ``GridSearchCV``."""

        def by_fit(values: list[float]) -> Matrix:
            return np.where(is_finished, np.reshape(values, is_finished.shape), np.nan)

        results = self._in_order
        table = _moments("fit_time", by_fit([one.fit_time for one in results]))
        table |= _moments("score_time", by_fit([one.score_time for one in results]))
        for name in dict.fromkeys(name for candidate in candidates for name in candidate):
            table[f"param_{name}"] = _column(candidates, name)
        table["params"] = candidates
        for metric in metrics:
            for side in sides:
                name = f"{side}_{'score' if metric is None else metric}"
                scores = by_fit([one.scores.get((side, metric), error_score) for one in results])
                table |= {f"split{fold}_{name}": column.copy() for fold, column in enumerate(scores.T)}
                table |= _moments(name, scores)
                if side == "test":
                    table[f"rank_{name}"] = _ranks(table[f"mean_{name}"])
        return table


def causes_of(errors: list[str]) -> str:
    causes = "".join(f"\n{n} × {error}" for error, n in Counter(errors).most_common(MOST_MESSAGES))
    if "predict_proba" in causes and "SV" in causes:
        causes += "\nAn SVM has no probabilities unless probability=True. Or use a scorer of decisions."
    return causes


@np.errstate(invalid="ignore")
def _moments(name: str, values: Matrix) -> dict[str, Any]:
    return {f"mean_{name}": values.mean(axis=1), f"std_{name}": values.std(axis=1)}


def _ranks(means: Any) -> Any:
    """Candidates without a score tie for the last place."""
    is_scored = ~np.isnan(means)
    ranks = np.full(len(means), np.count_nonzero(is_scored) + 1, dtype=np.int32)
    ranks[is_scored] = rankdata(-means[is_scored], method="min")
    return ranks


def _column(candidates: list[dict[str, Any]], name: str) -> np.ma.MaskedArray:
    """Return a parameter's values, masked for the candidates that lack it."""
    given = {row: candidate[name] for row, candidate in enumerate(candidates) if name in candidate}
    is_numeric = all(isinstance(value, int | float | np.number | np.bool_) for value in given.values())
    column = np.ma.masked_all(len(candidates), np.array([*given.values()]).dtype if is_numeric else object)
    for row, value in given.items():
        column[row] = value
    return column
