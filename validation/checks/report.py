"""What `check` returns."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescheck.analytic.posterior import Marginal, Point, Posterior
from bayescheck.inputs.errors import NotConverged, NoUniqueMode
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import points
from bayescheck.validation.checks.hearing import Hearing
from bayescheck.validation.claims.parts import Part
from bayescheck.validation.diagnosis.diagnose import Diagnosis, diagnose
from bayescheck.validation.reference.draws import Draws
from bayescheck.validation.reference.integral import Integral
from bayescheck.validation.results.display import Block, Heading, Result, Table, plain
from bayescheck.validation.results.verdict import Finding, Verdict
from bayescheck.validation.results.wording import brief
from bayescheck.validation.witnesses.witness import Inquiry, WitnessResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame
    from xarray import DataTree

_MOST_ROWS = 12


@dataclass(frozen=True, repr=False, eq=False)
class Report(Result):
    """The verdict, its reason, the result of each witness that ran, and why others did not.

    All but the verdict and its reason is worked out on first use, from the model as it was.

    >>> model = models.bernoulli([1, 0, 1], prior=pm.Beta.dist(7, 2))
    >>> report = bc.check(model, stats.beta(9, 4), witnesses=["density"])
    >>> report.verdict, list(report.witnesses)
    ('disagrees', ['density'])
    """

    verdict: Verdict
    reason: str
    hearing: Hearing
    proved = False  # only a typed formula can be

    def completed(self) -> "Report":
        """With every witness heard and weighed, which tests `analytic`'s own modes and moments."""
        return Report(*self.hearing.verdict(hear_all=True), self.hearing)

    @property
    def inquiry(self) -> Inquiry:
        return self.hearing.inquiry

    @property
    def witnesses(self) -> dict[str, WitnessResult]:
        return {w.name: said for w, said in self.hearing.results() if not isinstance(said, str)}

    @property
    def skipped(self) -> dict[str, str]:
        return {w.name: said for w, said in self.hearing.results() if isinstance(said, str)}

    def _found_by(self, kind: str, attribute: str) -> Any:
        found = (getattr(said, attribute, None) for _, said in self.hearing.results(kind))
        return next(filter(None, found), None)

    @property
    def map(self) -> Point:
        """The joint mode that `find_MAP` found; empty if that witness did not run."""
        return self._found_by("search", "mode") or {}

    @property
    def draws(self) -> Draws | None:
        return self._found_by("draws", "draws")

    @property
    def integral(self) -> Integral | None:
        return self._found_by("exact", "integral")

    @property
    def idata(self) -> "DataTree | None":
        return self.draws.idata if self.draws else None

    @cached_property
    @quiet()
    def diagnosis(self) -> Diagnosis | None:
        """Where the slip is and how much it matters, when the verdict is *disagrees*."""
        if self.verdict is not Verdict.DISAGREES:
            return None
        findings = self.hearing.all_findings_that_matter()
        failed = {f.part: f.message for f in reversed(findings) if f.verdict is self.verdict}
        return diagnose(self.inquiry, failed, self.integral)

    @property
    def exact(self) -> Posterior | None:
        """The claimed posterior if it stands; otherwise the one that the model implies."""
        joint = self.inquiry.claim.joint
        if self and joint and isinstance(joint.source, Posterior):
            return joint.source if joint.source.names == joint.names else self.integral
        return (self.diagnosis and self.diagnosis.implied) or self.integral

    @property
    def exact_mode(self) -> Point:
        try:
            return self.exact.joint_mode() if self.exact else {}
        except (NoUniqueMode, NotConverged):
            return {}

    @property
    def exact_marginals(self) -> dict[str, Marginal]:
        claimed = self.inquiry.claim.marginals if self else {}
        return {**claimed, **(self.exact.marginals if self.exact else {})}

    @cached_property
    def _columns(self) -> dict[str, Any]:
        """Exact and claimed values for each element of the free variables."""
        shapes = self.inquiry.density.shapes

        def column(values: Point) -> Any:
            whole = {
                name: np.resize(values.get(name, np.nan), (1, *s)) for name, s in shapes.items()
            }
            return points.flatten(whole, shapes)[0]

        sides = {"exact": self.exact_marginals}
        if not self and self.inquiry.claim.marginals:
            sides["claimed"] = self.inquiry.claim.marginals
        with quiet():
            columns = {
                f"{side}_{moment}": column({n: getattr(m, moment)() for n, m in marginals.items()})
                for moment in ("mean", "sd")
                for side, marginals in sides.items()
            }
        return columns | {"map": column(self.map)}

    @cached_property
    def summary(self) -> "DataFrame":
        """ArviZ's table, if the sampler ran, with the exact values and `find_MAP`'s beside it."""
        import pandas as pd

        table = pd.DataFrame(self._columns, index=self.inquiry.density.labels)
        return self.draws.summary.join(table) if self.draws else table

    @quiet()
    def plot(self) -> "Figure":
        """The exact density over PyMC's draws, with both modes; and where a wrong claim parts."""
        from bayescheck.validation.checks.figure import Marginals, plot

        claimed = {} if self else self.inquiry.claim.marginals
        marginals = Marginals(self.exact_marginals, claimed, self.exact_mode, self.map, self.draws)
        found = self._found_by("exact", "residuals")
        return plot(self.verdict, self.inquiry.reference, marginals, found)

    def blocks(self) -> Iterator[Block]:
        first, *rest = (self.diagnosis and self.diagnosis.messages) or [self.reason]
        yield Heading(first, self.verdict)
        yield from rest
        rows: list[list[object]] = [
            [name, w.verdict, *_rounded(w.measured, w.tolerance, w.resolution), w.unit, w.message]
            for name, w in self.witnesses.items()
        ]
        columns = ["witness", "verdict", "error", "allowed", "sees", "unit", "finding"]
        if rows:
            yield Table(columns, rows)
        yield from self._summary_table()
        for name, why in self.skipped.items():
            yield f"The {name} witness did not run: {why}."

    def _summary_table(self) -> list[Block]:
        titles = {
            "claimed_mean": "claimed mean",
            "exact_mean": "exact mean",
            "mean": "NUTS mean",
            "claimed_sd": "claimed sd",
            "exact_sd": "exact sd",
            "sd": "NUTS sd",
            "map": "find_MAP",
            "r_hat": "R-hat",
            "ess_bulk": "ESS",
        }
        table = self.summary.dropna(axis=1, how="all").round({"r_hat": 3, "ess_bulk": 0})
        shown = [column for column in titles if column in table]
        if not shown:
            return []
        rows = [list(row) for row in table[shown][:_MOST_ROWS].itertuples()]
        blocks: list[Block] = [Table(["", *(titles[column] for column in shown)], rows)]
        if len(table) > len(rows):
            blocks.append(f"{len(table) - len(rows)} more rows are in .summary.")
        return blocks

    def to_dict(self) -> dict[str, Any]:
        diagnosis = self.diagnosis
        witnesses = {
            name: _as_dict(said.worst) | {"findings": [*map(_as_dict, said.findings)]}
            for name, said in self.witnesses.items()
        }
        return plain(
            {
                "verdict": self.verdict,
                "reason": self.reason,
                "diagnosis": diagnosis
                and {"messages": diagnosis.messages, "shift": diagnosis.shift},
                "witnesses": witnesses,
                "skipped": self.skipped,
                "map": self.map,
                "summary": self.summary.to_dict("index"),
                "seed": self.inquiry.reference.seed,
            }
        )


def _as_dict(finding: Finding[Part]) -> dict[str, Any]:
    return asdict(finding) | {"part": str(finding.part)}


def _rounded(*numbers: float) -> list[float]:
    return [float(brief(number)) for number in numbers]
