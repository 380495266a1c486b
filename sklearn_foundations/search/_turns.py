"""Running several paths on the threads at once."""

from collections import deque
from collections.abc import Iterator, Sequence

from sklearn import config_context, get_config

from sklearn_foundations._core.threads import Workers

#: A path on one fold. It yields after each fit.
Path = Iterator[None]

#: Paths that run at once each hold a copy of their rows.
MOST_PATHS_AT_ONCE = 10


def take_turns(paths: Sequence[Path], workers: Workers) -> None:
    """A thread takes one fit of a path at a time, so that none is left with a whole path at the end."""
    # scikit-learn's settings belong to a thread.
    waiting, config = deque(paths), get_config()

    def work(_: object) -> None:
        with config_context(**config):
            while path := _next_of(waiting):
                workers.stop_if_abandoned()
                for _ in path:
                    waiting.append(path)
                    break

    workers.run(work, range(len(paths)))


def _next_of(waiting: deque[Path]) -> Path | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None
