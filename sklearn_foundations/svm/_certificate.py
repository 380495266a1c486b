"""The evidence that a fit reached its optimum, and what is said when it did not."""

import math
from dataclasses import dataclass, field

from sklearn.exceptions import ConvergenceWarning

from sklearn_foundations._plan.methods import Method
from sklearn_foundations._solvers.budget import Outcome
from sklearn_foundations._solvers.dual.problem import Figures, Solution


@dataclass(frozen=True)
class Certificate:
    """How near a fitted model is to its optimum, over all training rows, in float64.

    For a Mercer kernel, the optimal objective lies between ``dual`` and ``primal``.

    Attributes
    ----------
    primal : float
        ½‖w‖² + C Σ hinge, summed over the pairs of classes. For a hard margin, ½‖w‖² / (min y f(x))².
    dual : float
        Σα − ½‖w‖², summed over the pairs.
    gap : float
        ``primal − dual``: the objective is at most this far above the optimum. It is NaN when the kernel
        failed the Mercer check, because the difference then proves nothing.
    kkt_violation : float
        The worst violation of the KKT conditions, in units of the functional margin. It is never less than
        an estimate of its own rounding error.
    converged : bool
        Whether ``kkt_violation`` is within ``tol``. A fit that is stopped early also needs a small gap.

    Notes
    -----
    A regressor's loss is the error beyond ε, and its violation has the units of ``tol``. At ``C=np.inf``
    and ε = 0, rounding alone makes its primal infinite. The primal of a ν classifier or a one-class SVM is
    ½‖w‖² − νρ Σ weight + Σ weight · max(0, ρ − score), which is negative.

    A linear SVM's objectives are those of its own loss and penalty, summed over the classes. It has
    ``converged`` if every class's gap is at most ``tol`` times its primal. Under the L1 penalty, its
    ``kkt_violation`` is the largest entry of the least subgradient.

    Logistic regression's primal is C Σ loss plus its penalty, and its dual comes from the entropy of the
    fitted probabilities. Its ``kkt_violation`` is the size of the gradient that its ``tol`` bounds.
    """

    primal: float
    dual: float
    gap: float
    kkt_violation: float
    converged: bool
    #: How the kernel values were obtained, and the methods that ran.
    _methods: tuple[str, ...] = field(default=(), repr=False, compare=False)


def certificate_of(solution: Solution, is_mercer: bool, matrix_name: str) -> Certificate:
    figures = solution.figures
    primal = float(figures.primal.sum())
    dual = float(figures.dual.sum())
    return Certificate(
        primal=primal,
        dual=dual,
        # At an exact optimum, rounding can leave the difference just below zero.
        gap=max(primal - dual, 0.0) if is_mercer else math.nan,
        kkt_violation=float(figures.violation.max()),
        converged=bool((figures.outcome == Outcome.CONVERGED).all()),
        _methods=(matrix_name, *(method.value for method in Method if method in solution.methods)),
    )


def convergence_warnings(solution: Solution, tol: float, name: str, remedy: str) -> list[Warning]:
    worst = Figures(*solution.table[:, solution.figures.violation.argmax()])
    if worst.outcome == Outcome.CONVERGED:
        return []
    if worst.outcome == Outcome.UNBOUNDED:
        message = (
            f"{name} found w = 0, so its predictions mean nothing: the classes overlap by more than nu "
            "allows. Raise nu, or use a richer kernel."
        )
        return [ConvergenceWarning(message)]
    if worst.outcome == Outcome.BUDGET_SPENT:
        cause = f"its budget of {worst.n_iter:.0f} iterations ran out. Raise max_iter, scale the features"
    else:
        cause = "rounding errors allow no better on this problem. Raise tol, scale the features"
    message = (
        f"{name} did not converge: the KKT violation is {worst.violation:.3g}, above tol={tol:g}, and "
        f"{cause} (for example with StandardScaler), or {remedy}."
    )
    return [ConvergenceWarning(message)]
