"""What a search tells the user: the table of results, and the causes of failures."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import rankdata

from sklearn_foundations._core.types import Matrix
from sklearn_foundations.search._record import Result

#: Of the distinct errors, and of each category of warning, only so many are shown.
MOST_MESSAGES = 5


@dataclass(frozen=True)
class Results:
    candidates: list[dict[str, Any]]
    #: By candidate, then by fold.
    rows: list[list[Result]]
    sides: tuple[str, ...]

    @property
    def metrics(self) -> list[str | None]:
        """Those that were scored anywhere."""
        return list({metric: None for row in self.rows for result in row for _, metric in result.scores})

    @property
    def fit_errors(self) -> list[str]:
        return [result.fit_error for row in self.rows for result in row if result.fit_error]

    @property
    def score_errors(self) -> list[str]:
        return [error for row in self.rows for result in row for error in result.score_errors]

    @staticmethod
    def causes(errors: list[str]) -> str:
        causes = "".join(f"\n{n} × {error}" for error, n in Counter(errors).most_common(MOST_MESSAGES))
        if "predict_proba" in causes and "SV" in causes:
            causes += "\nAn SVM has no probabilities unless probability=True. Or use a scorer of decisions."
        return causes

    def table(self, error_score: float, metrics: Sequence[str | None]) -> dict[str, Any]:
        """Return ``cv_results_``, with the keys and the order of ``GridSearchCV``."""
        table: dict[str, Any] = {}
        for name in ("fit_time", "score_time"):
            table |= _moments(name, np.array([[getattr(one, name) for one in row] for row in self.rows]))
        for name in dict.fromkeys(name for candidate in self.candidates for name in candidate):
            table[f"param_{name}"] = _column(self.candidates, name)
        table["params"] = self.candidates
        for metric in metrics:
            for side in self.sides:
                name = f"{side}_{'score' if metric is None else metric}"
                by_row = [[one.scores.get((side, metric), error_score) for one in row] for row in self.rows]
                scores = np.array(by_row, dtype=np.float64)
                table |= {f"split{fold}_{name}": column.copy() for fold, column in enumerate(scores.T)}
                table |= _moments(name, scores)
                if side == "test":
                    table[f"rank_{name}"] = _ranks(table[f"mean_{name}"])
        return table


@np.errstate(invalid="ignore")
def _moments(name: str, values: Matrix) -> dict[str, Any]:
    return {f"mean_{name}": values.mean(axis=1), f"std_{name}": values.std(axis=1)}


def _ranks(means: Any) -> Any:
    """Candidates without a score tie for the last place."""
    ranks = np.full(len(means), np.count_nonzero(is_scored := ~np.isnan(means)) + 1, dtype=np.int32)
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
