"""Formulas: how long a rule takes, and how typed claims are judged."""

import sys
from pathlib import Path
from time import process_time

import numpy as np
import pymc as pm
from timing import show_figure

import bayescheck as bc

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from rule_models import MODELS
from typed_claims import RIGHT, SLIPS, judged


def timed(job, *arguments, **options):
    start = process_time()
    return job(*arguments, **options), process_time() - start


def large(n=1_000_000):
    rng = np.random.default_rng(0)
    with pm.Model() as scalar:
        pm.Poisson("y", pm.Gamma("lam", 2, 3), observed=rng.poisson(3, n))
    with pm.Model() as matrix:
        mean = pm.Data("X", rng.normal(size=(n, 10))) @ pm.Normal("b", 0, 5, shape=10)
        pm.Normal("y", mean, tau=pm.Data("tau", 2.0), observed=rng.normal(size=n))
    return scalar, matrix


if __name__ == "__main__":
    _, loading = timed(lambda: bc.derive_rule)
    show_figure("loading SymPy and the algebra", loading, unit="s")
    scalar, matrix = large()
    rules = [
        ("Gamma-Poisson, 1,000,000 counts", scalar, None, None, 1),
        ("normal-inverse-gamma", MODELS["normal_inverse_gamma"](), None, None, 1),
        ("regression, 1,000,000 × 10", matrix, None, None, 5),
        ("normal-Wishart", MODELS["normal_wishart"](), None, None, 5),
        (
            "a mixture's label, weights and means collapsed",
            MODELS["mixture"](),
            "z[i]",
            ["w", "mu"],
            5,
        ),
    ]
    for title, model, variable, removed, limit in rules:
        _, took = timed(bc.derive_rule, model, variable, integrate_out=removed)
        show_figure(title, took, limit, "s")

    right, slips = ([timed(judged, *row) for row in rows] for rows in (RIGHT, SLIPS))
    show_figure(f"of {len(right)} right formulas, not agreed with", sum(not r for r, _ in right), 0)
    show_figure("of those, not proved", sum(not r.proved for r, _ in right), 5)
    missed = sum(r.verdict != "disagrees" for r, _ in slips)
    show_figure(f"of {len(slips)} slips, not refuted", missed, 0)
    show_figure("median time for a right formula", np.median([t for _, t in right]), unit="s")
    show_figure("median time for a slip", np.median([t for _, t in slips]), unit="s")
