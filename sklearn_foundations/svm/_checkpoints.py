"""Where a stopped fit was, kept in the model so that the next fit of the same problems can go on."""

from dataclasses import fields
from functools import cached_property
from typing import Any

import joblib

from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._solvers.dual.tracking import Checkpoint
from sklearn_foundations.kernels import Kernel
from sklearn_foundations.svm._kernel_task import KernelTask


class CheckpointStore:
    def __init__(self, task: KernelTask, rows: TrainingRows, kernel: Kernel) -> None:
        self._task = task
        self._rows = rows
        self._kernel = kernel

    def read(self, model: Any) -> dict[int, Checkpoint]:
        """Return nothing unless the model was stopped on these very problems."""
        digest, saved = getattr(model, "_checkpoints", ("", {}))
        if not (model.warm_start and saved and digest == self._digest):
            return {}
        # Nothing shows whether a user's function has changed, so no certificate may rest on its old values.
        is_stale = not self._kernel._is_built_in
        return {key: Checkpoint(*one)._replace(is_stale=is_stale) for key, one in saved.items()}

    def attributes(self, checkpoints: dict[int, Checkpoint]) -> dict[str, Any]:
        """A pickle holds no private class."""
        return {"_checkpoints": (self._digest, {key: tuple(one) for key, one in checkpoints.items()})}

    @cached_property
    def _digest(self) -> str:
        task = self._task
        rows = self._rows
        shared = {one.name for one in fields(KernelTask)}
        parameters = [getattr(task, one.name) for one in fields(task) if one.name not in shared]
        values = (self._kernel, rows.samples) if self._kernel._is_built_in else None
        by_row = rows.labels, rows.loss_weights, rows.targets, rows.merged_row
        return joblib.hash((repr(parameters), task.settings.tol, by_row, values))
