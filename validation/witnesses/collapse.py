"""A marginal's density against the model's, with the other variables integrated out exactly."""

from collections.abc import Iterator

import numpy as np

from bayescheck.inputs.errors import InputError, NotConjugate
from bayescheck.validation import points
from bayescheck.validation.claims import Law
from bayescheck.validation.density import Density
from bayescheck.validation.density.peaks import find_peaks
from bayescheck.validation.inquiry import SAFETY, Inquiry
from bayescheck.validation.verdict import Finding
from bayescheck.validation.witnesses.reference import judged

_POINTS = 6  # from each side


def collapsed(inquiry: Inquiry, part: str, law: Law) -> Iterator[Finding]:
    """Nothing, unless the other variables have a closed form given the law's own."""
    from bayescheck.validation.conjugacy import closed_form

    (name,), rng = law.names, inquiry.rng("collapse")
    draws = points.join([law.sample(_POINTS, rng) or {}, points.take(inquiry.bulk, range(_POINTS))])
    rest = Density(inquiry.density.model, inquiry.density.given | points.take(draws, 0))
    logp, rounding = [], 0.0
    for value in draws[name]:
        held = rest.with_data({name: value})
        try:
            others = closed_form(held, peaks := find_peaks(held, rng, starts=2))
        except (NotConjugate, InputError):
            return
        logp.append(others.log_evidence)
        centre = held.constrain(peaks[0].centre[None], peaks[0].state)
        rounding = max(rounding, SAFETY * held.rounding(centre)[0])
    residuals = np.array(logp) - law.logpdf(draws)
    if np.isfinite(residuals).all():
        error = np.ptp(residuals)
        good = f"with the rest integrated out, the density of {name} matches"
        bad = f"the log density of {name}, with the rest integrated out, is off by {error:.3g}"
        tolerance = 100 * (inquiry.floor + rounding) * (1 + np.ptp(logp) / 10)
        yield judged(part, error, tolerance, "log units", good, bad)
