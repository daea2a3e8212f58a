"""Simulation-based calibration: the test that remains where no integral can be computed."""
