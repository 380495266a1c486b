"""The time at which a fit must end."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any


def now() -> float:
    """Every limit of time reads this clock, so a test can replace it."""
    return time.monotonic()


@dataclass(frozen=True, order=True)
class Deadline:
    at: float = math.inf

    @classmethod
    def after(cls, seconds: float | None) -> "Deadline":
        return cls() if seconds is None else cls(now() + float(seconds))

    @property
    def is_set(self) -> bool:
        return self.at < math.inf

    @property
    def seconds_left(self) -> float:
        return self.at - now() if self.is_set else math.inf

    @property
    def has_passed(self) -> bool:
        return self.seconds_left <= 0.0

    def share(self, share: float) -> "Deadline":
        """Return the end of this share of the time that is left."""
        return min(self, Deadline.after(share * self.seconds_left)) if self.is_set else self

    def __reduce__(self) -> tuple[Any, ...]:
        """Another machine has only the time of day in common with this one."""
        return _at_time_of_day, (time.time() + self.seconds_left,)


NEVER = Deadline()
#: That of the search in which a fit runs. The search has no use for a fit that is unfinished then.
ENCLOSING = ContextVar("enclosing deadline", default=NEVER)


class OutOfTime(BaseException):
    """Cancels a fit. It is no `Exception`, so that no caller takes it for a failure of that fit."""


def _at_time_of_day(at: float) -> Deadline:
    return Deadline.after(at - time.time())


@contextmanager
def cancelled_at(deadline: Deadline) -> Iterator[None]:
    """Make the fits that this thread begins within the block raise `OutOfTime` at the deadline."""
    if deadline.has_passed:
        raise OutOfTime
    token = ENCLOSING.set(min(deadline, ENCLOSING.get()))
    try:
        yield
    finally:
        ENCLOSING.reset(token)


@contextmanager
def until_cancelled() -> Iterator[None]:
    """Leave the block at `OutOfTime`, unless that is meant for the caller too."""
    try:
        yield
    except OutOfTime:
        if ENCLOSING.get().has_passed:
            raise
