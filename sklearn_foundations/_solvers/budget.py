"""How long a solver may go on, and why it stopped."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Self

from sklearn_foundations._plan.methods import Method


@dataclass
class Budget:
    """Counts iterations, which are working sets and interior-point steps, and records the methods used."""

    limit: int
    on_iteration: Callable[[], object] = lambda: None
    #: An ordered set.
    methods: dict[Method, None] = field(default_factory=dict)
    used: int = 0

    @property
    def left(self) -> int:
        return self.limit - self.used

    def spend(self) -> None:
        self.used += 1
        self.on_iteration()

    def record(self, method: Method) -> None:
        self.methods[method] = None

    def part(self, limit: int) -> Self:
        """Return a smaller budget, whose spending counts against this one too."""
        return type(self)(min(limit, self.left), self.spend, self.methods)


class Outcome(IntEnum):
    """Why a solver stopped."""

    CONVERGED = auto()
    BUDGET_SPENT = auto()
    #: Rounding errors in the residuals, or in the steps, exceed `tol`.
    ROUNDING = auto()
    #: The dual has no optimum, because no hard margin exists.
    UNBOUNDED = auto()
