"""Random problems, checked apart from the solver.

python -m tests.stress [small [large [linear [family]]]]
"""

import sys
import time
import warnings
from collections import Counter

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import linprog
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

from sklearn_foundations import KernelSVC
from sklearn_foundations._plan.methods import Method
from tests import family_problems, large_problems, linear_problems
from tests.oracles import kkt_violation, multipliers

HANG_SECONDS = 120
SOUND_ENDS = {"optimal", "warned", "no margin", "refused", "unchecked"}


def random_problem(seed):
    rng = np.random.default_rng(seed)
    n, d = (
        rng.choice([3, 8, 30, 100, 300, 700], p=[0.1, 0.2, 0.3, 0.25, 0.1, 0.05]),
        rng.choice([1, 2, 5, 20, 60]),
    )
    y = np.append([1, -1], np.where(rng.random(n - 2) < rng.choice([0.5, 0.9]), 1, -1))
    X = rng.normal(size=(n, d)) + rng.choice([0, 0.5, 3]) * y[:, None]
    X = [
        X,
        np.round(X),
        X * 10.0 ** rng.integers(-4, 5),
        X * 10.0 ** rng.integers(-2, 3, d),
        X * (rng.random(X.shape) < 0.2),
        X + 10.0 ** rng.integers(0, 4),
    ][rng.integers(6)]
    weights = rng.integers(1, 4, n) if rng.random() < 0.3 else np.ones(n)
    choices = {
        "C": [1e-3, 0.1, 1.0, 10.0, 1e3, 1e6, np.inf],
        "kernel": ["rbf", "linear", "poly", "laplacian"],
        "degree": [1, 2, 3],
        "coef0": [0.0, 1.0],
        "tol": [1e-3, 1e-6],
        "solver": ["decomposition", "qp"],
    }
    return X, y, weights, {name: values[rng.integers(len(values))] for name, values in choices.items()}


def gram(X, weights, kernel, degree, coef0, **others):
    """In extended precision, where the machine has it."""
    gamma = 1 / (X.shape[1] * X.repeat(weights.astype(int), axis=0).var() or 1.0)
    if kernel in ("rbf", "laplacian"):
        return np.exp(
            -gamma * cdist(X, X, "sqeuclidean" if kernel == "rbf" else "cityblock").astype(np.longdouble)
        )
    X = X.astype(np.longdouble)
    centred = X - X.mean(axis=0)
    return centred @ centred.T if kernel == "linear" else (gamma * (X @ X.T) + coef0) ** degree


def is_linearly_separable(X, y):
    rows = np.column_stack([(X - X.mean(axis=0)) / (X.std(axis=0) + 1e-300), np.ones(len(y))])
    return linprog(np.zeros(rows.shape[1]), -y[:, None] * rows, -np.ones(len(y)), bounds=(None, None)).success


def verdict(seed):
    X, y, weights, settings = random_problem(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("error")
        warnings.simplefilter("always", ConvergenceWarning)
        try:
            model = KernelSVC(**settings).fit(X, y, weights)
        except ValueError as error:
            if "No hyperplane" in str(error):
                return (
                    "wrongly refused"
                    if settings["kernel"] == "linear" and is_linearly_separable(X, y)
                    else "refused"
                )
            return "refused" if "cvxopt broke down" in str(error) else f"crashed: {error}"
    beta, bounds = multipliers(model, len(y)), settings["C"] * weights
    alpha = beta * y
    if alpha.min() < 0 or (alpha > bounds * (1 + 1e-12)).any() or abs(beta.sum()) > 1e-9 * alpha.sum():
        return "infeasible"
    if not model.certificate_.converged:
        return "warned" if caught else "silent"
    # The certificate may be off by its own rounding error, which it keeps within tol.
    allowed = 2 * settings["tol"]
    if kkt_violation(gram(X, weights, **settings), y, beta, bounds) > allowed:
        return "false claim"
    margins = y * model.decision_function(X)
    is_slack = (margins[alpha > 0] <= 1 + allowed).all() and (
        margins[alpha < bounds * (1 - 1e-12)] >= 1 - allowed
    ).all()
    return "optimal" if is_slack else "wrong decisions"


def timed(judge, seed):
    start = time.perf_counter()
    return judge(seed), time.perf_counter() - start


def run(title, judge, n_problems):
    results = Parallel(n_jobs=-1, timeout=HANG_SECONDS)(
        delayed(timed)(judge, seed) for seed in range(n_problems)
    )
    print(f"{title}: slowest {max((seconds for _, seconds in results), default=0):.1f} s")
    return [result for result, _ in results]


def main(n_small=10_000, n_large=300, n_linear=3000, n_family=2000):
    small, large = run("small", verdict, n_small), run("large", large_problems.verdict, n_large)
    linear, faults = run("linear", linear_problems.verdict, n_linear), {}
    others = {"linear": linear, "family": run("family", family_problems.verdict, n_family)}
    for title, ends in {"small": small, "large": [end for end, _ in large], **others}.items():
        print(title, dict(Counter(ends)))
        faults |= {(title, seed): end for seed, end in enumerate(ends) if end not in SOUND_ENDS}
    ran = Counter(method for _, methods in large for method in methods)
    print("The large problems took:", dict(ran), "and never:", [str(one) for one in Method if one not in ran])
    sys.exit(f"Faults, by seed: {faults}" if faults else 0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
