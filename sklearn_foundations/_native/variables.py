"""The variables of a dual problem, as compiled code gets them."""

from typing import NamedTuple

from sklearn_foundations._native.types import Indices, Reals, Vector

#: A deep solve lowers the violation by this share at a time, so that it soon shows if SMO is slow. Each such
#: *stage* counts as an iteration.
STAGE_SHARE = 0.02


class Variables(NamedTuple):
    #: Each one's row of K, and the entry of that row on the diagonal.
    rows: Indices
    diagonal: Reals
    beta: Vector
    #: p − Kβ.
    residual: Reals
    lower: Vector
    upper: Vector
    groups: Indices


class Stages(NamedTuple):
    """How far SMO goes on each of several problems."""

    #: The violation at the start, and the one to reach.
    violations: Vector
    goals: Vector
    #: How many stages each has left. SMO subtracts those that it takes.
    n_left: Indices
    #: SMO gives up after so many steps in one stage.
    max_steps: int
