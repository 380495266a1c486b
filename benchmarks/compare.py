"""The guard on speed and memory: python -m benchmarks.compare COMMIT. It fails on a loss."""

import argparse
import io
import os
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from benchmarks.machine import describe_machine

ROOT = Path(__file__).parents[1]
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


def _installed(revision: str) -> Path:
    """Return a folder with that commit's package. It is kept between runs, and with it the compiled code."""
    commit = subprocess.check_output(["git", "rev-parse", f"{revision}^{{commit}}"], cwd=ROOT, text=True)
    home = ROOT / "build" / "commits" / commit[:12]
    if not home.exists():
        files = subprocess.check_output(["git", "archive", home.name, "sklearn_foundations"], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(files)) as archive:
            archive.extractall(home, filter="data")
    return home


def _start_sample(home: Path, pattern: str) -> Any:
    """Each version gets a process: within one, Numba calls the second's compiled code more slowly."""
    # The idle process's BLAS threads must soon sleep, or they would spin on the other's cores.
    environment = os.environ | {"PYTHONPATH": f"{home}{os.pathsep}{ROOT}", "OPENBLAS_THREAD_TIMEOUT": "22"}
    command = [sys.executable, "-P", "-m", "benchmarks.sample", pattern]
    return subprocess.Popen(
        command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )


def _in_turn(samples: list[Any], n_rounds: int) -> tuple[float, float]:
    figures = []
    for sample in samples * n_rounds:
        print("measure", file=sample.stdin, flush=True)
        figures.append(float(sample.stdout.readline()))
    return min(figures[::2]), min(figures[1::2])


def _comparisons(homes: list[Path], pattern: str) -> Iterator[Comparison]:
    samples = [_start_sample(home, pattern) for home in homes]
    for heading, _ in zip(*(sample.stdout for sample in samples), strict=True):
        n_rounds, name = heading.strip().split(" ", 1)
        yield compare(name, partial(_in_turn, samples, int(n_rounds)))
        for sample in samples:
            print("next", file=sample.stdin, flush=True)
    if any(sample.wait() for sample in samples):
        sys.exit("A case failed.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare")
    parser.add_argument("commit")
    parser.add_argument("--only", default="", metavar="PATTERN", help="run the cases whose names match")
    arguments = parser.parse_args()
    print(describe_machine())
    print(f"{'Seconds, or MiB for memory':<48}{arguments.commit[:10]:>10}{'now':>10}{'ratio':>8}")
    found = []
    for one in _comparisons([_installed(arguments.commit), ROOT], arguments.only):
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
