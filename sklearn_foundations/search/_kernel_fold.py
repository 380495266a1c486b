"""A kernel SVM's path on one fold: its fits, each from the one before, and their scores."""

import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from sklearn_foundations._core.threads import Workers
from sklearn_foundations._core.types import Indices, Samples
from sklearn_foundations._gram.copies import CopiedGram
from sklearn_foundations._gram.few_rows import MOST_FITTED_ROWS
from sklearn_foundations._inputs.columns import describe_columns
from sklearn_foundations._inputs.samples import take
from sklearn_foundations._solvers.dual.batch import Solutions
from sklearn_foundations._solvers.dual.warm_start import WarmStart
from sklearn_foundations.kernels._equality import are_equal
from sklearn_foundations.search._data import SearchData
from sklearn_foundations.search._folds import Fold, learner_metadata
from sklearn_foundations.search._held_out import HeldOut
from sklearn_foundations.search._plan import Setting, is_ample
from sklearn_foundations.search._record import Recorder
from sklearn_foundations.search._sharing import training_part
from sklearn_foundations.search._turns import Path
from sklearn_foundations.svm._folds import cross_validated_sigmoids
from sklearn_foundations.svm._gram import Gram
from sklearn_foundations.svm._kernel_task import KernelTask
from sklearn_foundations.svm._one_vs_one_classifier import PairsClassifier
from sklearn_foundations.svm._task import wants_probability


class KernelFold:
    """A fold's checked and merged rows, which serve every setting that reads rows alike."""

    def __init__(self, data: SearchData, fold: Fold, setting: Setting, model: Any, task: KernelTask) -> None:
        self.fold, X = fold, fold.table(data, model, "fit", may_be_shared=True)
        metadata = learner_metadata(data, fold, setting, model)
        self.rows = task.training_rows(X, data.targets(fold.train), **metadata, is_shared=True)
        self.columns = describe_columns(X, self.rows.samples)
        sides = filter(fold.has_table, data.sides)
        self.tables = {side: fold.table(data, model, side, may_be_shared=True) for side in sides}
        self._is_train_as_fitted = "train" in self.tables and (
            not fold.stages or are_equal(X, self.tables["train"])
        )
        #: Where the rows that are fitted, and those of some sides, stand in the result of `all_rows`.
        self.places: dict[str, Indices] = {}

    def all_rows(self, data: SearchData, task: KernelTask) -> tuple[Samples, Any]:
        """Return the training and test rows in the user's order, and their targets; or just the former."""
        fold, samples = self.fold, self.rows.samples
        if not fold.stages:
            samples, rows, self.places = data.X, None, {"fit": fold.train, "test": fold.test}
        elif (
            "test" in self.tables
            and (both := _stacked(samples, task.kernel._checked(self.tables["test"]))) is not None
        ):
            order = np.argsort(rows := np.append(fold.train, fold.test), kind="stable")
            samples, rows = take(both, order), rows[order]
            self.places = dict(
                zip(("fit", "test"), np.split(np.argsort(order), [len(fold.train)]), strict=True)
            )
        else:
            rows, self.places = fold.train, {"fit": np.arange(len(fold.train))}
        if self._is_train_as_fitted:
            self.places["train"] = self.places["fit"]
        return samples, data.y if rows is None else data.targets(rows)


def _stacked(first: Samples, second: Samples) -> Samples | None:
    """Return one table of both, unless they are of a kind that cannot be joined."""
    if sparse.issparse(first) and sparse.issparse(second):
        return sparse.vstack([first, second], format="csr")
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray) and first.dtype == second.dtype:
        return np.concatenate([first, second])
    return first + second if isinstance(first, list) and isinstance(second, list) else None


def fit_path(
    recorder: Recorder, setting: Setting, model: Any, part: KernelFold, shared: Gram | None, workers: Workers
) -> Path:
    """`shared` is the matrix of all rows, if there is one."""
    fold, rows, template = part.fold, part.rows, setting.learner_of(model)

    def training_gram() -> Gram:
        task = template._task()
        gram = training_part(shared, part.places["fit"], rows) if shared else task.gram(rows, workers)
        recorder.findings.warn(task.mercer_warnings(gram))
        return gram

    if not (gram := recorder.fit(training_gram, setting.candidates, fold)):
        return
    start: WarmStart | None = None
    is_pairs = isinstance(template, PairsClassifier)
    labels = rows.labels if is_pairs else None
    held_out = {
        side: HeldOut(gram, labels, shared.rows[part.places[side]], not recorder.data.scoring.is_accuracy)
        for side in part.tables
        if shared and side in part.places
    }
    if shared and not gram.is_mercer and len(gram.rows) <= MOST_FITTED_ROWS:
        # The method chooses among local optima, so it must be that of a fit on these rows alone.
        gram = replace(gram, matrix=CopiedGram(gram.matrix, gram.rows), rows=np.arange(len(gram.rows)))
    # Such a scorer asks only about the rows whose decisions are known.
    is_known = recorder.data.scoring.only_predicts and len(held_out) == len(recorder.data.sides)

    def check(count: int = 1) -> None:
        workers.stop_if_abandoned()

    def fit(place: Any) -> tuple[Any, Solutions]:
        learner = copy.copy(template)
        vars(learner).update(place)
        task = learner._task()
        task = replace(task, settings=replace(task.settings, needs_every_residual=len(setting.path) > 1))
        task.require_feasible(rows)
        fits = task.solve(rows, gram, start, check)
        recorder.findings.warn(task.cautions(gram, fits))
        fitted = {"classes_": rows.classes} if is_pairs and is_known else task.attributes(rows, gram, fits)
        vars(learner).update(part.columns | fitted)
        if is_pairs and wants_probability(learner):
            random = check_random_state(copy.deepcopy(learner.random_state))
            learner._calibrate = partial(cross_validated_sigmoids, task, rows, gram, fits, random, check)
        learner._known = [(part.tables[side], held_out[side].decisions(fits)) for side in held_out]
        return learner, fits

    for candidate, place in zip(setting.candidates, setting.path, strict=True):
        if found := recorder.fit(partial(fit, place), [candidate], fold):
            learner, fits = found
            recorder.score(candidate, fold, setting, model, learner, part.tables.__getitem__)
            # Without a Mercer kernel there are local optima, and the start would choose among them.
            if gram.is_mercer and is_ample(learner.max_iter):
                start = WarmStart(fits.beta, fits.residual)
        yield
