"""Simulation studies of estimators and classifiers."""
