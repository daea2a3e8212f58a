"""Witnesses, verdicts, quadrature, calibration and the catalogue."""
