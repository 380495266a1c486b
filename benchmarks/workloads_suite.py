"""The `workloads` suite: every estimator beside its peer, on work that is drawn at random."""

import multiprocessing
import warnings
from functools import partial
from statistics import geometric_mean
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from benchmarks.measure import measure_each, seconds_for
from benchmarks.workloads import Workload, drawn

SEEDS = range(200)
#: A fit is a loss if it takes over so many times the peer's time, plus so many seconds.
FACTOR = 1.25
MARGIN = 2e-3
#: A peer is stopped after this many times our time, or the second's seconds, and counts as that.
PATIENCE = 10.0
LEAST_PATIENCE = 1.0
#: A longer fit is timed only once. This is above the time that a first fit spends in loading compiled code.
SHORT_SECONDS = 1.0


def workloads(chosen: tuple[str, ...]) -> None:
    ratios = []
    losses = []
    for seed in SEEDS:
        workload = drawn(seed)
        ours, theirs, has_converged = _times(workload)
        ratios.append(theirs / ours)
        line = f"{seed} {workload.name}: {1e3 * ours:.1f} ms against {1e3 * theirs:.1f}"
        print(line + ("" if has_converged else ", which did not converge"), flush=True)
        if has_converged and ours > FACTOR * theirs + MARGIN:
            losses.append((ratios[-1], line))
    print(
        f"The peers take {geometric_mean(ratios):.2f}× our time. {len(losses)} of {len(ratios)} are losses:"
    )
    print("\n".join(line for _, line in sorted(losses)))


def _times(workload: Workload) -> tuple[float, float, bool]:
    ours = _first_fit(workload.ours, workload.given)[0]
    limit = max(PATIENCE * ours, LEAST_PATIENCE)
    # LIBSVM cannot be interrupted, so its first run is in a process of its own.
    with multiprocessing.Pool(1) as pool:
        try:
            theirs, has_converged = pool.apply_async(_first_fit, (workload.peer, workload.given)).get(limit)
        except multiprocessing.TimeoutError:
            theirs, has_converged = limit, False
    times = {"ours": ours, "peer": theirs}
    calls = {name: partial(getattr(workload, name).fit, *workload.given) for name in times}
    with warnings.catch_warnings(action="ignore"):
        again = measure_each({name: call for name, call in calls.items() if times[name] < SHORT_SECONDS})
    times |= {name: one.seconds for name, one in again.items()}
    return times["ours"], times["peer"], has_converged


def _first_fit(model: Any, given: tuple[Any, ...]) -> tuple[float, bool]:
    with warnings.catch_warnings(record=True, action="always") as caught:
        seconds = seconds_for(partial(model.fit, *given))
    return seconds, not any(one.category is ConvergenceWarning for one in caught)
