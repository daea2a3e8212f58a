"""An update that is a point mass, as in EM's M-step, must maximise E log p. No Jacobian enters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.validation import points
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.laplace import LaplaceFit, laplace_fit
from bayescheck.validation.results.verdict import Finding, Verdict
from bayescheck.validation.results.wording import contrast
from bayescheck.validation.tolerances import FLOOR, MARGIN
from bayescheck.validation.variational import slips
from bayescheck.validation.variational.blocks import Rng
from bayescheck.validation.variational.expectation import EXACT, Expectation, Joint
from bayescheck.validation.variational.factors import Factor
from bayescheck.validation.variational.judging import Diagnosis, Outcome, judge, unknown

_STARTS = 4
_STEP = 1e-3  # in sds, for the slopes that a slip must explain


class Expected(LogDensity):
    """An `Expectation`, as the log density of the variables `names`."""

    def __init__(self, expectation: Expectation, names: Sequence[str]) -> None:
        self.expectation, self.whole = expectation, expectation.joint.density
        self.shapes = {name: s for name, s in self.whole.shapes.items() if name in names}
        self._base = points.unflatten(expectation.typical[:1], self.whole.shapes)
        self.start = {name: self._base[name] for name in self.shapes}
        self._z, self._state = self.whole.unconstrain(self._base)
        self._own = np.isin(self.whole.coordinates, names)

    @property
    def sizes(self) -> Mapping[str, int]:
        return {name: self.whole.sizes[name] for name in self.shapes}

    def _completed(self, point: Mapping[str, ArrayLike]) -> Point:
        own = {name: np.asarray(point[name]) for name in self.shapes}
        return points.take(self._base, np.zeros(points.count(own), int)) | own

    def rows(self, z: Floats) -> Floats:
        return points.flatten(self._completed(self.constrain(z)), self.whole.shapes)

    def logp(self, point: Mapping[str, ArrayLike]) -> Floats:
        rows = points.flatten(self._completed(point), self.whole.shapes)
        return sum(self.expectation.values(rows).values(), np.zeros(len(rows)))

    def unconstrain(self, point: Mapping[str, ArrayLike]) -> tuple[Floats, Floats]:
        z = self.whole.unconstrain(self._completed(point))[0][:, self._own]
        return z, z[:, :0]

    def constrain(self, z: Floats, state: ArrayLike = ()) -> Point:
        whole = np.repeat(self._z, len(z), axis=0)
        whole[:, self._own] = z
        point = self.whole.constrain(whole, self._state)
        return {name: point[name] for name in self.shapes}

    def logp_at(self, z: Floats, state: ArrayLike = (), jacobian: bool = False) -> Floats:
        return np.fmax(self.logp(self.constrain(z)), -np.inf)


def check_maximum(
    subject: str, joint: Joint, answer: Factor, others: Sequence[Factor], tolerance: float, rng: Rng
) -> Outcome:
    whole = joint.density
    if set(answer.names) & set(whole.discrete) or any(
        set(answer.names) & {*f.names} for f in others
    ):
        raise InputError(
            f"{subject} returned numbers, but a point mass can be checked only for whole "
            "continuous variables"
        )
    typical, d = joint.typical([answer, *others]), sum(whole.sizes[n] for n in answer.names)
    expectation = Expectation(joint, joint.involving(answer.names), others, typical, rng, d * d + 9)
    density = Expected(expectation, answer.names)
    claimed = typical[0]
    (z,), _ = density.unconstrain(density.start)
    if expectation(claimed[None]).total[0] == -np.inf:
        place = points.describe(points.take(density.start, 0))
        message = f"{subject} gives {place}, which the model rules out"
        return Outcome(Finding(subject, Verdict.DISAGREES, message, np.inf, unit="sd"))
    starts = density.unconstrain(points.join([whole.start, whole.prior_points(_STARTS, rng)]))[0]
    fit = laplace_fit(density, z, starts, jacobian=False)

    def gains(z: Floats) -> bool:
        """Whether E log p is surely higher there."""
        estimate = expectation(np.vstack([claimed, density.rows(z[None])]), relative=True)
        return bool(
            estimate.total[1] > FLOOR + estimate.error[1] + estimate.rounding[1] + tolerance**2
        )

    def instead(z: Floats) -> str:
        return points.describe(points.take(density.constrain(z[None]), 0))

    if not fit.smooth:
        finding = unknown(
            subject, "E log p has no smooth maximum there, but a kink, a bound or a ridge"
        )
        if gains(fit.centre):
            message = (
                f"{subject} does not maximise E[log p], which is higher at {instead(fit.centre)}"
            )
            finding = Finding(subject, Verdict.DISAGREES, message, unit="sd")
    else:
        finding = _distance(subject, density, fit, claimed, tolerance)
    if finding.verdict is Verdict.AGREES and (rival := fit.rival) is not None:
        message = f"{subject} is a local maximum of E[log p], which has another at {instead(rival)}"
        finding = finding.in_doubt(message, veto=True)
        if gains(rival):
            finding = replace(
                finding, verdict=Verdict.DISAGREES, message=f"{message} that is higher"
            )

    def explain() -> Diagnosis:
        """Under the slip that explains it, E log p is level at the answer."""
        if not fit.smooth or not np.isfinite(z).all():
            return "", []
        rows = density.rows(z + _STEP * np.vstack([fit.axes.T, -fit.axes.T]))
        slopes = np.hstack([np.eye(d), -np.eye(d)])
        return "", slips.looks_like(slips.in_update(expectation, rows, slopes, np.zeros(d)))

    return Outcome(finding, expectation.method, explain)


def _distance(
    subject: str, density: Expected, fit: LaplaceFit, claimed: Floats, tolerance: float
) -> Finding[str]:
    """In sds of the Laplace approximation to exp E log p, on the variables' own scale."""
    steps = np.vstack([fit.axes.T, -fit.axes.T])
    (best,), around = np.split(
        density.rows(np.vstack([fit.centre, fit.centre + _STEP * steps])), [1]
    )
    sd = np.linalg.norm(around - best, axis=0) / (_STEP * np.sqrt(2))
    errors, blur = np.where(claimed == best, 0, abs(claimed - best) / sd), 0.0
    if density.expectation.method != EXACT:
        rows = density.rows(np.vstack([fit.centre, fit.centre + steps / 2]))
        blur = 2 * density.expectation(rows, relative=True).error.max()
    labels = density.whole.labels

    def fault(i: int) -> str:
        return f"in {subject}, {contrast(labels[i], claimed[i], best[i])}"

    return judge(subject, errors, blur, FLOOR + MARGIN * fit.error, tolerance, "sd", fault)
