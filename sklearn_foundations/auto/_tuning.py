"""Choosing the encoding, the kernel, each feature's γ and the SVM's parameters, one after the other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.sparse import issparse

from sklearn_foundations._core.deadlines import Deadline, cancelled_at, until_cancelled
from sklearn_foundations._core.types import Indices, Mask, Table, Vector
from sklearn_foundations.auto._encoding import encoder_for
from sklearn_foundations.auto._folds import Split
from sklearn_foundations.auto._targets import Classes, RealTargets
from sklearn_foundations.kernels import RBF, Kernel, Laplacian

#: A feature's γ follows one of these powers of its importance. The higher suits few relevant features.
IMPORTANCE_POWERS = (0.5, 0.75)
MOST_REWEIGHTINGS = 4
IMPORTANCE_ROWS = 500
#: An encoded feature with a smaller spread is constant but for rounding.
LEAST_SPREAD = 1e-8
#: A wider table may be an embedding or an image, whose columns share one unit.
WIDE = 100
#: The factors of γ and C in a step. A wider kernel varies less, and needs a greater C for the same fit.
STEPS = ((0.4, 2.0), (1.0, 0.4))
GAMMA_RANGE = (0.005, 50.0)
C_RANGE = (0.02, 500.0)
#: A change must lower the loss by this share.
LEAST_GAIN = 0.0005


@dataclass(frozen=True)
class Candidate:
    #: Its "gamma" is over the mean distance between two rows.
    parameters: dict[str, Any]
    #: For each fold, from its own training rows alone; and last, from the whole sample.
    importances: list[Vector] | None = None

    def but(self, **changes: Any) -> "Candidate":
        return Candidate(self.parameters | changes, self.importances)


@dataclass
class Tuning:
    table: Table
    is_code: Mask
    targets: Classes | RealTargets
    splits: list[Split]
    sample: Indices
    advance: Callable[..., object]
    #: Each candidate that was tried, and its loss.
    tried: list[tuple[Candidate, float]] = field(default_factory=list)
    is_finished: bool = False
    _encoded: dict[tuple[str, str, int], tuple[Any, Table, Table]] = field(default_factory=dict)

    def best(self, deadline: Deadline) -> Candidate:
        """At the deadline, return the best that has been tried, or else the start."""
        options = self._options()
        firsts = {name: values[0] for name, values in options.items()}
        start = Candidate(firsts | {"gamma": 1.0, "C": 3.0, "reweightings": 0, "power": IMPORTANCE_POWERS[0]})
        with until_cancelled(), cancelled_at(deadline):
            best = self._searched(start, options) if self.splits else start
            self.is_finished = True
            return best
        return min(self.tried, key=lambda one: one[1], default=(start, 0.0))[0]

    def known_loss(self, candidate: Candidate) -> float | None:
        return next((loss for one, loss in self.tried if one.parameters == candidate.parameters), None)

    def _searched(self, best: Candidate, options: dict[str, list[Any]]) -> Candidate:
        for name in [name for name in options if name != "kernel"]:
            best = self._best_of(best, name, options[name])
        best = self._descended(best)
        plain = best
        for _ in range(0 if issparse(self.table) else MOST_REWEIGHTINGS):
            reweighted = self._best_of(self._reweighted(best), "power", IMPORTANCE_POWERS)
            reweighted = self._descended(reweighted)
            if not self._is_better(reweighted, best):
                break
            best = reweighted
        # These options keep the features, and so the importances.
        for name in [name for name in options if name not in ("kernel", "categories")]:
            best = self._best_of(best, name, [one for one in options[name] if one != "as given"])
        if best.parameters["kernel"] == "rbf":
            return best
        smooth = self._descended(best.but(kernel="rbf"))
        if "as given" in options["numbers"]:
            isotropic = self._descended(plain.but(kernel="rbf", numbers="as given", gamma=1.0, C=3.0))
            smooth = isotropic if self._is_better(isotropic, smooth) else smooth
        return smooth if self._is_better(smooth, best) else best

    def parts(self, candidate: Candidate) -> tuple[Any, Kernel]:
        """Return the encoder, fitted to all rows, and the kernel."""
        last = len(self.splits)
        return self._features(candidate, last)[0], self._kernel(candidate, last)

    def _options(self) -> dict[str, list[Any]]:
        """The first of each is the start."""
        if issparse(self.table):
            own = {"kernel": ["rbf"], "numbers": ["as given", "unit length"], "categories": ["levels"]}
            return own | self.targets.options()
        is_embedding = self.table.shape[1] > WIDE and not (self.is_code.any() or np.isnan(self.table).any())
        own = {
            "kernel": ["laplacian", "rbf"],
            "numbers": ["quantiles", "standardised"] + ["as given"] * is_embedding,
            "categories": ["levels", "means"] if self.is_code.any() else ["levels"],
        }
        return own | self.targets.options()

    def _best_of(self, best: Candidate, name: str, values: Sequence[Any]) -> Candidate:
        for value in values:
            other = best.but(**{name: value})
            best = other if self._is_better(other, best) else best
        return best

    def _descended(self, best: Candidate) -> Candidate:
        """Take each kind of step, forwards or else backwards, for as long as that gains."""
        for step in STEPS:
            for sign in (1.0, -1.0):
                start = best
                while (other := _stepped(best, step, sign)) and self._is_better(other, best):
                    best = other
                if best is not start:
                    break
        return best

    def _reweighted(self, candidate: Candidate) -> Candidate:
        importances = []
        for fold in range(len(self.splits) + 1):
            features = self._features(candidate, fold)[1]
            some = features[:: len(features) // IMPORTANCE_ROWS + 1]
            model = self._fitted(candidate, fold)
            importances.append(importances_of(model, some) if len(some) > 1 else np.ones(some.shape[1]))
        return Candidate(
            candidate.but(reweightings=candidate.parameters["reweightings"] + 1).parameters, importances
        )

    def _is_better(self, candidate: Candidate, other: Candidate) -> bool:
        to_beat = self._loss(other)
        return self._loss(candidate) < (1.0 - LEAST_GAIN) * to_beat

    def _loss(self, candidate: Candidate) -> float:
        known = self.known_loss(candidate)
        if known is not None:
            return known
        scores = [
            self.targets.scores(self._fitted(candidate, fold), self._features(candidate, fold)[2])
            for fold in range(len(self.splits))
        ]
        loss = self.targets.loss(np.concatenate(scores), np.concatenate([test for _, test in self.splits]))
        self.tried.append((candidate, loss))
        self.advance()
        return loss

    def _rows(self, fold: int) -> Split:
        return self.splits[fold] if fold < len(self.splits) else (self.sample, self.sample[:1])

    def _fitted(self, candidate: Candidate, fold: int) -> Any:
        model = self.targets.model(self._kernel(candidate, fold), candidate.parameters)
        return model.fit(self._features(candidate, fold)[1], self.targets.y[self._rows(fold)[0]])

    def _features(self, candidate: Candidate, fold: int) -> tuple[Any, Table, Table]:
        """Return a fold's encoder, and its training and test rows."""
        key = candidate.parameters["numbers"], candidate.parameters["categories"], fold
        if key not in self._encoded:
            train, test = self._rows(fold)
            seen = train if fold < len(self.splits) else slice(None)
            table = self.table[seen]
            y = self.targets.y[seen]
            encoder = encoder_for(table, y, self.is_code, *key[:2]).fit(table, y)
            self._encoded[key] = encoder, *(encoder.transform(self.table[rows]) for rows in (train, test))
        return self._encoded[key]

    def _kernel(self, candidate: Candidate, fold: int) -> Kernel:
        features = self._features(candidate, fold)[1]
        kind, power = (RBF, 2) if candidate.parameters["kernel"] == "rbf" else (Laplacian, 1)
        partners = np.random.default_rng(0).permutation(features.shape[0])
        differences = abs(features - features[partners])
        distances = np.ravel(
            (differences.power(power) if issparse(features) else differences**power).mean(axis=0)
        )
        if candidate.importances is None:
            return kind(gamma=candidate.parameters["gamma"] / (float(distances.sum()) or 1.0))
        spreads = features.std(axis=0)
        weights = candidate.importances[fold] ** candidate.parameters["power"]
        weights /= np.where(spreads > LEAST_SPREAD, spreads, np.inf) ** power
        return kind(gamma=candidate.parameters["gamma"] * weights / (distances @ weights or 1.0))


def importances_of(model: Any, rows: Any) -> Vector:
    # This loads much of scikit-learn, which would slow every import of the package by a fifth.
    from sklearn_foundations.inspection import feature_importances

    return feature_importances(model, rows)


def _stepped(candidate: Candidate, step: tuple[float, float], sign: float) -> Candidate | None:
    """Rounding lets a step back find the very candidate that was tried."""
    gamma = float(f"{candidate.parameters['gamma'] * step[0] ** sign:.10g}")
    C = float(f"{candidate.parameters['C'] * step[1] ** sign:.10g}")
    is_allowed = GAMMA_RANGE[0] <= gamma <= GAMMA_RANGE[1] and C_RANGE[0] <= C <= C_RANGE[1]
    return candidate.but(gamma=gamma, C=C) if is_allowed else None
