"""What every kernel SVM's task has: the kernel, the solver's settings, and the way to a kernel matrix."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from numbers import Integral
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from sklearn_foundations._core.processes import Processes
from sklearn_foundations._core.threads import Workers
from sklearn_foundations._core.types import Samples
from sklearn_foundations._gram.copies import CopiedGram
from sklearn_foundations._gram.dot_products import MAX_PANEL_FEATURES
from sklearn_foundations._inputs.parameters import check_choice, check_count, check_flags, check_positive
from sklearn_foundations._inputs.tables import is_finite_float32_array
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._solvers.dual import qp, strategy
from sklearn_foundations._solvers.dual.batch import Solutions
from sklearn_foundations._solvers.dual.problem import Settings
from sklearn_foundations._solvers.dual.warm_start import WarmStart
from sklearn_foundations.kernels import RBF, Kernel
from sklearn_foundations.svm._certificate import convergence_warnings
from sklearn_foundations.svm._gram import (
    Gram,
    gram_of,
    mercer_warnings,
    resolved_kernel,
    stored_gram,
    without_copy,
)
from sklearn_foundations.svm._kernel_choice import Precomputed, chosen_kernel

#: Rows in the Mercer check. The QP solver cannot do without the property, and its own cost dwarfs the check.
MERCER_ROWS, MERCER_ROWS_FOR_QP = 300, 2000


def shared_parameters(model: Any) -> tuple[str, Kernel, str, Settings]:
    """Check the parameters that all kernel SVMs have, and return the fields of a `KernelTask`."""
    check_positive(model.tol, "tol")
    check_positive(model.cache_size, "cache_size")
    if is_limited := model.max_iter not in (None, -1):
        check_count(model.max_iter, "max_iter", least=1)
    check_choice(model.solver, "solver", ("auto", "decomposition", "qp"))
    check_choice(model.mercer, "mercer", ("warn", "raise", "ignore"))
    if not (model.n_jobs is None or (isinstance(model.n_jobs, Integral) and model.n_jobs != 0)):
        raise ValueError(f"n_jobs must be None or an integer other than 0; got {model.n_jobs!r}.")
    check_flags(model, "shrinking", "warm_start", "verbose")
    kernel = chosen_kernel(model.kernel, gamma=model.gamma, degree=model.degree, coef0=model.coef0)
    limits = int(model.max_iter) if is_limited else None, int(float(model.cache_size) * 2**20)
    settings = Settings(float(model.tol), *limits, bool(model.shrinking), uses_cvxopt=model.solver == "qp")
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
    #: Whether Σβ = 0, so that a shift of a linear kernel's rows changes only the intercept.
    may_shift: ClassVar[bool] = True
    variables_per_row: ClassVar[int] = 1
    #: For a warning: what makes the problem easier, besides scaling the features.
    remedy: ClassVar[str] = "lower C"

    @abstractmethod
    def training_rows(
        self, X: Samples, y: ArrayLike | None, sample_weight: ArrayLike | None = None, is_shared: bool = False
    ) -> TrainingRows:
        """Check the data, and merge equal rows. `is_shared` means that other kernels may read them."""

    @abstractmethod
    def solve(
        self, rows: TrainingRows, gram: Gram, start: WarmStart | None, advance: Callable[..., object]
    ) -> Solutions:
        """β, here and in `start`, is by slot and merged row. A model that is one function has one slot."""

    @abstractmethod
    def attributes(self, rows: TrainingRows, gram: Gram, solutions: Solutions) -> dict[str, Any]:
        """Return the fitted attributes."""

    @abstractmethod
    def start_from(self, model: Any, rows: TrainingRows) -> WarmStart | None:
        """Return what a fitted model can give as a start."""

    def require_feasible(self, rows: TrainingRows) -> None:  # noqa: B027
        """Refuse a problem without a solution, if that shows before any kernel value."""

    def greatest_bound(self) -> float:
        """Return the most that a row of weight 1 can add to β, in the units of `tol`; or ∞ if unknown."""
        return inf

    @property
    def wants_threads(self) -> bool:
        """cvxopt and a user's kernel keep BLAS's threads for themselves."""
        return self.kernel._is_built_in and not self.settings.uses_cvxopt

    @property
    def n_mercer_rows(self) -> int:
        return MERCER_ROWS_FOR_QP if self.settings.uses_cvxopt else MERCER_ROWS

    @property
    def can_merge(self) -> bool:
        return not isinstance(self.kernel, Precomputed)

    def problem_sizes(self, rows: TrainingRows) -> tuple[int, int]:
        """Return how many problems a row takes part in, and the rows of the largest."""
        return 1, len(rows.labels)

    def checked(self, X: Samples, is_shared: bool) -> Samples:
        """Wide float32 rows stay so, because the merged rows are a copy anyway, which is in float64."""
        may_stay = type(self.kernel) is RBF and self.kernel._is_built_in and not is_shared
        if may_stay and is_finite_float32_array(X, wider_than=MAX_PANEL_FEATURES):
            return X
        return self.kernel._checked_for_fit(X)

    def within_limits(self, rows: TrainingRows) -> TrainingRows:
        most = qp.MAX_ROWS // self.variables_per_row
        if self.settings.uses_cvxopt and (size := self.problem_sizes(rows)[1]) > most:
            raise ValueError(
                f"solver='qp' holds the whole kernel matrix, and takes at most {most:,} distinct rows in a "
                f"problem, such as a pair of classes; got {size:,}. solver='decomposition' has no limit."
            )
        return rows

    def gram(self, rows: TrainingRows, workers: Workers, processes: Processes | None = None) -> Gram:
        if isinstance(self.kernel, Precomputed):
            return stored_gram(rows, self.n_mercer_rows, workers)
        kernel, samples = resolved_kernel(self.kernel, rows)
        gram = gram_of(
            kernel, samples, self.n_mercer_rows, workers, self.settings.cache_bytes, self.may_shift, processes
        )
        n_problems, size = self.problem_sizes(rows)
        if strategy.is_worth_copying(len(gram.rows), size, gram.matrix.traits, self.settings):
            return replace(gram, matrix=CopiedGram(gram.matrix, gram.rows))
        n_steps = strategy.batch_steps(n_problems, size, gram.matrix.traits, self.settings)
        return without_copy(gram, samples, rows, is_batched=n_steps > 0)

    def cautions(self, gram: Gram, solutions: Solutions) -> list[Warning]:
        return convergence_warnings(solutions, self.settings.tol, self.name, self.remedy)

    def mercer_warnings(self, gram: Gram) -> list[Warning]:
        return mercer_warnings(gram, self.mercer, self.settings.uses_cvxopt)
