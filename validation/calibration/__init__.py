"""Simulation-based calibration: the test that remains where no integral can be computed."""

from bayescheck.validation.calibration.result import Calibration
from bayescheck.validation.calibration.run import calibrate

__all__ = ["Calibration", "calibrate"]
