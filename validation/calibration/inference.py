"""The kinds of inference under test. Each turns a density, which holds the data, into draws."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bayescheck.analytic.posterior import Point, Posterior
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import Failure, UserFunction, copies
from bayescheck.validation.calibration.ranks import LEAST_DRAWS, MOST_KEPT
from bayescheck.validation.claims.claim import Claim
from bayescheck.validation.claims.distribution import mistake
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.nuts import nuts
from bayescheck.validation.modes.search import find_modes, gradient_and_hessian, scattered


@dataclass(frozen=True)
class FittedDraws:
    """`extensible` says that asking for more draws would give a longer chain."""

    point: Point
    independent: bool = False
    extensible: bool = False
    divergences: int = 0


type Inference = Callable[[Density, np.random.Generator, int], FittedDraws]


def read_inference(density: Density, inference: Any, tune: int, target_accept: float) -> Inference:
    if not isinstance(inference, str):
        is_prior = isinstance(inference, Posterior) and hasattr(inference, "update")
        return _Users(density, inference.update if is_prior else inference)
    if inference not in ("nuts", "laplace"):
        raise InputError(f'inference is {inference!r}, but must be "nuts", "laplace" or a function')
    if density.discrete:
        raise InputError(
            f"{density.discrete[0]} is discrete, and {inference!r} needs continuous variables: "
            "sum it out, as with pm.Mixture, or pass inference= a function from the data to draws, "
            "such as one that builds the model on them and returns pm.sample()"
        )
    if inference == "laplace":
        return _laplace
    if not density.differentiable:
        raise InputError(
            "the model has no gradient for NUTS: pass your own sampler as the inference"
        )
    return partial(_nuts, tune=tune, target_accept=target_accept)


def _nuts(density: Density, rng: np.random.Generator, draws: int, **options: Any) -> FittedDraws:
    for start in _starts(density, rng):
        with suppress(RuntimeError):  # what nutpie raises at a start with no finite gradient
            chains = nuts(density, [start], rng, draws=draws, **options)
            break
    else:
        raise Failure("NUTS found no point of positive density to start from")
    divergences = int(chains.statistics["diverging"].sum())
    return FittedDraws(density.constrain(chains.z[0]), extensible=True, divergences=divergences)


def _starts(density: Density, rng: np.random.Generator) -> Iterator[Floats]:
    """As PyMC starts, near the model's initial point; then anywhere. The truth is never a hint."""
    yield density.unconstrain(density.start)[0][0] + rng.uniform(-1, 1, density.dimension)
    elsewhere, _ = scattered(density, rng, 64)
    yield from elsewhere[np.isfinite(density.logp_at(elsewhere))][:3]


def _laplace(density: Density, rng: np.random.Generator, draws: int) -> FittedDraws:
    """The Gaussian at the heaviest mode, on the unconstrained scale."""
    try:
        mode = find_modes(density, rng, starts=2)[0]
        at = mode.centre[None], mode.state[None], mode.scale[None]
        _, (hessian,) = gradient_and_hessian(density, *at)
        root = np.linalg.cholesky(-hessian)
    except (InputError, np.linalg.LinAlgError) as error:
        raise Failure("the Laplace approximation found no mode of positive curvature") from error
    offsets = np.linalg.solve(root.T, rng.standard_normal((density.dimension, MOST_KEPT))).T
    return FittedDraws(density.constrain(mode.centre + mode.scale * offsets), independent=True)


class _Users:
    """A function from data to a chain of draws, or to a distribution in any form of a claim."""

    def __init__(self, density: Density, function: Callable[..., Any]) -> None:
        extras = ["data", "rng", "seed", "draws"]
        self._function = UserFunction(function, "inference", density.data, extras, lone="data")

    def __call__(self, density: Density, rng: np.random.Generator, draws: int) -> FittedDraws:
        data = copies(density.data)
        whole = data if len(data) > 1 else next(iter(data.values()))
        answer = self._function.seeded({"data": whole, "draws": draws, **data}, rng)
        extensible = "draws" in self._function.names
        if hasattr(answer, "posterior"):
            return _from_trace(density, answer, extensible)
        if hasattr(answer, "columns"):
            answer = {name: answer[name] for name in answer.columns}
        if isinstance(answer, np.ndarray | list) and len(density.shapes) == 1:
            answer = dict.fromkeys(density.shapes, answer)
        if isinstance(answer, Mapping) and any(map(_is_array, answer.values())):
            return FittedDraws(_chain(density, answer), extensible=extensible)
        if answer is None or _is_array(answer):
            problem = f"the inference returned a {type(answer).__name__}"
            raise mistake(density, f"{problem}, but must return a dict of draws or a distribution")
        law = Claim.read(density, answer).joint
        point = law.sample(MOST_KEPT, rng) if law else None
        if point is None:
            raise InputError("the inference returned a log density, which cannot be drawn from")
        return FittedDraws(_chain(density, point), independent=True)


def _is_array(value: Any) -> bool:
    return isinstance(value, list | tuple | float | int) or hasattr(value, "__array__")


def _from_trace(density: Density, trace: Any, extensible: bool) -> FittedDraws:
    """ArviZ's tree, with the chains end to end: if they disagree, that shows as slow mixing."""
    found = [name for name in density.shapes if name in trace.posterior]
    arrays = {name: trace.posterior[name].transpose("chain", "draw", ...).values for name in found}
    point = _chain(density, {name: np.concatenate(chains) for name, chains in arrays.items()})
    diverging = np.asarray(getattr(trace, "sample_stats", {}).get("diverging", 0))
    return FittedDraws(point, extensible=extensible, divergences=int(diverging.sum()))


def _chain(density: Density, draws: Mapping[str, Any]) -> Point:
    if missing := [name for name in density.shapes if not _is_array(draws.get(name))]:
        raise mistake(density, f"the inference returned no draws of {', '.join(missing)}")
    point = {name: np.asarray(draws[name], float) for name in density.shapes}
    count = len(np.atleast_1d(next(iter(point.values()))))
    for name, values in point.items():
        if values.shape != (count, *density.shapes[name]) or count < LEAST_DRAWS:
            raise mistake(
                density,
                f"the draws of {name} have shape {values.shape}, but must have a row for each of "
                f"at least {LEAST_DRAWS} draws, and as many as the other variables",
            )
        if not np.isfinite(values).all():
            raise Failure(f"the draws of {name} were not all finite")
    return point
