"""`check_variational` on textbook algorithms, beside the usual test: that the ELBO never falls."""

import sys
from pathlib import Path
from time import process_time

import numpy as np
from timing import show_figure

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from mean_field import EXACT, SLIPS


def elbo_falls(algorithm):
    try:
        with np.errstate(all="ignore"):
            return not np.all(np.diff([*elbos(algorithm)]) > -1e-9)
    except ValueError:  # it diverged, which is as plain a sign
        return True


def elbos(algorithm, sweeps=50):
    q = dict(algorithm.q)
    for _ in range(sweeps):
        for key, update in algorithm.updates.items():
            if key == "s[i]":
                q["s"] = list(q["s"])
                for i in range(len(q["s"])):
                    q["s"][i] = update(q["s"], i)
            else:
                q[key] = called(update, q)
        yield called(algorithm.elbo, q)


def called(function, q):
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    return function(*(q.get(name, q) for name in names))


def main():
    for build in EXACT:
        algorithm, start = build(), process_time()
        report = algorithm.check()
        error = max(outcome.finding.measured for outcome in report.outcomes.values())
        job = f"{build.__name__}: {report.verdict}, largest error {error:.0e}"
        show_figure(job, process_time() - start, unit="s")
    caught = falls = bounded = 0
    for (build, slip), (subject, _) in SLIPS.items():
        algorithm = build(slip)
        caught += algorithm.check().verdicts[subject] == "disagrees"
        if algorithm.elbo:
            bounded, falls = bounded + 1, falls + elbo_falls(algorithm)
    show_figure(f"slips missed, of {len(SLIPS)}", len(SLIPS) - caught, 0)
    show_figure(f"slips that make the ELBO fall, of {bounded} with an ELBO", falls)


if __name__ == "__main__":
    main()
