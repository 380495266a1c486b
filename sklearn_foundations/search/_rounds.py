"""The order of a search's work under ``max_time``.

A job fits all its candidates on one fold before the next, so if time cut it short, none would be finished.
Rounds of a few candidates each lose some of what those could share, but leave little unfinished.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from sklearn_foundations._core import deadlines
from sklearn_foundations._core.deadlines import NEVER, Deadline
from sklearn_foundations.search._job import Job
from sklearn_foundations.search._results import Results

#: A round has at most this many times the last one's candidates, and should take this share of the time left.
GROWTH = 4
SHARE = 0.4


def rounds_of(whole: Job, deadline: Deadline, results: Results) -> Iterator[tuple[Job, Deadline]]:
    """Yield each round, and when to cancel it. Until some candidate has a score, none is cancelled."""
    if not deadline.is_set:
        yield whole, NEVER
        return
    waiting = [
        (position, candidate) for position, path in enumerate(whole.paths) for candidate in path.points
    ]
    size = 1
    has_model = False
    while waiting and not (has_model and deadline.has_passed):
        paths = []
        for position, members in groupby(waiting[:size], key=lambda one: one[0]):
            path = whole.paths[position]
            paths.append(
                replace(path, points={candidate: path.points[candidate] for _, candidate in members})
            )
        del waiting[:size]
        started = deadlines.now()
        yield Job(paths, whole.folds), deadline if has_model else NEVER
        has_model = has_model or results.has_scored_candidate(len(whole.folds))
        seconds = max(deadlines.now() - started, 1e-6)
        size = max(int(size * min(GROWTH, SHARE * deadline.seconds_left / seconds)), 1)
