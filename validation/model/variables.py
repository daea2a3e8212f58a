"""A PyMC variable's kind, its bounds, and whether its mass is one.

PyMC's own distributions have mass one, but for the few listed here. A hand-written log density need
not, and may even be improper. A distribution built from others is as sound as its parts.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pymc.distributions.distribution import DiracDeltaRV
from pymc.distributions.transforms import Interval
from pymc.logprob.transforms import (
    CircularTransform,
    IntervalTransform,
    LogOddsTransform,
    LogTransform,
    SimplexTransform,
)
from pytensor.compile.ops import ViewOp
from pytensor.graph import Constant
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor.basic import Alloc
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Dot, Sum
from pytensor.tensor.random.op import RNGConsumerOp
from pytensor.tensor.shape import SpecifyShape
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor

from bayescheck.validation.model.private import (
    HurdleRV,
    LKJCholeskyCovRV,
    default_transform,
    limits,
    sources,
)
from bayescheck.validation.model.structure import Variable

# CAR and ICAR drop constants. LKJCholeskyCov loses whatever mass its `sd_dist` has below zero.
_UNNORMALISED = pm.Flat, pm.HalfFlat, pm.CAR, pm.ICAR, LKJCholeskyCovRV, CustomDistRV


def is_normalised(model: pm.Model, rv: Variable) -> bool:
    """Whether the density of `rv`, given its parents, is known to have mass one."""
    return all(map(_is_sound, _random_ops(model, rv)))


def is_flat(model: pm.Model, rv: Variable) -> bool:
    """Whether `rv` or a part of it is known to be improper, as a walk from a flat start is."""
    return any(isinstance(op, pm.Flat | pm.HalfFlat) for op in _random_ops(model, rv))


def _is_sound(op: Any) -> bool:
    if "inline_logprob" in vars(type(op)):  # a CustomDist(dist=), whose density PyMC may derive
        return bool(op.inline_logprob)
    library = type(op).__module__.partition(".")[0]
    return library in ("pymc", "pytensor") and not isinstance(op, _UNNORMALISED)


def _random_ops(model: pm.Model, rv: Variable) -> Iterator[Any]:
    return _within([rv], [other for other in model.basic_RVs if other is not rv])


def _within(outputs: Sequence[Variable], parents: Sequence[Variable] = ()) -> Iterator[Any]:
    for variable in ancestors(outputs, parents):
        if variable.owner and variable not in parents:
            op = variable.owner.op
            op = getattr(op, "core_op", op)  # `pymc.dims` wraps a distribution
            op = getattr(op, "base_rv_op", op)  # and so does `pm.Truncated`
            if isinstance(op, RNGConsumerOp):
                yield op
            if isinstance(op, HasInnerGraph):
                yield from _within(op.inner_outputs)


_ROUNDING = ps.Floor | ps.Ceil | ps.RoundHalfToEven | ps.RoundHalfAwayFromZero
_KEEPING_WHOLE = ps.Add | ps.Sub | ps.Mul | ps.Neg | ps.Cast | ps.Clip | ps.Maximum | ps.Minimum


def is_discrete(rv: Variable) -> bool:
    """Whether its values are whole numbers. PyMC types some as floats, as in `pm.Truncated`."""
    if not rv.dtype.startswith("float"):
        return True
    if not rv.owner:
        return isinstance(rv, Constant) and bool(np.all(rv.data == np.round(rv.data)))
    op = rv.owner.op
    scalar_op = op.scalar_op if isinstance(op, Elemwise) else None
    if isinstance(op, DimShuffle | Alloc | SpecifyShape):
        return is_discrete(rv.owner.inputs[0])
    parts = rv.owner.inputs if isinstance(scalar_op, _KEEPING_WHOLE) else sources(rv)
    return isinstance(scalar_op, _ROUNDING) or (bool(parts) and all(map(is_discrete, parts)))


def is_cut_between_counts(rv: Variable) -> bool:
    """Whether it is a count censored at a fraction, and so neither whole nor continuous."""
    parts = sources(rv) if rv.owner else []
    if parts and isinstance(rv.owner.op, pm.Censored) and is_discrete(parts[0]):
        return not is_discrete(rv)
    return any(map(is_cut_between_counts, parts))


def dtype_of(rv: Variable) -> str:
    """The type in which we hold a free variable's values."""
    return "int64" if rv.dtype.startswith("float") and is_discrete(rv) else rv.dtype


def is_improper(rv: Variable) -> bool:
    return isinstance(rv.owner.op, pm.Flat | pm.HalfFlat)


def transform_of(model: pm.Model, rv: Variable) -> Any:
    if is_discrete(rv):
        return None
    transform = model.rvs_to_transforms.get(rv) or default_transform(rv)
    # PyMC's circular transform covers the circle infinitely often, so it cannot be integrated.
    return Interval(-np.pi, np.pi) if isinstance(transform, CircularTransform) else transform


def confinement(model: pm.Model, rv: Variable) -> tuple[Any, Any] | None:
    """The constant ends between which its transform keeps `rv`; None if it does more than that."""
    transform = model.rvs_to_transforms.get(rv)
    if isinstance(transform, LogTransform | LogOddsTransform):
        return 0.0, np.inf if isinstance(transform, LogTransform) else 1.0
    if isinstance(transform, IntervalTransform):
        ends = [e if e is None else pt.as_tensor(e) for e in transform.args_fn(*rv.owner.inputs)]
        lower, upper = (end.data if isinstance(end, Constant) else None for end in ends)
        return -np.inf if lower is None else lower, np.inf if upper is None else upper
    whole = transform is None or type(transform) is type(default_transform(rv))
    return (-np.inf, np.inf) if whole else None


def has_point_mass(rv: Variable) -> bool:
    op = rv.owner.op
    if isinstance(op, pm.Mixture):
        return any(map(has_point_mass, sources(rv)))
    return isinstance(op, pm.Censored | DiracDeltaRV | HurdleRV)


def sums_to_zero(model: pm.Model, rv: Variable) -> bool:
    """Whether it is a `pm.ZeroSumNormal` with one constraint, along its last axis."""
    transform = model.rvs_to_transforms[rv]
    return isinstance(rv.owner.op, pm.ZeroSumNormal) and getattr(transform, "zerosum_axes", ()) == (
        -1,
    )


def is_multivariate(rv: Variable) -> bool:
    return bool(rv.owner.op.ndim_supp)


def is_dirichlet(rv: Variable) -> bool:
    return isinstance(rv.owner.op, pm.Dirichlet)


def parameters_of(rv: Variable) -> list[Variable]:
    return rv.owner.inputs


def is_simplex(model: pm.Model, rv: Variable) -> bool:
    return isinstance(model.rvs_to_transforms[rv], SimplexTransform)


def symbolic_bounds(rv: Variable) -> tuple[Variable, Variable]:
    op = rv.owner.op if rv.owner else None
    if isinstance(op, pm.Truncated | pm.Censored):
        lower, upper = limits(rv)
        ends = symbolic_bounds(sources(rv)[0])
        return tuple(pt.clip(end, pt.ceil(lower), pt.floor(upper)) for end in ends)
    if isinstance(op, pm.DiracDelta):
        return sources(rv)[0], sources(rv)[0]
    if op and (parts := sources(rv)):
        lowers, uppers = zip(*map(symbolic_bounds, parts), strict=True)
        if isinstance(op, CustomSymbolicDistRV):
            return lowers[0], uppers[0]
        # Their elements do not line up with those of `rv`, so all share the widest bounds.
        return pt.min([*map(pt.min, lowers)]), pt.max([*map(pt.max, uppers)])
    if isinstance(op, pm.Poisson | pm.NegativeBinomial | pm.Geometric | pm.DiscreteWeibull):
        return int(isinstance(op, pm.Geometric)), np.inf
    if isinstance(op, pm.Bernoulli):
        return 0, 1
    if isinstance(op, pm.Categorical):
        p = op.dist_params(rv.owner)[0]
        return 0, (p.type.shape[-1] or p.shape[-1]) - 1
    if isinstance(op, pm.Binomial | pm.BetaBinomial | pm.HyperGeometric):
        return 0, op.dist_params(rv.owner)[2 if isinstance(op, pm.HyperGeometric) else 0]
    if isinstance(op, pm.DiscreteUniform):
        return tuple(op.dist_params(rv.owner))
    return -np.inf, np.inf


_ARITHMETIC = (ps.Add, ps.Sub, ps.Mul, ps.TrueDiv, ps.Neg, ps.Reciprocal, ps.Cast, ps.Identity)
_MONOTONE = (ps.Pow, ps.Sqr, ps.Sqrt, ps.Exp, ps.Log, ps.Log1p, ps.Sigmoid)
_OF_A_PRECISION = (ps.Abs, ps.Sign)  # which PyMC puts round one
_ARRANGING = (DimShuffle, Alloc, SpecifyShape, ViewOp, Subtensor, AdvancedSubtensor, Sum, Dot)


def is_elementary(model: pm.Model) -> bool:
    """Whether it joins PyMC's simple families by arithmetic, with no mixture, switch or sine.

    Such a density is analytic, so a family that matches it in one place matches it everywhere.
    """
    free = set(model.free_RVs)
    for node in toposort(model.basic_RVs):
        op = getattr(node.op, "core_op", node.op)
        if isinstance(op, RNGConsumerOp):
            composite = isinstance(op, pm.Mixture | pm.Interpolated | CustomSymbolicDistRV)
            if composite or not (_is_sound(op) or isinstance(op, pm.Flat | pm.HalfFlat)):
                return False
        elif free.intersection(node.inputs):
            step = op.scalar_op if isinstance(op, Elemwise) else op
            if not isinstance(step, _ARITHMETIC + _MONOTONE + _OF_A_PRECISION + _ARRANGING):
                return False
            free.update(node.outputs)
    return not model.potentials
