"""The catalogue's cases, checked and laid side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched
from typing import TYPE_CHECKING, Any, Self

from rich.console import Console, ConsoleOptions, RenderableType

from bayescheck.inputs.quiet import quiet
from bayescheck.validation import points
from bayescheck.validation.catalogue import CASES
from bayescheck.validation.checks.report import Report
from bayescheck.validation.results.display import Block, Heading, Result, Table, plain
from bayescheck.validation.results.verdict import Verdict, worst

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WIDE = 136  # Columns of a terminal. In fewer, PyMC's values go under the exact ones.
_MOST_ROWS = 3  # For one case; its JSON has them all.
_COLUMNS = {
    "exact_mode": "exact mode",
    "map": "find_MAP",
    "exact_mean": "exact mean",
    "mean": "NUTS mean",
    "exact_sd": "exact sd",
    "sd": "NUTS sd",
    "r_hat": "R-hat",
    "ess_bulk": "ESS",
}


@dataclass(frozen=True)
class CaseResult:
    """What is kept of one case's report: small enough to send between processes."""

    name: str
    verdict: Verdict
    reason: str
    residual: float | None = None
    parameters: dict[str, dict[str, Any]] = field(default_factory=dict)
    check: dict[str, Any] | None = None
    details: Sequence[Block] = ()
    figure: "Figure | None" = None

    @classmethod
    def of(cls, name: str, *, seed: int, illustrated: bool) -> Self:
        verdicts = [Verdict.INCONCLUSIVE]
        try:
            with quiet():
                report = CASES[name].check(seed=seed)
                verdicts.append(report.verdict)  # a disagreement stands even if describing it fails
                density = report.witnesses.get("density")
                return cls(
                    name,
                    report.verdict,
                    report.reason,
                    density.findings[0].measured if density else None,
                    _parameters(report),
                    report.to_dict(),
                    *(([*report.blocks()], report.plot()) if illustrated else ()),
                )
        except Exception as error:  # One case's failure must not stop the others.
            reason = f"the check failed with {type(error).__name__}: {error}"
            return cls(name, worst(verdicts), reason, details=[reason])

    def rows(self) -> Iterator[list[Any]]:
        """Case, parameter, the `_COLUMNS`, residual and verdict; the case's own appear once."""
        shown = list(self.parameters.items())[:_MOST_ROWS] or [("", dict.fromkeys(_COLUMNS))]
        for i, (label, values) in enumerate(shown):
            *estimates, r_hat, ess = values.values()
            numbers = [_rounded(x, 5) for x in estimates] + [_rounded(r_hat, 4), _rounded(ess, 2)]
            name, *ending = (self.name, _rounded(self.residual, 1), self.verdict)
            yield ["" if i else name, label, *numbers, *(["", ""] if i else ending)]

    def to_dict(self) -> dict[str, Any]:
        return {
            "case": self.name,
            "title": CASES[self.name].title,
            "verdict": self.verdict,
            "reason": self.reason,
            "density_residual": self.residual,
            "parameters": self.parameters,
            "check": self.check,
        }


@dataclass(frozen=True, repr=False)
class Overview(Result):
    outcomes: list[CaseResult]
    stacked: bool = False

    @property
    def verdict(self) -> Verdict:
        return worst(outcome.verdict for outcome in self.outcomes)

    def blocks(self) -> Sequence[Block]:
        columns = ["case", "parameter", *_COLUMNS.values(), "residual", "verdict"]
        rows = [row for outcome in self.outcomes for row in outcome.rows()]
        if self.stacked:
            columns = [f"{upper}\n{lower}" for upper, lower in batched(columns, 2)]
            rows = [line for row in rows for line in (row[::2], [f"  {row[1]}", *row[3::2]])]
        doubtful = [o for o in self.outcomes if o.verdict is not Verdict.AGREES]
        total = len(self.outcomes)
        return [
            Table(columns, rows),
            *(f"{outcome.name}: {outcome.reason}" for outcome in doubtful),
            Heading(f"{total - len(doubtful)} of {total} cases confirmed", self.verdict),
        ]

    def to_dict(self) -> dict[str, Any]:
        return plain({"verdict": self.verdict, "cases": [o.to_dict() for o in self.outcomes]})

    def __rich_console__(
        self, console: Console, options: ConsoleOptions
    ) -> Iterator[RenderableType]:
        fitted = replace(self, stacked=options.max_width < _WIDE)
        return Result.__rich_console__(fitted, console, options)


def _parameters(report: Report) -> dict[str, dict[str, float]]:
    shapes = report.inquiry.density.shapes
    mode = report.exact_mode
    modes = points.flatten({n: x[None] for n, x in mode.items()}, shapes)[0] if mode else None
    return report.summary.assign(exact_mode=modes).reindex(columns=[*_COLUMNS]).to_dict("index")


def _rounded(number: float | None, digits: int) -> float | None:
    return None if number is None else float(f"{number:.{digits}g}")
