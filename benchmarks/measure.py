"""Timing, peak memory, test accuracy, and the tables that show them."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any

from sklearn.base import clone
from sklearn.model_selection import train_test_split

from benchmarks.data import Task
from benchmarks.memory import peak_growth_in_mib

OURS = "ours"
N_RUNS = 3
LONG_RUN_SECONDS = 10.0
#: Every time so far, over ours: by suite, then by model.
RATIOS: dict[str, dict[str, list[float]]] = {}


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_mib: float


def measure(work: Callable[[], object]) -> Measurement:
    """Take the best of three runs, or one long run; and the memory that the first run added."""
    first, peak = peak_growth_in_mib(lambda: seconds_for(work))
    others = [] if first > LONG_RUN_SECONDS else [seconds_for(work) for _ in range(N_RUNS - 1)]
    return Measurement(min([first, *others]), peak)


def seconds_for(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def warm_up(model: Any, task: Task) -> None:
    """Compile, or load, whatever a fit on this kind of data uses."""
    step = max(1, len(task.y) // 1000)
    clone(model).set_params(C=1.0).fit(task.X[::step], task.y[::step]).predict(task.X[:100])


def held_out_accuracy(fitted: Any, task: Task) -> float:
    """Score on the test rows; for a set without any, on a fifth that a second, untimed fit leaves out."""
    if task.X_test is not None:
        return float(fitted.score(task.X_test, task.y_test))
    X, X_test, y, y_test = train_test_split(task.X, task.y, test_size=0.2, stratify=task.y, random_state=0)
    return float(clone(fitted).fit(X, y).score(X_test, y_test))


class Table:
    """Prints each row as it arrives, and at the end how each peer's times compare with ours."""

    def __init__(self, suite: str, *extra_columns: str) -> None:
        self._ratios = RATIOS[suite] = {}
        self._print(["set", "C", "model", "seconds", "× ours", "MiB", *extra_columns])

    def add(
        self, name: str, C: float | None, results: Mapping[str, tuple[Measurement, Sequence[str]]]
    ) -> None:
        for model, (measured, extras) in results.items():
            ratio = measured.seconds / results[OURS][0].seconds
            self._ratios.setdefault(model, []).append(ratio)
            figures = [f"{measured.seconds:.4f}", f"{ratio:.2f}", f"{measured.peak_mib:.0f}"]
            self._print([name, "" if C is None else f"{C:g}", model, *figures, *extras])

    def summarise(self) -> None:
        for model, ratios in self._ratios.items():
            if model != OURS:
                print(
                    f"{model} takes {geometric_mean(ratios):.2f}× our time by geometric mean "
                    f"(from {min(ratios):.2f} to {max(ratios):.2f})."
                )

    @staticmethod
    def _print(cells: Sequence[str]) -> None:
        name, C, model, *figures = cells
        print(f"{name:<9}{C:>4}  {model:<16}" + "".join(f"{cell:>13}" for cell in figures), flush=True)
