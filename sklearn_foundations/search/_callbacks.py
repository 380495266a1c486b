"""A search's fits as tasks for its callbacks, with the names that ``GridSearchCV`` gives them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sklearn_foundations._core.callbacks import CallbackTask
from sklearn_foundations._core.types import Indices
from sklearn_foundations.search._metadata import Metadata


class Evaluations:
    def __init__(self, root: CallbackTask, n_rows: int, n_candidates: int, n_folds: int) -> None:
        self.task = root.subtask("search", max_subtasks=n_candidates * n_folds, sequential_subtasks=False)
        self._n_folds = n_folds
        self._metadata = {hook: Metadata(values, n_rows) for hook, values in root.metadata.items()}

    def of(
        self, candidate: int, fold: int, train: Indices, X: Callable[[], Any], y: Callable[[], Any]
    ) -> CallbackTask:
        task = self.task.subtask("candidate-split-evaluation", task_id=candidate * self._n_folds + fold)
        return replace(
            task, X=X, y=y, metadata={hook: one.for_rows(train) for hook, one in self._metadata.items()}
        )
