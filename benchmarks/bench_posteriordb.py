"""`bc.integrate` against posteriordb's reference draws. Arguments pick posteriors by name.

Those are 10,000 nearly independent draws, so a mean is good to 0.01 sd. Each of our means and sds
is given in such standard errors, and must be within the largest that chance allows over all.
"""

import json
import re
import sys
from pathlib import Path
from time import process_time

import numpy as np
from posteriordb_models import build
from timing import show_figure

import bayescheck as bc
from bayescheck.validation.tolerances import bonferroni

FOLDER = Path(__file__).parents[2] / "shared" / "data" / "posteriordb"
DRAWS = 10_000


def standard_errors_off(posterior, reference):
    """By label. A moment that we find to be infinite or unknown is NaN."""
    draws, found = posterior.sample(2000, 0), {}
    for label, (mean, sd) in reference.items():
        name, place = re.fullmatch(r"(\w+)(?:\[(\d+)\])?", label).groups()
        index = () if place is None else (int(place) - 1,)
        law, x = posterior[name], draws[name][:, *index]
        own_mean, own_sd = np.array(law.mean())[index], np.array(law.sd())[index]
        kurtosis = np.mean(((x - x.mean()) / x.std()) ** 4)
        found[f"mean of {label}"] = (own_mean - mean) / sd * DRAWS**0.5
        found[f"sd of {label}"] = (own_sd / sd - 1) * np.sqrt(4 * DRAWS / (kurtosis - 1))
    return {label: abs(z) if np.isfinite(z) else np.nan for label, z in found.items()}


def main(wanted):
    records = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))}
    limit = bonferroni(2 * sum(len(record["reference"]) for record in records.values()))
    times, refused, wrong = [], 0, 0
    for name, record in records.items():
        if wanted and not any(part in name for part in wanted):
            continue
        model, start = build(name, record["data"]), process_time()
        try:
            posterior = bc.integrate(model)
            posterior.mean(), posterior.sd()
        except (bc.InputError, bc.NotConverged) as error:
            refused += 1
            print(f"{name:<46} {process_time() - start:6.2f} s  refused: {error}", flush=True)
            continue
        times.append(process_time() - start)
        off = standard_errors_off(posterior, record["reference"])
        worst = max(off, key=lambda label: np.nan_to_num(off[label]))
        unknown = "".join(f"; no {label}" for label, z in off.items() if np.isnan(z))
        wrong += off[worst] > limit
        print(
            f"{name:<46} {times[-1]:6.2f} s  error {posterior.error:.0e}  "
            f"{off[worst]:.1f} standard errors in the {worst}{unknown}",
            flush=True,
        )
    show_figure(f"Refused, of {len(times) + refused}", refused, 3)
    show_figure(f"Further off than {limit:.1f} standard errors", wrong, 0)
    show_figure("Median processor time", np.median(times), unit="s")


if __name__ == "__main__":
    if FOLDER.is_dir():
        main(sys.argv[1:])
    else:
        print("posteriordb's data are not at", FOLDER)
