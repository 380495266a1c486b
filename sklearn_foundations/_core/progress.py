"""The progress bars behind `verbose`."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

#: The share of a problem that is done, and its figures in words.
Status = tuple[float, str]
SECONDS_PER_REFRESH = 0.2


@contextmanager
def progress_bar(shown: bool, title: str, total: int | None = None) -> Iterator[Callable[..., object]]:
    """Yield a function that counts one fit, or as many as it is given, and may set a note."""
    # Even a disabled tqdm starts a thread that outlives it.
    if not shown:
        yield lambda count=1, note="": None
        return
    with tqdm(desc=title, total=total) as bar:
        yield lambda count=1, note="": bar.set_postfix_str(note) if note else bar.update(count)


class StatusBar:
    """Shows how far a fit has come. The time left is extrapolated from that, up to `max_time`."""

    def __init__(self, title: str, max_time: float | None) -> None:
        layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        self._bar = tqdm(desc=title, total=1.0, bar_format=layout)
        self._max_time = max_time or math.inf
        self._started = time.monotonic()
        self._last_shown = -math.inf
        self._done: dict[int, float] = {}
        #: The fit's problems, such as pairs of classes, which all count alike.
        self.n_problems = 1

    def show(self, problem: int, status: Callable[[], Status]) -> None:
        """A status may cost a pass over the rows, so it is asked for only when the bar is due."""
        if time.monotonic() < self._last_shown + SECONDS_PER_REFRESH:
            return
        self._done[problem], figures = status()
        self._last_shown = time.monotonic()
        done = sum(self._done.copy().values()) / self.n_problems
        self._bar.n = min(max(done, (self._last_shown - self._started) / self._max_time), 0.99)
        self._bar.set_postfix_str(figures)

    def mark_done(self, problems: list[int]) -> None:
        self._done |= dict.fromkeys(problems, 1.0)

    def conclude(self, figures: str, is_stopped: bool) -> None:
        self._bar.n = self._bar.n if is_stopped else 1.0
        # A terminal's width would cut off the end.
        self._bar.ncols = None
        self._bar.set_postfix_str(f"stopped at {figures}" if is_stopped else figures)

    def close(self) -> None:
        self._bar.close()


def share_of_way(first: float, present: float, goal: float) -> float:
    """An error falls by about the same factor in each second, so progress is measured in its logarithm."""
    if not 0.0 < goal < present < first < math.inf:
        return float(present <= goal)
    return math.log(first / present) / math.log(first / goal)


def relative(gap: float, objective: float) -> str:
    return f"{100.0 * gap / abs(objective):.3g}%" if objective else f"{gap:.3g}"
