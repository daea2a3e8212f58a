"""Is this posterior right?

The public names load on first use, so importing the package does not import PyMC.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "InputError": "inputs.errors",
    "ImproperPosterior": "inputs.errors",
    "NotConjugate": "inputs.errors",
    "NotConverged": "inputs.errors",
    "NoUniqueMode": "inputs.errors",
    "Posterior": "analytic.posterior",
    "Verdict": "validation.results.verdict",
    "Report": "validation.checks.report",
    "check": "validation.checks.posterior",
    "assert_agrees": "validation.checks.posterior",
    "unnormalised": "validation.claims.functions",
    "check_rule": "validation.checks.rule",
    "check_conditional": "validation.checks.conditional",
    "check_family": "validation.checks.family",
    "derive": "validation.reference.posteriors",
    "integrate": "validation.reference.posteriors",
    "compare_priors": "validation.priors.comparison",
    "bayes_factor": "validation.priors.point_null",
    "calibrate": "validation.calibration.run",
    "Calibration": "validation.calibration.result",
    "study_estimator": "validation.studies.study",
    "compare_classifiers": "validation.studies.classifiers",
}
_PACKAGES = ("analytic", "lectures", "models")
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_PACKAGES])
