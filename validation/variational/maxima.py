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
from bayescheck.validation.variational.algorithm import Call
from bayescheck.validation.variational.blocks import Rng
from bayescheck.validation.variational.expectation import EXACT, Expectation, Terms
from bayescheck.validation.variational.judging import Diagnosis, Judgement, judge, unknown

_STARTS = 4
_STEP = 1e-3  # in sds, for the slopes that a slip must explain
_NOT_SMOOTH = "E log p has no smooth maximum there, but a kink, a bound or a ridge"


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
        return self.expectation.total(points.flatten(self._completed(point), self.whole.shapes))

    def unconstrain(self, point: Mapping[str, ArrayLike]) -> tuple[Floats, Floats]:
        z = self.whole.unconstrain(self._completed(point))[0][:, self._own]
        return z, z[:, :0]

    def constrain(self, z: Floats, state: ArrayLike = ()) -> Point:
        whole = np.repeat(self._z, len(z), axis=0)
        whole[:, self._own] = z
        point = self.whole.constrain(whole, self._state)
        return {name: point[name] for name in self.shapes}


def check_maximum(call: Call, joint: Terms, tolerance: float, rng: Rng) -> Judgement:
    subject, answer, others = call.update.subject, call.answer, call.others
    whole = joint.density
    if {*answer.names} & {*whole.discrete, *(name for factor in others for name in factor.names)}:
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
        return Judgement(Finding(subject, Verdict.DISAGREES, message, np.inf, unit="sd"))
    starts = density.unconstrain(points.join([whole.start, whole.prior_points(_STARTS, rng)]))[0]
    fit = laplace_fit(density, z, starts, jacobian=False)

    def gains(z: Floats) -> bool:
        """Whether E log p is surely higher there."""
        rise = expectation(np.vstack([claimed, density.rows(z[None])]), relative=True)
        return bool(rise.total[1] > FLOOR + rise.error[1] + rise.rounding[1] + tolerance**2)

    def instead(z: Floats) -> str:
        return points.describe(points.take(density.constrain(z[None]), 0))

    if fit.smooth:
        finding = _distance(subject, density, fit, claimed, tolerance)
    elif gains(fit.centre):
        message = f"{subject} does not maximise E[log p], which is higher at {instead(fit.centre)}"
        finding = Finding(subject, Verdict.DISAGREES, message, unit="sd")
    else:
        finding = unknown(subject, _NOT_SMOOTH)
    if finding.verdict is Verdict.AGREES and (rival := fit.rival) is not None:
        message = f"{subject} is a local maximum of E[log p], which has another at {instead(rival)}"
        higher = replace(finding, verdict=Verdict.DISAGREES, message=f"{message} that is higher")
        finding = higher if gains(rival) else finding.in_doubt(message, veto=True)

    def explain() -> Diagnosis:
        """Under the slip that explains it, E log p is level at the answer."""
        if not fit.smooth or not np.isfinite(z).all():
            return "", []
        rows = density.rows(z + _STEP * np.vstack([fit.axes.T, -fit.axes.T]))
        slopes = np.hstack([np.eye(d), -np.eye(d)])
        return "", slips.looks_like(slips.in_update(expectation, rows, slopes, np.zeros(d)))

    return Judgement(finding, expectation.method, explain)


def _distance(
    subject: str, density: Expected, fit: LaplaceFit, claimed: Floats, tolerance: float
) -> Finding[str]:
    """In sds of the Laplace approximation to exp E log p, on the variables' own scale."""
    steps = np.vstack([fit.axes.T, -fit.axes.T])
    (best,), around = density.rows(fit.centre[None]), density.rows(fit.centre + _STEP * steps)
    sd = np.linalg.norm(around - best, axis=0) / (_STEP * np.sqrt(2))
    errors, blur = np.where(claimed == best, 0, abs(claimed - best) / sd), 0.0
    if density.expectation.method != EXACT:
        rows = density.rows(np.vstack([fit.centre, fit.centre + steps / 2]))
        blur = 2 * density.expectation(rows, relative=True).error.max()
    labels = density.whole.labels

    def fault(i: int) -> str:
        return f"in {subject}, {contrast(labels[i], claimed[i], best[i])}"

    return judge(subject, errors, blur, FLOOR + MARGIN * fit.error, tolerance, "sd", fault)
