"""The estimator study against a plain loop, and the whole `lectures` command."""

import subprocess
import sys
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
from scipy import stats
from timing import seconds, show_figure, show_ratio

import bayescheck as bc


def plain_loop(n, replications):
    """The fastest plain loop: NumPy's generator, not SciPy's slower `rvs`."""
    rng = np.random.default_rng(0)
    errors = np.array([np.mean(rng.normal(1, 2, n)) for _ in range(replications)]) - 1
    return errors.mean(), errors.var(), np.mean(errors**2), np.mean(np.abs(errors) > 0.1)


def study(n, replications):
    law = stats.norm(1, 2)
    return bc.study_estimator(np.mean, law, 1, sizes=n, replications=replications, epsilon=0.1)


def lectures():
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "bayescheck", "lectures", "--out", folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    for n, replications, target in (10, 10_000, 10), (10, 100_000, 10), (100_000, 500, 1):
        ours, theirs = (seconds(partial(job, n, replications)) for job in (study, plain_loop))
        show_ratio(
            f"estimator study, n = {n:,} × {replications:,}, vs a loop", ours, theirs, target
        )
    show_figure("bayescheck lectures --out, whole process", seconds(lectures, repeats=1), 60, "s")
