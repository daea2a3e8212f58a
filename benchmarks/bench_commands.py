"""`--help` against `import pymc`, and `fit` on a million rows: time, memory and witnesses."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from timing import seconds, show_figure, show_ratio

COMMAND = [sys.executable, "-m", "bayescheck"]
FITS = {
    "bernoulli": ["--column", "cured", "--likelihood", "bernoulli"],
    "normal": ["--column", "mass", "--likelihood", "normal"],
    "exponential, log-normal prior": [
        *("--column", "wait", "--likelihood", "exponential", "--prior", "LogNormal(0, 1)")
    ],
    "normal, half-Cauchy sd": [
        *("--column", "mass", "--likelihood", "normal"),
        *("--prior", "mu=Normal(0, 100), sd=HalfCauchy(5)"),
    ],
}
# In a process of its own, because a child's peak memory starts from its parent's.
WRITE_DATA = """
import sys, numpy as np, pandas as pd
rng, n = np.random.default_rng(0), 1_000_000
columns = {
    "cured": rng.choice(["yes", "no"], n), "mass": rng.normal(70, 9, n), "wait": rng.gamma(1, 3, n)
}
pd.DataFrame(columns).to_csv(sys.argv[1])
"""


def fit(name, arguments):
    start = perf_counter()
    with subprocess.Popen([*COMMAND, "fit", *arguments, "--json"], stdout=subprocess.PIPE) as child:
        output = child.stdout.read()
        _, _, usage = os.wait4(child.pid, 0)
    show_figure(f"fit, a million rows, {name}", perf_counter() - start, 60, "s")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    show_figure("  peak memory", megabytes, 1000, "MB")
    show_figure("  processor time", usage.ru_utime + usage.ru_stime, unit="s")
    result = json.loads(output)
    print(f"  {result['verdict']}, by {', '.join(result['check']['witnesses'])}")


if __name__ == "__main__":
    run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
    ours = seconds(lambda: run([*COMMAND, "--help"]))
    theirs = seconds(lambda: run([sys.executable, "-c", "import pymc"]), repeats=3)
    show_ratio("bayescheck --help against import pymc", ours, theirs, target=3)
    with TemporaryDirectory() as folder:
        data = Path(folder, "data.csv")
        run([sys.executable, "-c", WRITE_DATA, data])
        for name, arguments in FITS.items():
            fit(name, [data, *arguments])
