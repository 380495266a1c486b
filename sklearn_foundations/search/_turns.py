"""Running several paths on the threads at once."""

from collections import deque
from collections.abc import Iterator, Sequence

from sklearn import config_context, get_config

from sklearn_foundations._core.threads import Workers


def take_turns(paths: Sequence[Iterator[None]], workers: Workers, at_once: int) -> None:
    """Run generators that yield after each fit to their ends, with at most `at_once` begun.

    The last ones take turns, a fit at a time, so that no thread is left with a whole path at the end.
    """
    waiting = deque(paths)
    ended: list[Iterator[None]] = []
    # scikit-learn's configuration belongs to a thread.
    config = get_config()

    def work(_: object) -> None:
        with config_context(**config):
            for path in _popped(waiting):
                for _ in path:
                    workers.stop_if_abandoned()
                    if len(paths) - len(ended) <= at_once:
                        waiting.append(path)
                        break
                else:
                    ended.append(path)

    workers.run(work, range(min(len(paths), at_once)))


def _popped(waiting: deque[Iterator[None]]) -> Iterator[Iterator[None]]:
    """Another thread could take the last item between a test for emptiness and the pop."""
    try:
        while True:
            yield waiting.popleft()
    except IndexError:
        return
