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
    "Verdict": "validation.verdict",
    "Report": "validation.report",
    "check": "validation.check",
    "assert_agrees": "validation.check",
    "unnormalised": "validation.claims",
    "check_rule": "validation.rules",
    "check_conditional": "validation.conditionals",
    "check_family": "validation.battery",
    "derive": "validation.conjugacy",
    "integrate": "validation.quadrature",
    "compare_priors": "validation.priors",
    "bayes_factor": "validation.priors",
    "calibrate": "validation.calibration",
    "Calibration": "validation.calibration",
    "study_estimator": "validation.studies",
    "compare_classifiers": "validation.classifiers",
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
