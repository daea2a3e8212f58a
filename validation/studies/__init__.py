"""Simulation studies of an estimator."""

from bayescheck.validation.studies.study import Study, study_estimator

__all__ = ["Study", "study_estimator"]
