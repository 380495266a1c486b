"""Random problems for the regressors, ν-SVC and the one-class SVM, checked apart from the solver."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sklearn_foundations import KernelNuSVC, KernelNuSVR, KernelOneClassSVM, KernelSVR


def random_problem(seed):
    rng = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    n, d = one_of(*(3, 8, 30, 30, 100, 100, 300) * 3, 2600), one_of(1, 2, 5, 20)
    X = rng.normal(size=(n, d))
    y = X[:, 0] + one_of(0.0, 0.3, 2.0) * rng.normal(size=n)
    X = one_of(X, X, np.round(X), X * 10.0 ** rng.integers(-2, 3), X * (rng.random(X.shape) < 0.2), X + 10.0)
    nu, C = one_of(1e-6, 0.02, 0.2, 0.5, 1.0), one_of(1e-3, 1.0, 1.0, 100.0)
    targets, labels = one_of(y, y, 1e5 * y + 3e5), np.append([0, 1], y[2:] > 0.0)
    weights = one_of(np.ones(n), rng.integers(1, 4, n), rng.random(n))
    greatest = 2.0 * np.bincount(labels, weights).min() / weights.sum()
    model, y = one_of(
        (KernelSVR(C=C, epsilon=one_of(0.0, 0.1, 5.0)), targets),
        (KernelNuSVR(C=C, nu=nu), targets),
        (KernelNuSVC(nu=nu * greatest), labels),
        (KernelOneClassSVM(nu=nu), None),
    )
    solver = "qp" if n <= 100 and rng.random() < 0.3 else "auto"
    kernel = one_of("rbf", "rbf", "linear", "poly", "laplacian")
    return model.set_params(kernel=kernel, tol=one_of(1e-3, 1e-6), solver=solver, coef0=1.0), X, y, weights


def fault(model, X, y, weights):
    """Return what keeps a model from its KKT conditions, which are read off its own predictions."""
    beta, slack = np.zeros(len(X)), 2.0 * model.tol
    beta[model.support_] = model.dual_coef_[0]
    if isinstance(model, KernelOneClassSVM):
        total = model.nu * weights.sum()
        outside, bounds, slack = -model.decision_function(X), weights, slack * min(total, 1.0)
        if weights @ (model.predict(X) == -1) > total * (1.0 + 1e-9):
            return "too many outliers"
        sums = [beta.sum() - total]
    elif isinstance(model, KernelNuSVC):
        signs = 2.0 * y - 1.0
        outside, C = 1.0 - signs * model.decision_function(X), signs @ beta / (model.nu * weights.sum())
        bounds, sums = C * weights, [beta.sum(), (signs * beta).clip(max=0.0).sum()]
    else:
        errors, bounds = y - model.predict(X), model.C * weights
        epsilon = model.epsilon if isinstance(model, KernelSVR) else model.epsilon_
        outside, sums = np.where(beta == 0.0, np.abs(errors), np.sign(beta) * errors) - epsilon, [beta.sum()]
        if isinstance(model, KernelNuSVR) and epsilon > slack:
            sums.append(np.abs(beta).sum() - model.nu * bounds.sum())
    sizes = np.abs(beta)
    # A prediction has a rounding error of its own.
    slack += 4.0 * np.finfo(float).eps * sizes.sum() * np.abs(model.kernel_.diag(X)).max()
    if (sizes > bounds * (1.0 + 1e-9)).any() or np.abs(
        sums
    ).max() > 1e-9 * sizes.sum() + 1e-14 * bounds.sum():
        return "infeasible"
    is_slack = (outside[sizes > 0.0] >= -slack).all() and (
        outside[sizes < bounds * (1.0 - 1e-9)] <= slack
    ).all()
    return None if is_slack else "false claim"


def verdict(seed):
    model, *data = random_problem(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("error")
        warnings.simplefilter("always", ConvergenceWarning)
        # The targets are drawn in any units, and the optimum must be found all the same.
        warnings.filterwarnings("ignore", ".* is nearly constant")
        try:
            if seed % 4 == 0:
                model.set_params(warm_start=True).fit(
                    *data[:2], data[2][::-1] if data[1] is None else data[2]
                )
                caught.clear()
            model.fit(*data)
        except ValueError as error:
            return "refused" if "cvxopt broke down" in str(error) else f"crashed: {error}"
    if not model.certificate_.converged:
        if caught and "found w = 0" in str(caught[0].message):
            return "no margin"
        return "warned" if caught else "silent"
    return fault(model, *data) or "optimal"
