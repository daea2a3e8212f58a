"""The Laplace witness: a claimed mode and Hessian against those of the model's log density.

They depend on the scale. The claim is read on the variables' own, on PyMC's unconstrained one, and
then on the textbook scales that it lies near, each with its Jacobian. The finding says which holds.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayescheck.analytic.special import LOG_2PI
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.claims.laplace import Laplace
from bayescheck.validation.claims.parts import LAPLACE, Part
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.peak import HALVINGS, Peak, extrapolated, peak_and_rival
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
    def search(self) -> tuple[Peak | None, Floats, Floats | None]:
        density, reference = self.inquiry.density, self.inquiry.reference
        prior = density.unconstrain(density.prior_points(_PRIOR_STARTS, reference.rng("laplace")))[
            0
        ]
        starts = np.vstack([*(mode.centre for mode in reference.local_modes), prior])
        return peak_and_rival(self.density, self.z, starts, self.jacobian)

    @cached_property
    def finding(self) -> Finding[Part]:
        peak, end, _ = self.search
        if peak is None:
            least = FLOOR + self.inquiry.tolerance + self.inquiry.reference.rounding
            if self.logp(end)[0] > self.logp(self.z)[0] + least:
                higher = f"the density is higher at {self.place(end)}"
                message = f"{self.scale}, the claim is not at a mode: {higher}"
                return Finding(LAPLACE, Verdict.DISAGREES, message, np.inf, unit="sd")
            message = (
                f"{self.scale}, the density has a kink, a bound or a ridge there, and no Hessian"
            )
            return Finding(LAPLACE, Verdict.INCONCLUSIVE, message)
        mode, hessian = self._mode(peak), self._hessian(peak)
        if mode.verdict is Verdict.AGREES:
            if hessian.verdict is Verdict.AGREES and self.claim.log_evidence is not None:
                return self._evidence(peak, hessian)
            return replace(hessian, measured=max(mode.measured, hessian.measured))
        if mode.verdict is Verdict.INCONCLUSIVE or not mode.measured < _NEARLY:
            return mode
        if hessian.verdict is Verdict.DISAGREES and hessian.measured > max(
            _NEARLY, 30 * mode.measured
        ):
            return replace(hessian, message=hessian.message.replace("right", "nearly right", 1))
        hint = "An optimiser's answer, or a rounded one, needs a tolerance= above that"
        return replace(mode, message=f"{mode.message}. {hint}")

    @cached_property
    def axes(self) -> tuple[Floats, float]:
        """Of the true approximation on this scale, and their error. At a mode they are tangents."""
        peak, steps = self.search[0], 0.02 * HALVINGS
        assert peak
        ends = [[self.values(peak.z + s * h * peak.axes.T).T for s in (1, -1)] for h in steps]
        slopes = np.array(
            [(up - down) / (2 * h) for (up, down), h in zip(ends, steps, strict=True)]
        )
        sd = np.linalg.norm(slopes[-1], axis=1, keepdims=True)
        axes, error = extrapolated(slopes / sd)
        return axes * sd, error

    def _mode(self, peak: Peak) -> Finding[Part]:
        true = self.values(peak.z[None])[0]
        sd = np.linalg.norm(self.axes[0], axis=1)
        errors = np.maximum(abs(self.claim.mode - true) - SAFETY * np.spacing(abs(true)), 0) / sd
        i = int(np.argmax(errors))
        labels = (self.rescaled or self.inquiry.density).labels
        label = labels[i] if len(true) == len(labels) else f"coordinate {i}"
        bad = f"{self.scale}, {contrast(f'the mode of {label}', self.claim.mode[i], true[i])}"
        allowed = self.inquiry.reference.floor() + MARGIN * peak.error
        finding = judged(LAPLACE, errors[i], allowed, "sd", "", f"{bad} ({errors[i]:.2g} sd off)")
        return finding.within(self.inquiry.tolerance)

    def _misfit(self, precision: Floats) -> float:
        """About the largest share by which it gets the sd in some direction wrong."""
        axes = self.axes[0]
        return float(np.linalg.norm(axes.T @ precision @ axes - np.eye(len(axes)), 2) / 2)

    def _hessian(self, peak: Peak) -> Finding[Part]:
        claim, (axes, axes_error) = self.claim, self.axes
        covariance, whitening = axes @ axes.T, np.linalg.inv(axes)
        true = -whitening.T @ whitening if claim.called == "Hessian" else covariance
        units = np.sqrt(np.outer(np.diag(true), np.diag(true)))
        errors = abs(claim.matrix - true) / units
        fault = worst_element(claim.called, claim.matrix, true, errors)
        bad = f"the mode is right {self.scale}, but {fault}"
        close = max(_CLOSE * min(errors.max(), 1), self.inquiry.tolerance)
        for slip, matrix in _slips(true, claim.called):
            if np.all(
                abs(claim.matrix - matrix) <= close * np.sqrt(abs(np.outer(*[np.diag(matrix)] * 2)))
            ):
                bad = f"{bad}. It looks like {slip}"
                break
        good = f"the mode and the {claim.called} are right {self.scale}"
        allowed = self.inquiry.reference.floor() + MARGIN * (peak.hessian_error + axes_error)
        finding = judged(LAPLACE, self._misfit(claim.precision), allowed, "sd", good, bad)
        finding = finding.within(self.inquiry.tolerance)
        return replace(finding, message=good) if finding.verdict is Verdict.AGREES else finding

    def _evidence(self, peak: Peak, hessian: Finding[Part]) -> Finding[Part]:
        """Laplace's estimate: log p at the mode + d/2 log 2π − ½ log |−H|."""
        claimed, (axes, axes_error), d = self.claim.log_evidence, self.axes, len(peak.z)
        assert claimed is not None
        true = peak.logp + d / 2 * LOG_2PI + np.linalg.slogdet(axes)[1]
        subject = "Laplace's estimate of the log evidence"
        good = f"{hessian.message}, and so is {subject}"
        bad = f"{hessian.message}, but {contrast(subject, claimed, true)}"
        reference = self.inquiry.reference
        allowed = reference.floor() + reference.rounding
        allowed += MARGIN * d * (peak.hessian_error + axes_error)
        finding = judged(LAPLACE, abs(claimed - true), allowed, "nats", good, bad)
        finding = finding.within(self.inquiry.tolerance)
        return replace(finding, message=good) if finding.verdict is Verdict.AGREES else finding

    def as_the_highest(self) -> Finding[Part]:
        """Where starts end on several modes, only an integral can show that none is higher."""
        peak, _, rival = self.search
        if peak is None or rival is None:
            return self.finding
        higher = self.logp(rival)[0] > peak.logp + FLOOR
        reference = self.inquiry.reference
        if not higher and reference.integrable and (integral := reference.integral):
            nodes = self.inquiry.density.unconstrain(integral.points)[0]
            if self.logp(nodes[np.isfinite(nodes).all(axis=1)]).max() <= peak.logp + FLOOR:
                return self.finding
        other = "the density is higher" if higher else "another start ended"
        message = f"{self.finding.message}, but it is a local mode: {other} at {self.place(rival)}"
        return self.finding.in_doubt(message, veto=True)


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
    least = min(map(_distance, readings))  # two scales can be the same, and then the first speaks
    nearest = next(r for r in readings if _distance(r) <= 1.01 * least + _CLOSE**2).finding
    if untried and least > _CLOSE:
        doubt = f"{nearest.message}; {untried[0]} was not tried in so many dimensions"
        return WitnessResult([nearest.in_doubt(doubt)])
    if others and nearest.verdict is Verdict.DISAGREES:
        bare = replace(others[0], jacobian=False)
        if _distance(bare) < min(_CLOSE, least):
            nearest = replace(
                others[0].finding,
                message=f"{others[0].finding.message}. It looks like the Jacobian left out",
            )
    return WitnessResult([nearest])


def _distance(reading: _Reading) -> float:
    """Of the claimed mode from the one on this scale, in sds."""
    peak = reading.search[0]
    if peak is None:
        return np.inf if reading.finding.verdict is Verdict.DISAGREES else 0
    return float(np.nan_to_num(np.max(abs(reading.z - peak.z) / peak.sd), nan=np.inf))


NEWTON = Witness("laplace", run, "search", "Newton's method")
