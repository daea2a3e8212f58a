"""An exact posterior, cross-checked against PyMC; and several, compared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, isfinite, log10
from typing import Any, Self

from bayescheck.analytic.posterior import Posterior
from bayescheck.fitting.likelihoods import Likelihood, Prior
from bayescheck.fitting.sample import Observations
from bayescheck.inputs.errors import NotConverged, NoUniqueMode
from bayescheck.models import is_improper
from bayescheck.validation.checks.posterior import check
from bayescheck.validation.checks.report import Report
from bayescheck.validation.priors.comparison import PriorComparison, compare_priors
from bayescheck.validation.results.display import Block, Heading, Result, Table, cell, plain
from bayescheck.validation.results.verdict import Verdict, worst


@dataclass(frozen=True, repr=False)
class Fit(Result):
    sample: Observations
    likelihood: Likelihood
    prior: Prior
    posterior: Posterior
    log_evidence: float | None
    parameters: dict[str, dict[str, Any]]
    report: Report

    @classmethod
    def of(cls, sample: Observations, likelihood: Likelihood, prior: Prior, seed: int) -> Self:
        """By the closed form if the prior is conjugate, and otherwise by quadrature."""
        with sample.blamed():
            model = likelihood.build(*sample.data, **prior.arguments)
            posterior = prior.family and prior.family.update(*sample.data)
        if posterior:
            evidence = (
                float(prior.family.log_evidence(*sample.data)) if prior.family.proper else None
            )
            report = check(model, posterior, log_evidence=evidence, seed=seed).completed()
        else:
            report = check(model, seed=seed)
            if (posterior := report.integral) is None:
                raise NotConverged(f"no exact posterior was found: {report.reason}")
            evidence = None if is_improper(model) else float(posterior.log_evidence)
        mode = _if_unique(posterior.joint_mode)
        mle = _if_unique(lambda: likelihood.mle(*sample.data))
        parameters = {
            name: {
                "map": mode.get(name),
                "mean": law.mean(),
                "sd": law.sd(),
                "interval": law.interval(0.95),
                "mle": mle.get(name),
            }
            for name, law in sorted(posterior.marginals.items())
        }
        return cls(sample, likelihood, prior, posterior, evidence, parameters, report)

    @property
    def verdict(self) -> Verdict:
        return self.report.verdict

    @property
    def method(self) -> str:
        return "closed form" if self.prior.family else "quadrature"

    @property
    def notes(self) -> list[str]:
        names = () if self.prior.family or self.log_evidence is None else self.posterior.names
        return self.sample.table.notes + [
            f"{self.prior.text} allows impossible values of {name}. That leaves the posterior as "
            "it is but lowers the evidence; Truncated(...) would renormalise the prior."
            for name in self.prior.overhangs(names)
        ]

    def blocks(self) -> Sequence[Block]:
        evidence = "none, as the prior is improper"
        facts = {
            "Data": self.sample,
            "Model": self.likelihood.story,
            "Prior": self.prior.text,
            "Posterior": self.posterior if self.prior.family else "by quadrature",
            "Log evidence": evidence if self.log_evidence is None else cell(self.log_evidence, 10),
        }
        columns = ["parameter", "MAP", "mean", "sd", "2.5%", "97.5%", "MLE"]
        checks = [
            [name, said.verdict, said.message] for name, said in self.report.witnesses.items()
        ]
        checks += [[name, "did not run", why] for name, why in self.report.skipped.items()]
        return [
            "\n".join(f"{label}: {fact}" for label, fact in facts.items()),
            Table(columns, [[name, *_row(**values)] for name, values in self.parameters.items()]),
            *self.notes,
            Heading(self.report.reason, self.verdict),
            Table(["witness", "verdict", "finding"], checks),
        ]

    def to_dict(self) -> dict[str, Any]:
        return plain(
            {
                "verdict": self.verdict,
                "data": self.sample.to_dict(),
                "model": self.likelihood.story,
                "prior": self.prior.text,
                "method": self.method,
                "posterior": str(self.posterior) if self.prior.family else None,
                "parameters": self.parameters,
                "log_evidence": self.log_evidence,
                "notes": self.notes,
                "check": self.report.to_dict(),
            }
        )


@dataclass(frozen=True, repr=False)
class Fits(Result):
    """The same data under several priors."""

    fits: list[Fit]
    comparison: PriorComparison

    @classmethod
    def of(cls, fits: dict[str, Fit], seed: int) -> Self:
        """From the fits under their priors as typed, which make the shortest labels."""

        def build(fit: Fit) -> Any:
            return fit.likelihood.build(*fit.sample.data, **fit.prior.arguments)

        return cls([*fits.values()], compare_priors(build, fits, seed=seed))

    @property
    def verdict(self) -> Verdict:
        return worst(fit.verdict for fit in self.fits)

    def blocks(self) -> Sequence[Block]:
        checks = [[f.prior.text, f.verdict, ", ".join(f.report.witnesses)] for f in self.fits]
        return [
            f"Data: {self.fits[0].sample}\nModel: {self.fits[0].likelihood.story}",
            *self.comparison.blocks(),
            *dict.fromkeys(note for fit in self.fits for note in fit.notes),
            Table(["prior", "cross-check", "witnesses that ran"], checks),
        ]

    def to_dict(self) -> dict[str, Any]:
        fits = [fit.to_dict() for fit in self.fits]
        return {
            "verdict": self.verdict.value,
            "comparison": self.comparison.to_dict(),
            "fits": fits,
        }


def _if_unique(maximum: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    try:
        return maximum()
    except NoUniqueMode:
        return {}


def _row(map: Any, mean: Any, sd: Any, interval: Any, mle: Any) -> list[object]:
    """With more digits where six would not tell the interval's ends apart, as for data near 1e9."""
    lower, upper = interval
    narrowness = float(abs(upper) / (upper - lower)) if upper > lower else 1
    if not isfinite(narrowness) or narrowness < 1000:
        return [map, mean, sd, lower, upper, mle]
    digits = min(17, 3 + ceil(log10(narrowness)))
    map, mean, lower, upper, mle = (cell(x, digits) for x in (map, mean, lower, upper, mle))
    return [map, mean, sd, lower, upper, mle]
