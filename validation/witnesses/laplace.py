"""The Laplace witness: a claimed mode and Hessian against those of the model's log density.

They depend on the scale. The claim is read on the variables' own, on PyMC's unconstrained one, and
then on the textbook scales that it lies near, each with its Jacobian. The finding says which holds.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayescheck.analytic.curvature import richardson
from bayescheck.analytic.special import LOG_2PI
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.claims.laplace import Laplace, matrix_units
from bayescheck.validation.claims.parts import LAPLACE, Part
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.laplace import HALVINGS, LaplaceFit, laplace_fit
from bayescheck.validation.results.verdict import Finding, Verdict, judged
from bayescheck.validation.results.wording import contrast, worst_element
from bayescheck.validation.tolerances import FLOOR, MARGIN, SAFETY
from bayescheck.validation.witnesses.scales import OWN, Rescaled, likely_scales
from bayescheck.validation.witnesses.witness import Inquiry, Witness, WitnessResult

_PRIOR_STARTS = 8
_MOST_RESCALED = 100  # dimensions: a Jacobian has no gradient, so the Hessian takes d² evaluations
_CLOSE = 1e-3  # as a share of the error
_NEARLY = 0.01  # in sds: about what an optimiser, or a printed number, is off by


@dataclass(frozen=True)
class _Reading:
    """The claim, read on the scales of `rescaled`, or else on the unconstrained one."""

    inquiry: Inquiry
    claim: Laplace
    rescaled: Rescaled | None = None
    jacobian: bool = False  # PyMC's

    @property
    def scale(self) -> str:
        return f"on {self.rescaled}" if self.rescaled else "on PyMC's unconstrained scale"

    @property
    def density(self) -> LogDensity:
        return self.rescaled if self.rescaled and self.rescaled.jacobians else self.inquiry.density

    @cached_property
    def z(self) -> Floats:
        return self.rescaled.z(self.claim.mode[None])[0] if self.rescaled else self.claim.mode

    def values(self, z: Floats) -> Floats:
        return self.rescaled.values(z) if self.rescaled else z

    def place(self, z: Floats) -> str:
        return points.describe(points.take(self.inquiry.density.constrain(z[None]), 0))

    def logp(self, z: Floats) -> Floats:
        return self.density.logp_at(np.atleast_2d(z), jacobian=self.jacobian)

    @cached_property
    def fit(self) -> LaplaceFit:
        density, reference = self.inquiry.density, self.inquiry.reference
        prior, _ = density.unconstrain(
            density.prior_points(_PRIOR_STARTS, reference.rng("laplace"))
        )
        starts = np.vstack([*(mode.centre for mode in reference.local_modes), prior])
        return laplace_fit(self.density, self.z, starts, self.jacobian)

    @cached_property
    def finding(self) -> Finding[Part]:
        if not self.fit.smooth:
            least = FLOOR + self.inquiry.tolerance + self.inquiry.reference.rounding
            if self.fit.logp > self.logp(self.z)[0] + least:
                higher = f"the density is higher at {self.place(self.fit.centre)}"
                message = f"{self.scale}, the claim is not at a mode: {higher}"
                return Finding(LAPLACE, Verdict.DISAGREES, message, np.inf, unit="sd")
            message = "the density has a kink, a bound or a ridge there, and no Hessian"
            return Finding(LAPLACE, Verdict.INCONCLUSIVE, f"{self.scale}, {message}")
        mode, hessian = self._mode(), self._hessian()
        if mode.verdict is Verdict.AGREES:
            if hessian.verdict is Verdict.AGREES and self.claim.log_evidence is not None:
                return self._evidence(self.claim.log_evidence, hessian)
            return replace(hessian, measured=max(mode.measured, hessian.measured))
        if mode.verdict is Verdict.INCONCLUSIVE or not mode.measured < _NEARLY:
            return mode
        explained = max(_NEARLY, 30 * mode.measured)  # by taking the Hessian beside the mode
        if hessian.verdict is Verdict.DISAGREES and hessian.measured > explained:
            return replace(hessian, message=hessian.message.replace("right", "nearly right", 1))
        hint = "An optimiser's answer, or a rounded one, needs a tolerance= above that"
        return replace(mode, message=f"{mode.message}. {hint}")

    @cached_property
    def axes(self) -> tuple[Floats, float]:
        """Of the true approximation on this scale, and their error. At a mode they are tangents."""
        fit, each = self.fit, np.eye(len(self.z))

        def difference(h: float) -> Floats:
            return (self.values(fit.at(h * each)) - self.values(fit.at(-h * each))).T / (2 * h)

        axes, errors = richardson(np.array([*map(difference, 0.02 * HALVINGS)]))
        return axes, fit.hessian_error + np.max(errors.T / np.linalg.norm(axes, axis=1))

    def _judged(self, error: float, ours: float, unit: str, good: str, bad: str) -> Finding[Part]:
        """`ours` bounds the error of the true value."""
        allowed = self.inquiry.reference.floor() + ours
        finding = judged(LAPLACE, error, allowed, unit, good, bad).within(self.inquiry.tolerance)
        return replace(finding, message=good) if finding.verdict is Verdict.AGREES else finding

    def _mode(self) -> Finding[Part]:
        true, sd = self.values(self.fit.centre[None])[0], np.linalg.norm(self.axes[0], axis=1)
        errors = np.maximum(abs(self.claim.mode - true) - SAFETY * np.spacing(abs(true)), 0) / sd
        i, labels = int(np.argmax(errors)), (self.rescaled or self.inquiry.density).labels
        label = labels[i] if len(true) == len(labels) else f"coordinate {i}"
        fault = contrast(f"the mode of {label}", self.claim.mode[i], true[i])
        bad = f"{self.scale}, {fault} ({errors[i]:.2g} sd off)"
        return self._judged(errors[i], MARGIN * self.fit.error, "sd", "", bad)

    def _hessian(self) -> Finding[Part]:
        claim, (axes, error) = self.claim, self.axes
        whitening = np.linalg.inv(axes)
        true = -whitening.T @ whitening if claim.called == "Hessian" else axes @ axes.T
        errors = abs(claim.matrix - true) / matrix_units(true)
        fault = worst_element(claim.called, claim.matrix, true, errors)
        bad = f"the mode is right {self.scale}, but {fault}"
        close = max(_CLOSE * min(errors.max(), 1), self.inquiry.tolerance)
        for slip, matrix in _slips(true, claim.called):
            if np.all(abs(claim.matrix - matrix) <= close * matrix_units(matrix)):
                bad = f"{bad}. It looks like {slip}"
                break
        good = f"the mode and the {claim.called} are right {self.scale}"
        # About the largest share by which the claim gets the sd in some direction wrong
        misfit = np.linalg.norm(axes.T @ claim.precision @ axes - np.eye(len(axes)), 2) / 2
        return self._judged(float(misfit), MARGIN * error, "sd", good, bad)

    def _evidence(self, claimed: float, hessian: Finding[Part]) -> Finding[Part]:
        """Laplace's estimate: log p at the mode + d/2 log 2π − ½ log |−H|."""
        (axes, error), d = self.axes, len(self.z)
        true = self.fit.logp + d / 2 * LOG_2PI + np.linalg.slogdet(axes)[1]
        subject = "Laplace's estimate of the log evidence"
        good = f"{hessian.message}, and so is {subject}"
        bad = f"{hessian.message}, but {contrast(subject, claimed, true)}"
        ours = self.inquiry.reference.rounding + MARGIN * d * error
        return self._judged(abs(claimed - true), ours, "nats", good, bad)

    @property
    def distance(self) -> float:
        """Of the claimed mode from the one on this scale, in sds."""
        if not self.fit.smooth:
            return np.inf if self.finding.verdict is Verdict.DISAGREES else 0
        sds = abs(self.z - self.fit.centre) / self.fit.scale
        return float(np.nan_to_num(sds.max(), nan=np.inf))

    def as_the_highest(self) -> Finding[Part]:
        """Where starts end on several modes, only an integral can show that none is higher."""
        fit, reference = self.fit, self.inquiry.reference
        if fit.rival is None:
            return self.finding
        higher = self.logp(fit.rival)[0] > fit.logp + FLOOR
        if not higher and reference.integrable and (integral := reference.integral):
            nodes = self.inquiry.density.unconstrain(integral.points)[0]
            if self.logp(nodes[np.isfinite(nodes).all(axis=1)]).max() <= fit.logp + FLOOR:
                return self.finding
        other = "the density is higher" if higher else "another start ended"
        local = f"it is a local mode: {other} at {self.place(fit.rival)}"
        return self.finding.in_doubt(f"{self.finding.message}, but {local}", veto=True)


def _slips(true: Floats, called: str) -> Iterator[tuple[str, Floats]]:
    inverse = np.linalg.inv(true)
    if called == "Hessian":
        yield "a negated Hessian, that of −log p", -true
        yield "an inverted Hessian", inverse
        yield "the covariance, −H⁻¹, taken for the Hessian", -inverse
    else:
        yield "a Hessian that was not inverted: the covariance is −H⁻¹", inverse
        yield "the Hessian inverted element by element", 1 / inverse
        yield "a Hessian with its cross terms left out", np.diag(1 / np.diag(inverse))
        yield "a variance taken for an sd", true**2
        yield "an sd taken for a variance", np.sqrt(true)
    yield "the cross terms left out", np.diag(np.diag(true))
    yield from (("a stray factor of 2", factor * true) for factor in (2, 0.5))


def run(inquiry: Inquiry) -> WitnessResult:
    density, claim = inquiry.density, inquiry.claim.laplace
    assert claim
    size, typical = len(claim.mode), inquiry.reference.typical
    z, x = density.unconstrain(typical)[0], points.flatten(typical, density.shapes)
    unchanged = Rescaled(density, dict.fromkeys(density.shapes, OWN))
    own = [_Reading(inquiry, claim, unchanged)] if size == x.shape[1] == z.shape[1] else []
    is_transformed = not np.array_equal(x, z)
    others = [_Reading(inquiry, claim, None, True)] if is_transformed and size == z.shape[1] else []
    if not own + others:
        message = (
            f"the variables' {size} elements cannot move freely, so there is no Hessian on their "
            f"own scale: claim one in PyMC's {density.dimension} unconstrained coordinates, or "
            "leave out the last element of a simplex"
        )
        return WitnessResult([Finding(LAPLACE, Verdict.INCONCLUSIVE, message)])
    scales = [*likely_scales(density, claim.mode, z)]
    untried = [scale for scale in scales if scale.jacobians and size > _MOST_RESCALED]
    tried = [scale for scale in scales if not (untried and scale.jacobians)]
    readings = own + others + [_Reading(inquiry, claim, s) for s in tried]
    for reading in readings:
        if reading.finding.verdict is Verdict.AGREES:
            return WitnessResult([reading.as_the_highest()])
    least = min(r.distance for r in readings)  # two scales can be the same: then the first speaks
    nearest = next(r for r in readings if r.distance <= 1.01 * least + _CLOSE**2).finding
    if untried and least > _CLOSE:
        doubt = f"{nearest.message}; {untried[0]} was not tried in so many dimensions"
        return WitnessResult([nearest.in_doubt(doubt)])
    refuted = nearest.verdict is Verdict.DISAGREES
    if refuted and others and replace(others[0], jacobian=False).distance < min(_CLOSE, least):
        nearest = others[0].finding
        nearest = replace(
            nearest, message=f"{nearest.message}. It looks like the Jacobian left out"
        )
    return WitnessResult([nearest])


NEWTON = Witness("laplace", run, "search", "Newton's method")
