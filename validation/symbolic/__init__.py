"""Formulas for all n: a model's general rule, and the proof or refutation of a typed one.

The log density is translated from the model's own graph, and its terms are collected in the
sufficient statistics of exponential families. There is no table of priors and likelihoods.
"""
