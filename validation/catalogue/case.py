"""One row of the catalogue: where a closed form and its PyMC model meet."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pymc as pm

from bayescheck.analytic.posterior import Posterior
from bayescheck.validation.checks.family import FamilyReport, check_family, predictive_logpdf
from bayescheck.validation.checks.posterior import check
from bayescheck.validation.checks.report import Report


@dataclass(frozen=True)
class Case:
    """Data, the model `build(data, **given)`, and the claim `prior.update(data, **given)`.

    `given` holds arrays with one entry for each observation, such as the trials. A case with no
    closed form has no `prior`. Plain `bayescheck validate` runs the `default` ones.
    """

    name: str
    title: str
    data: Any
    prior: Any
    build: Callable[..., pm.Model]
    given: Mapping[str, Any] = field(default_factory=dict)
    predict: Callable[..., Any] = predictive_logpdf
    default: bool = False

    def model(self) -> pm.Model:
        return self.build(self.data, **self.given)

    def claim(self) -> Posterior | None:
        return None if self.prior is None else self.prior.update(self.data, **self.given)

    def log_evidence(self) -> float | None:
        """None where there is no closed form, or the prior is improper."""
        if self.prior is None or not getattr(self.prior, "proper", True):
            return None
        return float(self.prior.log_evidence(self.data, **self.given).sum())

    def check(self, *, seed: int = 0, witnesses: Sequence[str] | None = None) -> Report:
        claim, evidence = self.claim(), self.log_evidence()
        report = check(self.model(), claim, log_evidence=evidence, witnesses=witnesses, seed=seed)
        return report.completed()

    def battery(self, **options: Any) -> FamilyReport:
        return check_family(
            self.prior, self.build, self.data, given=self.given, predict=self.predict, **options
        )
