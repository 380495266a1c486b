"""The parameters of a search, as the axes of a picture."""

import math
import textwrap
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from matplotlib.axis import Axis

from sklearn_foundations._core.types import Indices, Vector
from sklearn_foundations._inputs.parameters import check_choice
from sklearn_foundations.plots._axes import literal

#: With more values along an axis, only some get a label.
MAX_LABELLED = 12
#: Labels that need more room than this side by side are turned upright.
LETTERS_ALONG_X = 32
#: Stands for a parameter that a candidate does not set.
UNSET = "–"
#: These are drawn in preference to any others, also where a Pipeline or a kernel puts a prefix before them.
PREFERRED = ("C", "gamma")
#: Values that differ by a smaller factor are never drawn on a log scale.
MIN_LOG_RANGE = 10.0


@dataclass(frozen=True)
class Parameter:
    """One parameter: its distinct values, with the numbers first and in order."""

    name: str
    values: list[Any]
    #: Each candidate's position in `values`.
    positions: Indices

    @classmethod
    def of(cls, name: str, candidates: list[dict[str, Any]]) -> Self:
        # Values may be unhashable, and equal kernels are not ==, so all but numbers go by their text.
        given = [candidate.get(name, UNSET) for candidate in candidates]
        keys = [value if isinstance(value, Real) else " ".join(str(value).split()) for value in given]
        distinct = list(dict.fromkeys(keys))
        values: list[Any] = sorted(key for key in distinct if isinstance(key, Real))
        values += [key for key in distinct if not isinstance(key, Real)]
        position_of = {key: position for position, key in enumerate(values)}
        return cls(name, values, np.array([position_of[key] for key in keys]))

    @property
    def short_name(self) -> str:
        return self.name.rpartition("__")[2]

    @property
    def varies(self) -> bool:
        return len(self.values) > 1

    @property
    def is_numeric(self) -> bool:
        return all(map(_is_finite_number, self.values))

    @property
    def coordinates(self) -> Vector:
        """Return each candidate's value, or its position if the values cannot lie on a number line."""
        places = self.values if self.is_numeric else range(len(self.values))
        return np.array(places, dtype=np.float64)[self.positions]

    @property
    def scale(self) -> str:
        """Return "log" if that brings the median nearer to the middle of the axis, and else "linear"."""
        if not self.is_numeric:
            return "linear"
        low, median, high = np.quantile(np.array(self.values, dtype=np.float64), [0.0, 0.5, 1.0])
        if low <= 0.0 or high < MIN_LOG_RANGE * low:
            return "linear"
        linear_place = (median - low) / (high - low)
        log_place = math.log(median / low) / math.log(high / low)
        return "log" if abs(log_place - 0.5) < abs(linear_place - 0.5) else "linear"

    def label_positions(self, axis: Axis) -> None:
        """Write the values along an axis whose coordinates are their positions."""
        labels = [_label(value) for value in self.values]
        stride = math.ceil(len(labels) / MAX_LABELLED)
        axis.set_ticks(range(0, len(labels), stride), map(literal, labels[::stride]))
        if axis is axis.axes.xaxis and len(labels) * max(map(len, labels)) > LETTERS_ALONG_X:
            axis.set_tick_params(labelrotation=90)


def chosen_parameters(
    candidates: list[dict[str, Any]], x: str | None, y: str | None
) -> tuple[Parameter, Parameter]:
    """Return the parameters along x and y. One that is neither named nor varies is blank."""
    parameters = {name: Parameter.of(name, candidates) for name in sorted(set().union(*candidates))}
    for argument, name in (("x", x), ("y", y)):
        if name is not None:
            check_choice(name, argument, parameters)
    if x is not None and x == y:
        raise ValueError(f"x and y must be different parameters; both are {x!r}.")
    others = [each for each in parameters.values() if each.varies and each.name not in (x, y)]
    others.sort(key=_preference)
    n_unnamed = [x, y].count(None)
    # Of two parameters, gamma goes along y.
    chosen = iter(sorted(others[:n_unnamed], key=lambda each: each.short_name == "gamma"))
    blank = Parameter("", [""], np.zeros(len(candidates), dtype=np.intp))
    along_x = parameters[x] if x else next(chosen, blank)
    along_y = parameters[y] if y else next(chosen, blank)
    return along_x, along_y


def _preference(parameter: Parameter) -> int:
    name = parameter.short_name
    return PREFERRED.index(name) if name in PREFERRED else len(PREFERRED)


def _is_finite_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _label(value: object) -> str:
    if isinstance(value, Real) and not isinstance(value, Integral):
        return f"{value:.4g}"
    return textwrap.fill(str(value), 18, max_lines=3, placeholder="…", break_long_words=False)
