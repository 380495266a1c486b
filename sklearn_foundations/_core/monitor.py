"""What a solver tells of its progress, and what tells it to stop early."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from sklearn_foundations._core.deadlines import ENCLOSING, NEVER, Deadline, OutOfTime
from sklearn_foundations._core.progress import Status, StatusBar
from sklearn_foundations._core.threads import Workers

Result = TypeVar("Result")


@dataclass
class Monitor:
    """One for each fit. It only observes, so a fit that it does not stop has the same result as without."""

    deadline: Deadline = NEVER
    bar: StatusBar | None = None
    #: Calls the user's callbacks with `snapshot`, and says whether one of them asks to stop.
    call_back: Callable[[Callable[[], Any] | None], bool] | None = None
    #: Whether the next fit may go on from this one, which then keeps its work at Ctrl-C.
    is_resumable: bool = False
    #: Returns a fitted copy of the estimator, as if the fit had stopped now.
    snapshot: Callable[[], Any] | None = None
    n_steps: int = 0
    #: Whether Ctrl-C or a callback has stopped the fit.
    is_halted: bool = False
    interrupt: KeyboardInterrupt | None = None
    _enclosing: Deadline = field(default_factory=ENCLOSING.get)

    @property
    def is_watching(self) -> bool:
        return bool(self.deadline.is_set or self.bar or self.call_back or self.is_resumable)

    def is_over(self, deadline: Deadline | None = None, reserve: float = 0.0) -> bool:
        """Say whether to stop, if that takes `reserve` seconds. A fit takes one step, so resuming gains."""
        return self.is_halted or (self.n_steps > 0 and (deadline or self.deadline).seconds_left <= reserve)

    def count(self, n_steps: int = 1) -> None:
        self.n_steps += n_steps
        if self._enclosing.has_passed:
            raise OutOfTime

    def report(self, status: Callable[[], Status] | None, problem: int = 0) -> None:
        """Call this when some steps have ended, and `snapshot` would show them."""
        if self.bar and status:
            self.bar.show(problem, status)
        if self.call_back and self.call_back(self.snapshot):
            self.is_halted = True

    def expect(self, n_problems: int) -> None:
        if self.bar:
            self.bar.n_problems = n_problems

    def mark_done(self, *problems: int) -> None:
        if self.bar:
            self.bar.mark_done(list(problems))

    def conclude(self, figures: Callable[[], str], is_stopped: bool = False) -> None:
        if self.bar:
            self.bar.conclude(figures(), is_stopped or self.is_halted)

    @contextmanager
    def until_interrupted(self) -> Iterator[None]:
        """In a fit that can be resumed, Ctrl-C only ends this block. It is raised again at the end."""
        try:
            yield
        except KeyboardInterrupt as interrupt:
            if not self.is_resumable:
                raise
            self.interrupt = interrupt
            self.is_halted = True

    def again_if_interrupted(self, work: Callable[[], Result]) -> Result:
        """For work that returns at once if the fit is halted."""
        with self.until_interrupted():
            return work()
        return work()

    def share_time(
        self,
        solve: Callable[[int, Deadline], bool],
        n_parts: int,
        workers: Workers,
        at_once: int = sys.maxsize,
    ) -> None:
        """Give each part of a fit an equal share of the time, and what is left to those that need more.

        `solve` says whether its part is finished.
        """
        # A snapshot reads every part, so no other may be running.
        at_once = 1 if self.call_back else at_once
        n_running = min(at_once, workers.n_helpers + 1) if self.deadline.is_set else 1

        def run(parts: list[int], position: int) -> None:
            deadline = self.deadline.share(n_running / (len(parts) - position))
            if not solve(parts[position], deadline):
                waiting.append(parts[position])

        waiting = list(range(n_parts))
        while waiting:
            n_steps = self.n_steps
            parts = sorted(waiting)
            waiting.clear()
            workers.run(partial(run, parts), range(len(parts)), at_once)
            if self.n_steps == n_steps or self.is_over():
                return
