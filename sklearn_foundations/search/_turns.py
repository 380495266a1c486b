"""Running several paths on the threads at once."""

from collections import deque
from collections.abc import Iterator, Sequence

from sklearn import config_context, get_config

from sklearn_foundations._core.threads import Workers

#: A path on one fold. It yields after each fit.
Path = Iterator[None]

#: Paths that have begun each hold a copy of their rows.
MOST_OPEN_PATHS = 10


def take_turns(paths: Sequence[Path], workers: Workers, most_open: int = MOST_OPEN_PATHS) -> None:
    """Run paths to their ends, and never have more than `most_open` begun.

    The last ones take turns, a fit at a time, so that no thread is left with a whole path at the end.
    """
    # scikit-learn's settings belong to a thread.
    waiting, config, ended = deque(paths), get_config(), list[Path]()

    def work(_: object) -> None:
        with config_context(**config):
            while path := _next_of(waiting):
                workers.stop_if_abandoned()
                for _ in path:
                    if len(paths) - len(ended) <= most_open:
                        waiting.append(path)
                        break
                    workers.stop_if_abandoned()
                else:
                    ended.append(path)

    workers.run(work, range(min(len(paths), most_open)))


def _next_of(waiting: deque[Path]) -> Path | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None
