"""How long a solver may go on, and why it stopped."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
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
    #: Says whether the fit must stop, whatever the limit.
    is_over: Callable[[], bool] = lambda: False
    #: Says whether so little time is left that compiled code should return after each iteration.
    is_nearly_over: Callable[[], bool] = lambda: False
    #: A dual method shows its problem and point to the first, which may raise. A primal method shows its
    #: weights, β, primal and gap to the second.
    on_point: Callable[..., None] = lambda *_: None
    on_weights: Callable[..., None] = lambda *_: None
    used: int = 0

    @property
    def left(self) -> int:
        return 0 if self.is_over() else self.limit - self.used

    def spend(self) -> None:
        self.used += 1
        self.on_iteration()

    def record(self, method: Method) -> None:
        self.methods[method] = None

    def part(self, limit: int) -> Self:
        """Return a smaller budget, whose spending counts against this one too."""
        return replace(self, limit=min(limit, self.left), on_iteration=self.spend, used=0)


class Outcome(IntEnum):
    """Why a solver stopped."""

    CONVERGED = auto()
    BUDGET_SPENT = auto()
    #: Rounding errors in the residuals, or in the steps, exceed `tol`.
    ROUNDING = auto()
    #: The dual has no optimum, because no hard margin exists.
    UNBOUNDED = auto()
    #: By ``max_time``, Ctrl-C or a callback.
    STOPPED = auto()
