"""liblinear-multicore as an estimator, for a run in which it is installed."""

from typing import Any, Self

import numpy as np
from joblib import cpu_count
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin


class Multicore(ClassifierMixin, BaseEstimator):
    """With the solver, the tolerance and the intercept of ``LinearSVC``."""

    def __init__(self, C: float = 1.0, loss: str = "squared_hinge") -> None:
        self.C, self.loss = C, loss

    def fit(self, X: Any, y: Any) -> Self:
        from liblinear.liblinearutil import train

        self.classes_, labels = np.unique(y, return_inverse=True)
        solver = 3 if self.loss == "hinge" else 2 if X.shape[0] >= X.shape[1] else 1
        options = f"-s {solver} -c {self.C} -e 1e-4 -B 1 -m {cpu_count()} -q"
        model = train(labels.astype(float), sparse.csr_matrix(X), options)
        order = model.get_labels()
        shape = X.shape[1] + 1, 1 if len(order) == 2 else len(order)
        weights = np.ctypeslib.as_array(model.w, shape).T
        # With two classes, its one score is positive for its first label.
        weights = weights * (2 * order[0] - 1) if len(order) == 2 else weights[np.argsort(order)]
        self.coef_, self.intercept_ = weights[:, :-1], weights[:, -1]
        return self

    def predict(self, X: Any) -> Any:
        scores = X @ self.coef_.T + self.intercept_
        return self.classes_[
            (scores[:, 0] > 0).astype(int) if scores.shape[1] == 1 else scores.argmax(axis=1)
        ]
