"""What `generalization_report` returns, and how it is shown."""

import math
import textwrap
from dataclasses import dataclass
from decimal import Decimal
from html import escape

#: The rule of thumb for the rows that each VC dimension needs in practice.
ROWS_PER_DIMENSION = 10
WIDTH = 79
#: The title of each bound, and what it is a bound on.
KINDS = {
    "vc": ("VC bound", "E_out"),
    "leave_one_out": ("Support-vector bound", "E_loo"),
    "test_set": ("Test-set bound", "E_out"),
}


class NoBound(Exception):
    """A bound does not hold for this model. The message tells the user why."""


@dataclass(frozen=True)
class Bound:
    """An upper bound on an error rate, and what it takes for granted."""

    value: float
    assumption: str

    @property
    def vacuous(self) -> bool:
        return self.value >= 1.0


@dataclass(frozen=True, repr=False)
class GeneralizationReport:
    """What :func:`generalization_report` found. It is text in a terminal, and a table in a notebook."""

    training_error: float
    test_error: float | None
    d_vc: float | None
    bounds: dict[str, Bound]
    _model: str
    _error_name: str
    _n_rows: int
    _n_test_rows: int
    #: For each bound that is not given, the reason.
    _withheld: dict[str, str]

    def __repr__(self) -> str:
        lines = [textwrap.fill(f"Generalization of {self._model}", WIDTH, subsequent_indent="  ")]
        for title, finding, remark in self._entries():
            lines.append(f"{title:<22}{finding}")
            lines += textwrap.wrap(one_line(remark), WIDTH, initial_indent="    ", subsequent_indent="    ")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        left = 'style="text-align: left; vertical-align: top"'
        unbroken = 'style="text-align: left; vertical-align: top; white-space: nowrap"'
        rows = "".join(
            f"<tr><th {unbroken}>{escape(title)}</th><td {unbroken}>{escape(finding)}</td>"
            f"<td {left}>{escape(remark)}</td></tr>"
            for title, finding, remark in self._entries()
        )
        caption = f"<caption {left}>Generalization of <code>{escape(self._model)}</code></caption>"
        # These classes keep a notebook from reading the dollar signs in a user's text as TeX.
        return f'<table class="tex2jax_ignore mathjax_ignore">{caption}{rows}</table>'

    def _entries(self) -> list[tuple[str, str, str]]:
        """Return the title, finding and remark of each line. They are ASCII, which every terminal prints."""
        entries = [
            (f"Training {self._error_name}", f"{self.training_error:.4g} on {self._n_rows:,} rows", "")
        ]
        if self.test_error is not None:
            finding = f"{self.test_error:.4g} on {self._n_test_rows:,} rows"
            entries.append((f"Test {self._error_name}", finding, ""))
        if self.d_vc is not None:
            entries.append(("VC dimension", *self._capacity(self.d_vc)))
        for kind, (title, error) in KINDS.items():
            if bound := self.bounds.get(kind):
                verdict = " (vacuous: not below 1)" if bound.vacuous else ""
                entries.append((title, f"{error} <= {_rounded_up(bound.value)}{verdict}", bound.assumption))
            elif kind in self._withheld:
                entries.append((title, "none", self._withheld[kind]))
        return entries

    def _capacity(self, d_vc: float) -> tuple[str, str]:
        if d_vc == math.inf:
            return "infinite", f"No number of rows meets the rule of thumb of {ROWS_PER_DIMENSION} for each."
        rows_each = self._n_rows / d_vc
        verdict = "meets" if rows_each >= ROWS_PER_DIMENSION else "falls short of"
        shown = f"{math.floor(10 * rows_each) / 10:,}" if rows_each >= 1.0 else f"{rows_each:.2g}"
        return (
            f"at most {d_vc:,}" if d_vc < 1e15 else f"at most about {Decimal(d_vc):.2e}",
            f"That is {shown} rows per dimension, which {verdict} the rule of thumb of {ROWS_PER_DIMENSION}.",
        )


def one_line(text: str) -> str:
    """scikit-learn breaks and indents a long repr."""
    return " ".join(text.split())


def _rounded_up(value: float) -> str:
    """A bound that is rounded down is none."""
    return f"{math.ceil(round(1e4 * value, 8)) / 1e4:.4f}"
