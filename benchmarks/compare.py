"""The guard on speed and memory: python -m benchmarks.compare COMMIT. It fails on a loss."""

import argparse
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from statistics import geometric_mean
from types import ModuleType

import sklearn_foundations
from benchmarks import sample, startup_suite
from benchmarks.contenders import import_commit
from benchmarks.machine import describe_machine
from benchmarks.measure import measure_each

#: A ratio below this is measured again, and is a loss if it stays there.
LEAST_RATIO = 0.85
N_REPEATS = 2

#: Returns a figure for the commit, and one for the working tree. Less is better.
Measure = Callable[[], tuple[float, float]]


@dataclass(frozen=True)
class Comparison:
    name: str
    before: float
    after: float

    @property
    def ratio(self) -> float:
        return self.before / self.after

    @property
    def is_loss(self) -> bool:
        return self.ratio < LEAST_RATIO


def compare(name: str, measure: Measure) -> Comparison:
    """Noise only ever adds to a figure, so each side keeps its least."""
    found = Comparison(name, *measure())
    for _ in range(N_REPEATS):
        if found.is_loss:
            before, after = measure()
            found = Comparison(name, min(found.before, before), min(found.after, after))
    return found


def _measure_of(case: sample.Case, packages: list[ModuleType]) -> Measure:
    works = {package.__name__: case.work_of(package) for package in packages}
    # The first run compiles, or loads compiled code.
    for work in works.values():
        work()

    def measure() -> tuple[float, float]:
        before, after = measure_each(works).values()
        return (before.peak_mib, after.peak_mib) if case.is_memory else (before.seconds, after.seconds)

    return measure


def _cold_starts(work: str, packages: list[ModuleType]) -> tuple[float, float]:
    before, after = (startup_suite.cold_seconds(package, work) for package in packages)
    return before, after


def _comparisons(packages: list[ModuleType], pattern: str) -> Iterator[Comparison]:
    for group in sample.GROUPS:
        for case in group():
            if re.search(pattern, case.name):
                yield compare(case.name, _measure_of(case, packages))
    for work in startup_suite.WORK:
        name = f"startup: {work}"
        if re.search(pattern, name):
            yield compare(name, partial(_cold_starts, work, packages))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare")
    parser.add_argument("commit")
    parser.add_argument("--only", default="", metavar="PATTERN", help="run the cases whose names match")
    arguments = parser.parse_args()
    # Some cases have a fixed budget, and some searches a short grid.
    warnings.simplefilter("ignore")
    print(describe_machine())
    print(f"{'Seconds, or MiB for memory':<48}{arguments.commit[:10]:>10}{'now':>10}{'ratio':>8}")
    found = []
    for one in _comparisons([import_commit(arguments.commit), sklearn_foundations], arguments.only):
        verdict = "  loss" if one.is_loss else ""
        print(f"{one.name:<48}{one.before:>10.4g}{one.after:>10.4g}{one.ratio:>8.2f}{verdict}", flush=True)
        found.append(one)
    worst = min(found, key=lambda one: one.ratio)
    losses = [one.name for one in found if one.is_loss]
    print(f"The geometric mean of {len(found)} ratios is {geometric_mean(one.ratio for one in found):.3f}.")
    print(f"The worst is {worst.ratio:.2f}, for {worst.name}.")
    if losses:
        sys.exit(f"Losses: {'; '.join(losses)}.")
    print("There is no loss.")


if __name__ == "__main__":
    main()
