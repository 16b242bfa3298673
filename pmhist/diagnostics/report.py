"""What `check` returns."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import Literal

import pandas as pd
from arviz import ELPDData
from xarray import DataTree

type Status = Literal["ok", "warning", "skipped"]

_COLOURS = {"ok": "#2e8540", "warning": "#d9480f", "skipped": "gray"}


@dataclass(frozen=True)
class Finding:
    """The outcome of one check.

    Attributes
    ----------
    name : str
        Which check, such as ``"calibration"``.
    status : {"ok", "warning", "skipped"}
        The verdict.
    message : str
        What was measured.
    advice : str
        What to do next; empty when all is well.
    value : float or None
        The figure behind the verdict, such as the largest Pareto k or the L1 discrepancy.
    p_value : float or None
        For checks that are significance tests.
    variable : str or None
        The observed variable, or None for the model as a whole.
    """

    name: str
    status: Status
    message: str
    advice: str = ""
    value: float | None = None
    p_value: float | None = None
    variable: str | None = None

    @classmethod
    def of(cls, name: str, failed: object, message: str, advice: str, value: float) -> "Finding":
        """A warning with its advice if ``failed``, else a pass."""
        return cls(name, "warning" if failed else "ok", message, advice * bool(failed), value)

    @classmethod
    def of_test(
        cls, name: str, p: float, level: float, message: str, advice: str, value: float
    ) -> "Finding":
        """The outcome of a significance test."""
        failed = bool(p < level)
        # Several tests share alpha, so a p-value that looks small may still pass.
        limit = f"; a warning needs {level:.2g}" if level <= p < 0.05 else ""
        message += f" (p<0.001{limit})." if p < 0.001 else f" (p={p:.2g}{limit})."
        return cls(name, "warning" if failed else "ok", message, advice * failed, value, float(p))


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The findings of `check`. Index it by a check's name, or loop over it.

    Attributes
    ----------
    findings : tuple of Finding
        Every check that was made.
    loo : dict
        What ``az.loo`` returned for each observed variable.
    idata : xarray.DataTree
        The draws that were checked, with the log-likelihood and predictive draws, for ArviZ.

    Examples
    --------
    >>> from xarray import DataTree
    >>> report = Report((Finding("loo", "warning", "k is 1.2.", "Look closer."),), {}, DataTree())
    >>> report
    Model check: 1 warning
    WARNING  loo  k is 1.2.
                  Next: Look closer.
    >>> report.ok, report["loo"].status
    (False, 'warning')
    """

    findings: tuple[Finding, ...]
    loo: dict[str, ELPDData]
    idata: DataTree

    @property
    def ok(self) -> bool:
        """Whether no check gave a warning."""
        return not self.warnings

    @property
    def warnings(self) -> tuple[Finding, ...]:
        """The findings that call for action."""
        return tuple(finding for finding in self if finding.status == "warning")

    @property
    def table(self) -> pd.DataFrame:
        """One row for each finding."""
        return pd.DataFrame(self.findings)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def __getitem__(self, name: str) -> Finding:
        """The finding of that name; with several observed variables, the first to warn."""
        for finding in (*self.warnings, *self.findings):
            if finding.name == name:
                return finding
        names = list(dict.fromkeys(finding.name for finding in self))
        raise KeyError(f"The report has no finding {name!r}. It has {names}.")

    def __repr__(self) -> str:
        labels = self._labels()
        width = max(map(len, labels))
        lines = [self._headline()]
        for finding, label in zip(self, labels, strict=True):
            status = "WARNING" if finding.status == "warning" else finding.status
            start = f"{status:9}{label:{width}}  "
            paragraphs = [finding.message] + [f"Next: {finding.advice}"] * bool(finding.advice)
            for text in paragraphs:
                for line in textwrap.wrap(text, max(100 - len(start), 40)):
                    lines.append(start + line)
                    start = " " * len(start)
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        # Jupyter pads a table's cells, but other pages that show the report do not.
        style = "text-align:left;vertical-align:top;padding:0.25em 1em 0.25em 0"
        cell = f'<td style="{style};{{}}">{{}}</td>'.format
        rows = []
        for finding, label in zip(self, self._labels(), strict=True):
            advice = f"<br><b>Next:</b> {escape(finding.advice)}" if finding.advice else ""
            rows.append(
                cell(f"font-weight:bold;color:{_COLOURS[finding.status]}", finding.status)
                + cell("white-space:nowrap", escape(label))
                + cell("", escape(finding.message) + advice)
            )
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        # The classes keep MathJax off any dollar signs in a variable's name.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<b>{self._headline()}</b><table>{body}</table></div>"
        )

    def _headline(self) -> str:
        count = len(self.warnings)
        return f"Model check: {count or 'no'} warning{'s' * (count != 1)}"

    def _labels(self) -> list[str]:
        several = len({finding.variable for finding in self} - {None}) > 1
        return [f"{f.variable}: {f.name}" if several and f.variable else f.name for f in self]
