"""One mechanism, a regression on sufficient statistics, to derive posteriors and to find slips."""

from bayescheck.validation.conjugacy.derivation import ClosedForm, closed_form, derive
from bayescheck.validation.conjugacy.diagnosis import Diagnosis, diagnose

__all__ = ["ClosedForm", "Diagnosis", "closed_form", "derive", "diagnose"]
