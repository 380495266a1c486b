"""The linear SVMs' objective and optimum, apart from the package; and random problems for `make stress`."""

import warnings

import numpy as np
from cvxopt import matrix, solvers
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

from sklearn_foundations import LinearSVMClassifier, LinearSVMRegressor


def objectives(model, X, y, weights=1.0):
    """Return the primal of each class's problem."""
    coef = np.atleast_2d(model.coef_)
    scores = X @ coef.T + model.intercept_
    if is_classifier(model):
        losses = 1.0 - np.where(y[:, None] == model.classes_[-len(coef) :], scores, -scores)
    else:
        losses = np.abs(y[:, None] - scores) - model.epsilon
    costs = model.C * weights * np.ones(len(y))
    total = costs @ np.maximum(losses, 0.0) ** (2 if "squared" in model.loss else 1)
    penalised = np.column_stack([coef, model.intercept_ / (model.intercept_scaling or np.inf)])
    is_l1 = getattr(model, "penalty", "l2") == "l1"
    return total + (np.abs(penalised) if is_l1 else 0.5 * penalised**2).sum(axis=1)


def optimum(model, X, y, weights=1.0):
    """Solve a regressor's or a binary primal by cvxopt. Return the weights, with the intercept last."""
    X = X.toarray() if sparse.issparse(X) else X
    (n, d), costs = X.shape, model.C * weights * np.ones(len(y))
    x0 = (model.intercept_scaling or 1.0) * model.fit_intercept
    rows = np.column_stack([X, np.full(n, x0)])
    is_penalised = np.append(np.ones(d), model.intercept_scaling is not None or not model.fit_intercept)
    if is_classifier(model):
        sides, limits = [np.where(y == y.max(), -1.0, 1.0)[:, None] * rows], [-np.ones(n)]
    else:
        sides, limits = [rows, -rows], [y + model.epsilon, model.epsilon - y]
    # The variables are the weights, the rows' slacks, and bounds on the weights' sizes.
    is_l1, is_squared = getattr(model, "penalty", "l2") == "l1", "squared" in model.loss
    eye, wide = np.eye(d + 1), np.zeros((n, d + 1))
    G = [[side, -np.eye(n), wide] for side in [*sides, wide]]
    G += [[sign * np.diag(is_penalised), wide.T, -eye] for sign in (1.0, -1.0)]
    h = np.concatenate([*limits, np.zeros(n + 2 * (d + 1))])
    P = np.diag(np.concatenate([is_penalised * (not is_l1), 2.0 * costs * is_squared, np.zeros(d + 1)]))
    q = np.concatenate([np.zeros(d + 1), costs * (not is_squared), np.ones(d + 1)])
    G, size = np.block(G), len(q) if is_l1 else d + 1 + n
    n_limits = len(h) if is_l1 else len(h) - 2 * (d + 1)
    options = {"show_progress": False, "abstol": 1e-11, "reltol": 1e-11, "feastol": 1e-11}
    parts = P[:size, :size], q[:size], G[:n_limits, :size], h[:n_limits]
    found = np.ravel(solvers.qp(*map(matrix, parts), options=options)["x"])[: d + 1]
    return np.append(found[:-1], x0 * found[-1])


def objective_at(weights, model, *data):
    """Return the objective of a fitted model's problem at other weights."""
    other = type(model)(**model.get_params())
    vars(other).update(vars(model), coef_=weights[:-1], intercept_=weights[-1:])
    return objectives(other, *data)[0]


def random_problem(seed):
    rng = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    n, d = one_of(3, 10, 40, 100, 200, 3000), one_of(1, 2, 5, 20, 60, 300)
    X = rng.normal(size=(n, d))
    X = one_of(X, X, np.round(X), X * (rng.random(X.shape) < 0.1))
    y = X @ rng.normal(size=d) / d**0.5 + one_of(0.0, 0.1, 1.0) * rng.normal(size=n)
    X = one_of(X, X, X * 10.0 ** rng.integers(-3, 4), X * 10.0 ** rng.integers(-2, 3, d), X + 100.0)
    settings = {"C": one_of(1e-3, 0.1, 1.0, 10.0, 1e3, 1e5), "tol": one_of(1e-2, 1e-4, 1e-4, 1e-7)}
    settings |= one_of({}, {}, {}, {"intercept_scaling": 2.0}, {"fit_intercept": False})
    if rng.random() < 0.3:
        loss = one_of("epsilon_insensitive", "squared_epsilon_insensitive")
        model, y = LinearSVMRegressor(loss=loss, epsilon=one_of(0.0, 0.1, 2.0)), one_of(y, 1e4 * y + 1e5)
    else:
        model = LinearSVMClassifier(**one_of({}, {"loss": "hinge"}, {"penalty": "l1"}))
        y = np.append([0, 1], y[2:] > one_of(0.0, 1.0))
    weights = one_of(np.ones(n), rng.integers(1, 4, n), rng.random(n) ** 4)
    return model.set_params(**settings), one_of(X, sparse.csr_array(X)), y, weights


def verdict(seed):
    """The primal must be the model's, and no other weights may get below the dual."""
    model, *data = random_problem(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("error")
        warnings.simplefilter("always", ConvergenceWarning)
        if seed % 4 == 0:
            model.set_params(C=model.C / 8, warm_start=True).fit(*data).set_params(C=model.C * 8)
            caught.clear()
        certificate = model.fit(*data).certificate_
    if not certificate.converged:
        return "warned" if caught else "silent"
    # What a perfect fit may owe to the rounding of its scores.
    X, y, weights = data
    rounding = 1e-14 * model.C * weights @ (abs(X) @ np.abs(np.ravel(model.coef_)) + np.abs(y))
    if abs(objectives(model, *data)[0] - certificate.primal) > 1e-7 * certificate.primal + rounding:
        return "wrong primal"
    try:
        least = objective_at(optimum(model, *data), model, *data) if len(y) <= 200 else np.inf
    except (ValueError, ArithmeticError):
        return "unchecked"
    is_sound = certificate.dual <= least * (1.0 + 1e-9) + rounding
    return "optimal" if is_sound and certificate.gap <= model.tol * certificate.primal else "false claim"
