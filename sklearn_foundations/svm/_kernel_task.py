"""What every kernel SVM's task has: the kernel, the solver's settings, and the way to a kernel matrix."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from sklearn_foundations._core.processes import Processes
from sklearn_foundations._core.threads import Workers
from sklearn_foundations._core.types import Samples
from sklearn_foundations._gram.forms import Form
from sklearn_foundations._inputs.parameters import check_choice, check_count, check_flags, check_positive
from sklearn_foundations._inputs.samples import is_finite_table
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._plan.dual import is_read_in_place, plan_fit
from sklearn_foundations._plan.entries import MAX_PANEL_FEATURES
from sklearn_foundations._plan.plan import Plan, Settings, Sizes
from sklearn_foundations._solvers.dual import qp
from sklearn_foundations._solvers.dual.problem import Solution
from sklearn_foundations._solvers.dual.tracking import Tracking
from sklearn_foundations._solvers.dual.warm_start import WarmStart
from sklearn_foundations.kernels import RBF, Kernel
from sklearn_foundations.svm._certificate import convergence_warnings
from sklearn_foundations.svm._gram import Gram, gram_of, mercer_warnings, resolved_kernel
from sklearn_foundations.svm._kernel_choice import Precomputed, chosen_kernel
from sklearn_foundations.svm._precomputed import precomputed_gram

#: Rows in the Mercer check. The QP solver cannot do without the property, and its own cost dwarfs the check.
MERCER_ROWS = 300
MERCER_ROWS_FOR_QP = 2000


def shared_parameters(model: Any) -> tuple[str, Kernel, str, Settings]:
    """Check the parameters that all kernel SVMs have, and return the fields of a `KernelTask`."""
    check_positive(model.tol, "tol")
    check_positive(model.cache_size, "cache_size")
    is_limited = model.max_iter not in (None, -1)
    if is_limited:
        check_count(model.max_iter, "max_iter", least=1)
    check_choice(model.solver, "solver", ("auto", "decomposition", "qp"))
    check_choice(model.mercer, "mercer", ("warn", "raise", "ignore"))
    if not (model.n_jobs is None or (isinstance(model.n_jobs, Integral) and model.n_jobs != 0)):
        raise ValueError(f"n_jobs must be None or an integer other than 0; got {model.n_jobs!r}.")
    check_flags(model, "shrinking", "warm_start", "verbose")
    kernel = chosen_kernel(model.kernel, gamma=model.gamma, degree=model.degree, coef0=model.coef0)
    settings = Settings(
        tol=float(model.tol),
        max_iter=int(model.max_iter) if is_limited else None,
        cache_bytes=int(float(model.cache_size) * 2**20),
        shrinking=bool(model.shrinking),
        uses_cvxopt=model.solver == "qp",
    )
    return type(model).__name__, kernel, model.mercer, settings


@dataclass(frozen=True)
class KernelTask(ABC):
    """From parameters and rows to dual problems, and back. An estimator and a search both fit through it."""

    #: The estimator's, for messages.
    name: str
    #: Not yet resolved.
    kernel: Kernel
    mercer: str
    settings: Settings
    #: A test may give another, to force any plan.
    planner: Callable[[Form, Sizes, Settings], Plan] = field(default=plan_fit, kw_only=True)
    #: Whether Σβ = 0, so that a shift of a linear kernel's rows changes only the intercept.
    may_shift: ClassVar[bool] = True
    #: For a warning: what makes the problem easier, besides scaling the features.
    remedy: ClassVar[str] = "lower C"

    @abstractmethod
    def training_rows(
        self, X: Samples, y: ArrayLike | None, sample_weight: ArrayLike | None = None, is_shared: bool = False
    ) -> TrainingRows:
        """Check the data, and merge equal rows. `is_shared` means that other kernels may read them."""

    @abstractmethod
    def solve(self, rows: TrainingRows, gram: Gram, start: WarmStart | None, tracking: Tracking) -> Solution:
        """β, here and in `start`, is by slot and merged row. A model that is one function has one slot."""

    @abstractmethod
    def attributes(self, rows: TrainingRows, gram: Gram, solution: Solution) -> dict[str, Any]:
        """Return the fitted attributes."""

    @abstractmethod
    def start_from(self, model: Any, rows: TrainingRows, kernel: Kernel) -> WarmStart | None:
        """Return what a fitted model can give as a start."""

    def require_feasible(self, rows: TrainingRows) -> None:  # noqa: B027
        """Refuse a problem without a solution, if that shows before any kernel value."""

    @property
    def wants_threads(self) -> bool:
        """cvxopt and a kernel in Python keep BLAS's threads for themselves."""
        return self.kernel._runs_in_threads and not self.settings.uses_cvxopt

    @property
    def n_mercer_rows(self) -> int:
        return MERCER_ROWS_FOR_QP if self.settings.uses_cvxopt else MERCER_ROWS

    @property
    def can_merge(self) -> bool:
        return not isinstance(self.kernel, Precomputed)

    @abstractmethod
    def sizes(self, rows: TrainingRows) -> Sizes: ...

    def checked(self, X: Samples, is_shared: bool) -> Samples:
        """Wide float32 rows stay so, because the merged rows are a copy anyway, which is in float64."""
        may_stay = type(self.kernel) is RBF and self.kernel._is_built_in and not is_shared
        is_float32 = isinstance(X, np.ndarray) and X.dtype == np.float32
        if may_stay and is_float32 and is_finite_table(X) and X.shape[1] > MAX_PANEL_FEATURES:
            return X
        return self.kernel._checked_for_fit(X)

    def within_limits(self, rows: TrainingRows) -> TrainingRows:
        if not self.settings.uses_cvxopt:
            return rows
        sizes = self.sizes(rows)
        most = qp.MAX_ROWS // sizes.variables_per_row
        if sizes.largest > most:
            raise ValueError(
                f"solver='qp' holds the whole kernel matrix, and takes at most {most:,} distinct rows in a "
                f"problem, such as a pair of classes; got {sizes.largest:,}. solver='decomposition' has no "
                "limit."
            )
        return rows

    def gram(self, rows: TrainingRows, workers: Workers, processes: Processes | None = None) -> Gram:
        sizes = self.sizes(rows)

        def planner(form: Form) -> Plan:
            return self.planner(form, sizes, self.settings)

        if isinstance(self.kernel, Precomputed):
            sizes = replace(sizes, n_rows=len(rows.samples))
            return precomputed_gram(rows, planner, self.n_mercer_rows, workers)
        kernel, samples = resolved_kernel(self.kernel, rows)
        gram = gram_of(kernel, samples, planner, self.n_mercer_rows, workers, self.may_shift, processes)
        is_formula = kernel._is_built_in and kernel.requires_numeric and gram.mercer_report is None
        # No result may depend on a row without weight, or on the user's order. A regression sums its two
        # variables for each row in the order of the matrix.
        is_unaffected = rows.shares.all() and sizes.variables_per_row == 1
        may_read_table = is_formula and is_unaffected and not processes
        plan = gram.plan
        if not (may_read_table and is_read_in_place(gram.form, plan, rows.samples)):
            return gram.stored()
        del gram, samples
        return gram_of(kernel, rows.samples, lambda form: plan, 0, workers).at(rows.originals)

    def cautions(self, gram: Gram, solution: Solution) -> list[Warning]:
        return convergence_warnings(solution, self.settings.tol, self.name, self.remedy)

    def mercer_warnings(self, gram: Gram) -> list[Warning]:
        return mercer_warnings(gram, self.mercer, self.settings.uses_cvxopt)
