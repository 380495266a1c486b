from itertools import count

import pytest

from sklearn_foundations._core import deadlines
from sklearn_foundations._core.monitor import Monitor


class Clock:
    """Each step of a solver takes a second, and nothing else takes any time."""

    def __init__(self):
        self.seconds = 0.0
        self.interrupt_at = float("inf")


@pytest.fixture
def clock(monkeypatch):
    def counted(monitor, n_steps=1):
        found.seconds += min(n_steps, 1)
        if found.seconds >= found.interrupt_at:
            found.interrupt_at = float("inf")
            raise KeyboardInterrupt
        plain(monitor, n_steps)

    found, plain = Clock(), Monitor.count
    monkeypatch.setattr(Monitor, "count", counted)
    monkeypatch.setattr(deadlines, "now", lambda: found.seconds)
    return found


@pytest.fixture
def slow_products(monkeypatch):
    """Each reading of the clock takes a second, so the product that is timed seems very slow."""
    monkeypatch.setattr(deadlines, "now", count().__next__)
