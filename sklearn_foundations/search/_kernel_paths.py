"""The kernel SVMs' paths: which of them share a matrix, and how each is fitted on it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import chain, groupby
from typing import Any

import numpy as np
from sklearn.base import clone

from sklearn_foundations._core.monitor import Monitor
from sklearn_foundations._core.threads import Workers, borrow_blas_threads, spans
from sklearn_foundations._core.types import Samples
from sklearn_foundations._inputs.columns import describe_columns
from sklearn_foundations._inputs.monitoring import monitored
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._plan.entries import Costs
from sklearn_foundations._plan.search import holds_values, kernel_paths_at_once, plan_path
from sklearn_foundations._solvers.dual.tracking import Tracking
from sklearn_foundations._solvers.dual.warm_start import WarmStart
from sklearn_foundations.kernels import Kernel
from sklearn_foundations.kernels._equality import are_equal
from sklearn_foundations.kernels._formula import FormulaKernel, GammaKernel
from sklearn_foundations.search._folds import FoldFits
from sklearn_foundations.search._kernel_learners import refit_kernel_learner
from sklearn_foundations.search._metadata import Params
from sklearn_foundations.search._paths import KERNEL_LEARNERS, KERNEL_SVMS, is_ample
from sklearn_foundations.search._record import Recorder
from sklearn_foundations.search._shared_gram import (
    AllRows,
    GramStore,
    OnRowNumbers,
    joined,
    key_of,
    places_of,
    training_part,
)
from sklearn_foundations.search._turns import take_turns
from sklearn_foundations.svm._fit import fit_model, store_solution
from sklearn_foundations.svm._gram import Gram, resolved_kernel
from sklearn_foundations.svm._kernel_choice import Precomputed
from sklearn_foundations.svm._kernel_task import KernelTask


@dataclass(frozen=True)
class KernelFits:
    """A path on a fold, with what its fits have in common."""

    fits: FoldFits
    task: KernelTask
    rows: TrainingRows
    columns: dict[str, object]
    #: Resolved on the training rows.
    kernel: Kernel
    #: The stored matrix on training and test rows, if there is one; and the cost of an entry, if known.
    shared: Gram | None = None
    costs: Costs = field(default_factory=Costs)


@dataclass(eq=False)
class _ByValue:
    """A key for `groupby`, since kernels and tables have no equality of their own."""

    value: Any

    def __eq__(self, other: Any) -> bool:
        return are_equal(self.value, other.value)


def fit_kernel_paths(recorder: Recorder, paths: Sequence[list[FoldFits]], store: GramStore) -> None:
    """Each path is given on every fold. A *family* of paths makes the same training rows of a table."""
    families: dict[Hashable, list[list[FoldFits]]] = defaultdict(list)
    for by_fold in paths:
        task = recorder.attempt(by_fold[0].learner._task, *by_fold)
        if task:
            families[_family_of(task) or len(families)].append(by_fold)
    for family in families.values():
        _fit_family(recorder, family, store)


def _family_of(task: KernelTask) -> Hashable | None:
    if not (isinstance(task.kernel, FormulaKernel) and task.kernel._is_built_in):
        return None
    class_weight = repr(getattr(task, "class_weight", None))
    return type(task), type(task.kernel), class_weight, task.settings.uses_cvxopt, task.settings.cache_bytes


def _fit_family(recorder: Recorder, family: list[list[FoldFits]], store: GramStore) -> None:
    """Paths whose rows and kernels agree read one matrix on all rows. The others compute their own, last."""
    data = family[0][0].data
    task = family[0][0].learner._task()
    by_fold = filter(None, (_read(recorder, task, on_fold) for on_fold in zip(*family, strict=True)))
    by_rows = groupby(by_fold, key=lambda on_fold: _ByValue(joined(on_fold[0].fits, task.kernel)))
    unshared = []
    with borrow_blas_threads(task.wants_threads, lambda: data.is_abandoned) as workers:
        for key, folds in by_rows:
            by_path = sorted(chain(*folds), key=lambda one: min(one.fits.path.points))
            groups = [list(group) for _, group in groupby(by_path, key=lambda one: _ByValue(one.kernel))]
            rows = AllRows(task, key.value, len(groups), workers)
            for span in spans(len(groups), rows.matrices_at_once):
                members = [
                    one for group in groups[span] for one in _with_shared(recorder, group, rows, store)
                ]
                _run(recorder, [one for one in members if one.shared], workers)
                unshared += [one for one in members if not one.shared]
                # The next matrices need the cache.
                del members
            del rows
        if unshared:
            store.release()
            _run(recorder, unshared, workers)


def _read(recorder: Recorder, task: KernelTask, on_fold: Sequence[FoldFits]) -> list[KernelFits]:
    """Check and merge a fold's training rows once, and resolve each path's kernel on them."""

    def checked(fits: FoldFits) -> tuple[TrainingRows, dict[str, object]]:
        X = fits.table("fit")
        rows = task.training_rows(X, fits.targets, **fits.metadata, is_shared=True)
        return rows, describe_columns(X, rows.samples)

    found = recorder.attempt(partial(checked, on_fold[0]), *on_fold)
    if not found:
        return []
    return list(filter(None, (recorder.attempt(partial(_resolved, fits, *found), fits) for fits in on_fold)))


def _resolved(fits: FoldFits, rows: TrainingRows, columns: dict[str, object]) -> KernelFits:
    task = fits.learner._task()
    settings = replace(task.settings, needs_every_residual=len(fits.path.points) > 1)
    # Copying wide rows is slow, and these kernels do not read them.
    has_gamma = isinstance(task.kernel, GammaKernel) and task.kernel._is_built_in
    is_fixed = isinstance(task.kernel, Precomputed) or (has_gamma and not isinstance(task.kernel.gamma, str))
    kernel = task.kernel.resolve(None) if is_fixed else resolved_kernel(task.kernel, rows)[0]
    return KernelFits(fits, replace(task, settings=settings, planner=plan_path), rows, columns, kernel)


def _with_shared(
    recorder: Recorder, group: list[KernelFits], rows: AllRows, store: GramStore
) -> list[KernelFits]:
    """Give some paths with equal kernels their matrix on all rows, if the plan stores one."""
    task = group[0].task
    kernel = group[0].kernel
    key = key_of(task, kernel, rows.samples)
    gram = store.gram if store.held(key) else None
    # Without a Mercer kernel the method chooses among local optima, so only a user's slow values are shared.
    if (
        not gram
        and rows.samples is not None
        and (kernel._is_mercer_by_construction or not kernel._is_built_in)
    ):
        serves_all_folds = not group[0].fits.fold.stages and are_equal(kernel, task.kernel)
        try:
            with recorder.timing(recorder.results_of([one.fits for one in group])):
                gram = rows.gram(kernel, serves_all_folds)
        except Exception:
            # The fault may lie in a test row. Each path now computes its own matrix, and records its errors.
            return group
    if not gram:
        return group
    shared = gram if holds_values(gram.plan) else None
    if shared and not kernel._runs_in_threads:
        store.keep(shared, key)
    return [replace(one, shared=shared, costs=gram.plan.costs) for one in group]


def _run(recorder: Recorder, members: list[KernelFits], workers: Workers) -> None:
    limits = [
        kernel_paths_at_once(one.costs, len(one.rows.originals), one.task.settings.cache_bytes)
        for one in members
        if one.fits.data.scoring.only_predicts
    ]
    take_turns([_path(recorder, one, workers) for one in members], workers, min(limits, default=1))


def _path(recorder: Recorder, one: KernelFits, workers: Workers) -> Iterator[None]:
    """Solve each point from the one before, and build its model as `fit` does."""
    fits = one.fits
    shared = one.shared
    places = places_of(fits.fold) if shared else {}

    def checked_gram() -> Gram:
        if shared:
            gram = training_part(shared, places["fit"], one.task, one.kernel, one.rows)
        else:
            gram = one.task.gram(one.rows, workers)
        recorder.results.warn(*one.task.mercer_warnings(gram))
        return gram

    gram = recorder.attempt(checked_gram, fits)
    if not gram:
        return
    build = partial(store_solution, rows=one.rows, gram=gram, columns=one.columns)
    table_of = cache(fits.table)
    if shared and fits.data.scoring.only_predicts and places.keys() >= set(fits.data.sides):
        # This scorer never looks at the samples. So they can be row numbers, whose values are in the matrix.
        numbered = replace(one.rows, samples=shared.rows[places["fit"]])
        build = partial(
            build, rows=numbered, gram=replace(gram, kernel=OnRowNumbers(shared.matrix)), columns={}
        )
        table_of = cache(lambda side: shared.rows[places[side]])
    start = None
    learner = clone(fits.learner)

    def fit(point: Params) -> Any:
        nonlocal start
        # A scorer that does more than predict may keep or change the model that it gets.
        model = (learner if fits.data.scoring.only_predicts else clone(learner)).set_params(**point)
        task = model._task()
        task.require_feasible(one.rows)
        solution = task.solve(one.rows, gram, start, Tracking())
        recorder.results.warn(*task.cautions(gram, solution))
        build(
            model,
            task,
            solution=solution,
            monitor=Monitor(),
            random_state=getattr(model, "random_state", None),
        )
        # Without a Mercer kernel there are local optima, and the start would choose among them.
        if gram.is_mercer and is_ample(model.max_iter):
            start = WarmStart(solution.beta, solution.residual)
        return model

    yield from recorder.fit_along(fits, fit, table_of)


def refit(model: Any, X: Samples, y: Any, metadata: Params, store: GramStore) -> None:
    """Fit a model to all rows. A kernel in Python is slow, so the values that the store has are used."""
    if store.gram and type(model) in KERNEL_SVMS:
        task = model._task()
        rows = task.training_rows(X, y, metadata.get("sample_weight"))
        kernel = resolved_kernel(task.kernel, rows)[0]
        if store.held(key_of(task, kernel, X)):
            everyone = np.arange(len(rows.merged_row))
            gram = training_part(store.gram, everyone, task, kernel, rows)
            with monitored(model, X, y, {}, **metadata) as monitor:
                fit_model(model, task, X, rows, monitor, gram)
            return
    if store.gram and type(model) in KERNEL_LEARNERS:
        return refit_kernel_learner(model, X, y, metadata, store)
    store.release()
    model.fit(*([X] if y is None else [X, y]), **metadata)
